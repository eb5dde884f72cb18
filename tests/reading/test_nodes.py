import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canonode.errors import InputError
from canonode.reading.graph_reader import read_graph

EDGES = pa.table({"source": [1, 2, 10], "target": [2, 10, 3]})


@pytest.fixture
def read(write):
    def read(*texts, **options):
        return read_graph(EDGES, [write(text, f"nodes{i}.csv") for i, text in enumerate(texts)], **options)

    return read


@pytest.mark.parametrize("ids", [["1", "2", "3", "10"], ["1.0", "2.0", "3.0", "10.0"], [1.0, 2.0, 3.0, 10.0]])
def test_integer_ids_join_their_other_spellings(ids):
    graph = read_graph(EDGES, pa.table({"x": list("abcd"), "code": ids}))
    assert graph.ids.tolist() == [1, 2, 3, 10]
    assert graph.columns.to_pydict() == {"x": list("abcd")}


def test_spreadsheet_ids_in_the_edges_join_too(write):
    graph = read_graph(write("10.0,2.0\n2.0,1.0\n"), pa.table({"id": [1, 2, 10], "x": list("abc")}))
    assert graph.columns["x"].to_pylist() == list("abc")


@given(st.permutations(range(3)), st.permutations(range(4)), st.permutations(range(4)))
def test_row_order_changes_nothing(edge_order, node_order, label_order):
    nodes = pa.table({"id": [1, 2, 3, 10], "x": [5, 6, 7, 8]}).take(node_order)
    labels = pa.table({"node": ["1", "2", "3", "10"], "topic": list("baab")}).take(label_order)
    graph = read_graph(EDGES.take(edge_order), [nodes, labels], label="Topic")
    assert graph.columns.to_pydict() == {"x": [5, 6, 7, 8]}
    assert graph.classes[graph.labels].tolist() == list("baab")
    assert (graph.adjacency != read_graph(EDGES).adjacency).nnz == 0


def test_nodes_without_a_row_or_an_edge_stay_and_are_counted(read):
    graph = read("id,x\n1, a \n2,\n7,c\n")
    assert graph.ids.tolist() == [1, 2, 3, 7, 10]
    assert graph.columns["x"].to_pylist() == ["a", None, None, "c", None]
    assert "no row for 2 nodes" in graph.notes[-2]
    assert "1 node with a row but no edge" in graph.notes[-1]


def test_a_graph_may_have_no_edges(write):
    graph = read_graph(write("source,target\n"), write("id,x\nb,1\na,2\n", "nodes.csv"))
    assert (graph.ids.tolist(), graph.n_edges) == (["a", "b"], 0)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("id,who\n900,1\n901,2\n902,3\n903,10\n", {"id": ["900", "901", "902", "903"]}),
        ("1,a\n2,b\n3,c\n10,d\n", {"column 1": list("abcd")}),
        ("77,z\n1,a\n2,b\n3,c\n10,d\n", {"column 1": list("abcdz")}),
        ("paper,0,1\n1,5,a\n2,6,b\n3,7,c\n10,8,d\n", {"0": list("5678"), "1": list("abcd")}),
        ("id,x,X,\n1,a,e,\n2,b,f,\n3,c,g,\n10,d,h,\n", {"x": list("abcd"), "X (2)": list("efgh")}),
        ("id,x,y\n1,a,1\n2,b,1\n3,c,1\n10,d,1\nTotal,,4\n", {"x": list("abcd"), "y": list("1111")}),
    ],
)
def test_the_id_column_and_the_header_are_found(text, columns, read):
    assert read(text).columns.to_pydict() == columns


def test_an_ambiguous_id_column_names_the_candidates(read):
    text = "mine,boss\n1,2\n2,3\n3,10\n10,1\n"
    with pytest.raises(InputError, match=r"'mine' or 'boss'.*--node-id"):
        read(text)
    assert read(text, node_id="boss").columns["mine"].to_pylist() == ["10", "1", "2", "3"]
    assert "'id' or 'boss'" in read(text.replace("mine", "id")).notes[-1]


def test_a_long_table_finds_its_id_column_too():
    ids = [f"n{i}" for i in range(5000)]
    nodes = pa.table({"group": ["n1"] * 5000, "who": ids[::-1]})
    assert read_graph(pa.table({"from": ids[1:], "to": ids[:-1]}), nodes).columns.column_names == ["group"]


def test_no_match_shows_both_sides_even_if_a_feature_matches_by_accident(read):
    with pytest.raises(InputError, match=r"No id in .*nodes0.csv.*1, 2, 10.*'p1', 'p2'"):
        read("id,children\np1,1\np2,2\np3,1\np4,2\n")


def test_repeated_ids(read):
    assert "merged 1 repeated row" in read("id,x\n1,a\n2,b\n1,a\n").notes[1]
    with pytest.raises(InputError, match=r"nodes0.csv, line 5: the id '1'.*'c' in 'x'.*line 2 has 'a'"):
        read("id,x\n1,a\n2,b\n\n1,c\n")
    with pytest.raises(InputError, match=r"line 3.*blank"):
        read("id,x\n1,a\n,b\n2,c\n")


def test_shared_names_are_numbered_unless_the_files_are_parts_of_one_table(read):
    assert read("id,x\n1,a\n2,b\n", "id,x\n2,c\n").columns.column_names == ["x", "x (2)"]
    assert read("id,x\n1,a\n2,b\n", "id,X\n3,c\n10,d\n").columns.to_pydict() == {"x": list("abcd")}


def test_the_label_and_ignored_columns_leave_every_file(read):
    texts = "id,y,a,b\n1,u,0,0\n2,v,0,0\n", "id,c,y\n2,0,v\n3,0,u\n"
    for label in ("y", "-1", 1):
        graph = read(*texts, label=label, ignore=["A", 3])
        assert graph.columns.column_names == ["c"]
        assert graph.labels.tolist() == [0, 1, 0, -1]
    with pytest.raises(InputError, match=r"node 2 has the label 'v'.*'w'"):
        read(texts[0], "id,y\n2,w\n", label="y")


@pytest.mark.parametrize(
    ("cells", "labels", "classes"),
    [
        (["10", "9", "-1", None], [1, 0, -1, -1], [9, 10]),
        (["1", "-1", "1", "N/A"], [1, 0, 1, -1], [-1, 1]),
        ([1.0, 0.0, float("nan"), -1.0], [1, 0, -1, -1], [0, 1]),
        (["NA", "EU", " ", "n/a"], [1, 0, -1, -1], ["EU", "NA"]),
        (["+", "-", "#DIV/0!", "\\N"], [0, 1, -1, -1], ["+", "-"]),
        ([True, False, None, True], [1, 0, -1, 1], ["false", "true"]),
        ([None] * 4, [-1] * 4, []),
    ],
)
def test_classes_and_unlabelled_nodes(cells, labels, classes):
    graph = read_graph(EDGES, pa.table({"id": [1, 2, 3, 10], "y": cells}), label="y")
    assert (graph.labels.tolist(), graph.classes.tolist(), graph.columns) == (labels, classes, None)


def test_a_first_row_is_not_lost_in_silence(write):
    edges = write("New York City,bo\nbo,cy\n")
    assert not any(
        "no row" in note for note in read_graph(edges, write("New York City,\nbo,5\ncy,6\n", "n.csv")).notes
    )
    assert "('zed', 'red') for a header" in " ".join(
        read_graph(edges, write("zed,red\nbo,blue\n", "n.csv")).notes
    )


def test_options_can_differ_by_input(write):
    edges, nodes = write("wer,wen\nann,bo\n"), write("ann!x\nbo!y\n", "nodes.txt")
    graph = read_graph(edges, nodes, header=[True, False], delimiter=[None, "!"])
    assert graph.columns.to_pydict() == {"column 1": ["x", "y"]}


@pytest.mark.parametrize(
    "foot", ["Total,26,4", "Grand total (4 rows),,4", "Summe,26,4\nAverage,6.5,\nSource: our records,,"]
)
def test_totals_under_a_table_are_skipped_with_a_note(foot, read):
    graph = read(f"id,x,y\n1,5,1\n2,6,1\n3,7,1\n10,8,1\n{foot}\n")
    assert graph.columns.to_pydict() == {"x": list("5678"), "y": list("1111")}
    assert any("line 6: skipped the row of totals" in note for note in graph.notes)


def test_a_node_called_total_stays(read, write):
    assert "Total" in read("id,x\n1,5\n2,6\n3,7\nTotal,9\n").ids
    assert read("name,id,x\nBP,1,5\nEni,2,6\nShell,3,7\nTotal,10,\n").columns["name"][-1].as_py() == "Total"
    assert "Total" in read_graph(write("from,to,note\nBP,Eni,x\nEni,Shell,y\nTotal,BP,\n")).ids


def test_edges_and_nodes_may_both_end_in_totals(write):
    edges = write("from,to,weight\na,b,1\nb,c,2\nTotal,,3\n")
    assert read_graph(edges, write("id,x\na,1\nb,2\nTotal,3\n", "n.csv")).ids.tolist() == list("abc")


def test_edges_given_as_the_nodes_get_a_hint(read):
    with pytest.raises(InputError, match="if these are the edges, give them first"):
        read("source,target\n1,2\n1,3\n2,3\n")


def test_a_role_reaches_its_column_by_header_or_position(read):
    graph = read("id,x,y,z\n1,5,6,7\n2,5,6,7\n", roles={"X": "category", -1: "text", "id": "number"})
    assert [field.metadata for field in graph.columns.schema] == [
        {b"role": b"category"},
        None,
        {b"role": b"text"},
    ]
    assert any("'id' is the id, the label or ignored" in note for note in graph.notes)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"x": "colour"}, "'x' is 'colour'.*category"),
        ({"w": "text"}, "no column 'w' for --role "),
        ("x", "a dict"),
    ],
)
def test_a_bad_role_is_named(roles, message, read):
    with pytest.raises(InputError, match=message):
        read("id,x\n1,5\n2,6\n", roles=roles)

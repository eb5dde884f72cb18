import subprocess
import sys

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from canonode.errors import InputError
from canonode.reading.formats.npz import read_npz
from canonode.reading.graph_reader import read_graph

AWKWARD = ["7", str(2**64 - 1), "007", "1e5", "NA", "New York"]


@pytest.mark.parametrize("header", ["", "source,target\n"])
@pytest.mark.parametrize("shift", range(6))
def test_awkward_ids_are_six_nodes(header, shift, write):
    ids = AWKWARD[shift:] + AWKWARD[:shift]
    graph = read_graph(write(header + "".join(f"{ids[i]},{ids[(i + 1) % 6]}\n" for i in range(6))))
    assert graph.ids.tolist() == AWKWARD
    assert graph.n_edges == 6


@given(st.lists(st.integers(-(10**25), 10**25), min_size=2, unique=True), st.randoms())
def test_digits_sort_by_value_whatever_the_row_order(numbers, random):
    random.shuffle(numbers)
    text = [str(number) for number in numbers]
    graph = read_graph(pa.table({"source": text[1:], "target": text[:-1]}))
    assert graph.ids.tolist() == [str(number) for number in sorted(numbers)]


@given(st.lists(st.tuples(st.integers(-3, 12), st.integers(-3, 12), st.integers(0, 9)), max_size=30))
def test_integers_and_their_digits_give_the_graph_of_a_slow_reference(edges_of, rows):
    rows = [(20, 21, 1), *rows]
    sums = {}
    for source, target, weight in rows:
        sums[source, target] = sums.get((source, target), 0) + weight
    expected = {
        tuple(sorted((str(a), str(b)))): max(total, sums.get((b, a), 0))
        for (a, b), total in sums.items()
        if a != b and total
    }
    table = pa.table(list(zip(*rows, strict=True)), names=["from", "to", "weight"])
    as_text = table.cast(pa.schema([(name, pa.string()) for name in table.column_names]))
    typed, text = read_graph(table), read_graph(as_text.take(np.arange(len(rows))[::-1].copy()))
    assert edges_of(typed) == expected
    assert typed.ids.dtype == np.int64
    assert typed.ids.astype(str).tolist() == text.ids.tolist()
    assert (typed.adjacency != text.adjacency).nnz == 0


def test_merges_and_drops_are_counted(write, edges_of):
    graph = read_graph(write("source,target\na,b\nb,a\na,b\nb,c\nc,c\n"))
    assert edges_of(graph) == {("a", "b"): 1, ("b", "c"): 1}
    assert [note.split(": ")[1] for note in graph.notes] == [
        "dropped 1 self-loop.",
        "merged 1 repeated edge.",
        "merged 1 pair listed both ways.",
        "edges are treated as undirected; 1 had one direction only. If the direction matters, pass "
        "--directed (directed=True in Python).",
    ]


@pytest.mark.parametrize(
    ("text", "options", "weight"),
    [
        ("source,target,weight\na,b,3", {}, 3),
        ("source,target,year,count\na,b,1999,3", {}, 3),
        ("source,target,year\na,b,1999", {}, 1),
        ("source,target,year\na,b,1999", {"weight": "-1"}, 1999),
        ("source,target,weight\na,b,-3", {"weight": False}, 1),
        ("source,target,weight\na,b,-3", {"weight": "none"}, 1),
        ("source,target,weight\na,b,-3", {"ignore": ["Weight"]}, 1),
        ("a b 3 1700000000", {}, 3),
        ("a b 1700000000", {}, 1),
        ("a b likes", {}, 1),
        ("edge_id,one,two\n1,a,b", {}, 1),
        ("when,one,two,n\n2020-01-01,a,b,4", {"weight": 3}, 4),
        ("source_type,source,target_type,target\nx,a,y,b", {}, 1),
        ("x,y,z\nq,a,b", {"source": "Y", "target": -1}, 1),
    ],
)
def test_the_ends_and_the_weight_are_found(text, options, weight, write, edges_of):
    assert edges_of(read_graph(write(text), **options)) == {("a", "b"): weight}


def test_two_spellings_of_one_id_merge_and_look_alikes_are_noted(write):
    assert read_graph(write("1,2.0\n2,3\n")).ids.tolist() == ["1", "2", "3"]
    assert read_graph(write("1,1.0\n1.10,1.1\n")).n_nodes == 4
    assert read_graph(write("Zoe\u0308,a\na,Zo\u00eb\n")).ids.tolist() == ["Zo\u00eb", "a"]
    graph = read_graph(write("Ann,bo\nbo,ann\n"))
    assert graph.n_nodes == 3
    assert "'ann' and 'Ann'" in graph.notes[-1]


def test_floats_too_large_to_be_exact_ids_are_refused():
    with pytest.raises(InputError, match=r"row 0.*too large"):
        read_graph(pa.table({"source": [1.2e18], "target": [1.0]}))


def test_bipartite_ids_are_separate_by_side(write):
    edges = write("User,Item\n1,1\n1,2\n2,1\n")
    assert any("--bipartite" in note for note in read_graph(edges).notes)
    users, items = write("id,age\n1,30\n2,40\n", "users.csv"), write("item_id,price\n2,5\n3,6\n", "b.csv")
    graph = read_graph(edges, [users, items], bipartite=True)
    assert graph.sides.tolist() == ["user"] * 2 + ["item"] * 3
    assert graph.ids.tolist() == ["1", "2", "1", "2", "3"]
    assert graph.adjacency[:2, 2:].toarray().tolist() == [[1, 1, 0], [1, 0, 0]]
    assert graph.columns.to_pydict() == {
        "age": ["30", "40", None, None, None],
        "price": [None, None, None, "5", "6"],
    }
    with pytest.raises(InputError, match="both sides"):
        read_graph(edges, write("id,x\n1,3\n2,4\n", "nodes.csv"), bipartite=True)
    sided = read_graph(edges, write("id,side,x\n1,item,3\n1,user,4\n", "nodes.csv"), bipartite=True)
    assert sided.columns.to_pydict() == {"x": ["4", None, "3", None]}


@pytest.mark.parametrize("header", ["id_1,id_2", "user_a,user_b", "node_id,node_id", "source,target"])
def test_headers_of_one_kind_get_no_hint(header, write):
    assert not any("bipartite" in note for note in read_graph(write(f"{header}\n1,2\n")).notes)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"source": "nope"}, "no column 'nope'.*'source', 'target'"),
        ({"target": 5}, "no column 5"),
        ({"source": 0, "target": "source"}, "both 'source'"),
        ({"label": "x"}, "no node columns"),
        ({"decimal": ";"}, "decimal is ';'"),
        ({"encoding": "klingon"}, "'klingon' is unknown"),
        ({"header": [True, False]}, "2 values for 1 input"),
        ({"nodes": 3}, "Cannot read int"),
        ({"nodes": "absent.csv"}, "absent.csv does not exist"),
    ],
)
def test_bad_options_are_named(options, message, write):
    with pytest.raises(InputError, match=message):
        read_graph(write("source,target\na,b\n"), **options)


def test_importing_the_readers_loads_no_optional_package():
    code = "import sys, canonode.reading.graph_reader, canonode.vectors.vector_files; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "pandas", "polars", "networkx", "anndata"} & set(loaded.split())


@pytest.mark.parametrize(
    ("edges", "nodes", "label", "expected"),
    [
        ("cora/cora.cites", ["cora.content"], "-1", (2708, 5278, 1433, 7, 0)),
        ("actor/out1_graph_edges.txt", ["out1_node_feature_label.txt"], "label", (7600, 26659, 1, 5, 0)),
        ("airports_usa/usa-airports.edgelist", ["labels-usa-airports.txt"], "label", (1190, 13599, 0, 4, 0)),
        (
            "facebook/facebook_edges.csv",
            ["facebook.json", "facebook_target.csv"],
            "page_type",
            (22470, 170823, 3, 4, 0),
        ),
        ("nba/nba_relationship.txt", ["nba.csv"], "salary", (403, 10621, 96, 2, 90)),
    ],
)
def test_published_tables_read_as_they_are(real_data, edges, nodes, label, expected):
    path = real_data / "tables" / edges
    graph = read_graph(path, [path.with_name(name) for name in nodes], label=label)
    n_columns = 0 if graph.columns is None else graph.columns.num_columns
    assert (graph.n_nodes, graph.n_edges, n_columns, len(graph.classes), (graph.labels < 0).sum()) == expected


def test_a_published_table_equals_its_npz(real_data):
    table = read_graph(real_data / "tables/com_dblp/dblp.csv.gz")
    packed = read_graph(real_data / "graphs/com_dblp.npz")
    assert table.n_edges == 1_049_866
    assert table.ids.tolist() == packed.ids.astype(str).tolist()
    assert (table.adjacency != packed.adjacency).nnz == 0


def test_citeseer_keeps_its_split_and_its_padding_is_unlabelled(real_data):
    graph = read_npz(real_data / "graphs/citeseer.npz")
    assert [len(part) for part in graph.split] == [120, 500, 1000]
    assert (graph.labels < 0).sum() == 15
    assert graph.features[graph.labels < 0].nnz == 0

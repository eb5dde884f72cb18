import io

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import canonode as cn
from canonode import InputError, read_graph

SQUARE = ",ana,bo,cy,di,ed\nana,0,2,0,1,0\nbo,2,0,3,0,0\ncy,0,3,0,0,0\ndi,1,0,0,0,0\ned,0,0,0,0,0\n"
WEIGHTS = {("ana", "bo"): 2, ("bo", "cy"): 3, ("ana", "di"): 1}
FRAME = pd.read_csv(io.StringIO(SQUARE), index_col=0)
SHOPS = pd.DataFrame(
    [[int((i + j) % 3 == 1) for j in range(8)] for i in range(5)],
    index=[f"shop{i}" for i in range(5)],
    columns=[f"R{j}" for j in range(8)],
)
SALES = {(region, shop): 1 for shop in SHOPS.index for region in SHOPS if SHOPS.at[shop, region]}
LISTS = {("a", "b"): 1, ("a", "c"): 1, ("a", "d"): 1, ("b", "c"): 1}
INDEX = [[0, 1, 2, 3, 4, 5, 0], [1, 2, 3, 4, 5, 0, 3]]


def size(graph):
    return graph.n_nodes, graph.n_edges


@pytest.mark.parametrize(
    "text",
    [
        SQUARE,
        "name" + SQUARE,
        SQUARE.replace(",0", ","),
        SQUARE[1:].replace(",", " "),
        FRAME.iloc[::-1].to_csv(sep=";"),
        FRAME.to_csv(index=False),
        FRAME.reset_index(drop=True).to_csv(),
        FRAME.replace(0, np.nan).to_csv(na_rep="NA"),
    ],
)
@pytest.mark.parametrize("layout", [None, "matrix"])
def test_a_square_matrix_with_names(text, layout, write, edges_of):
    graph = read_graph(write(text), layout=layout)
    assert (edges_of(graph), graph.ids.tolist(), graph.sides) == (WEIGHTS, list(FRAME), None)


def test_a_header_in_capitals_and_an_empty_column_change_no_matrix(write, edges_of):
    for text in (SQUARE[:17].upper() + SQUARE[17:], "".join("," + line for line in SQUARE.splitlines(True))):
        assert edges_of(read_graph(write(text), layout="matrix")) == WEIGHTS


def test_a_matrix_without_names_numbers_its_nodes_from_zero(write):
    for given in (
        write(FRAME.to_csv(index=False, header=False)),
        FRAME.values.tolist(),
        torch.tensor(FRAME.values),
    ):
        np.testing.assert_array_equal(read_graph(given).adjacency.toarray(), FRAME.values)
    for given in (write(SHOPS.to_csv(index=False, header=False)), SHOPS.values, SHOPS.values.tolist()):
        with pytest.raises(InputError, match=r"--layout matrix.*--layout edges"):
            read_graph(given)
        np.testing.assert_array_equal(
            read_graph(given, layout="matrix").adjacency[:5, 5:].toarray(), SHOPS.values
        )
        assert read_graph(given, layout="edges", source=0, target=1).n_nodes == 2
    assert size(read_graph(sparse.csr_array(SHOPS.values), layout="matrix")) == (13, 14)


def test_a_two_sided_matrix_from_any_source(write, tmp_path, edges_of):
    SHOPS.to_excel(tmp_path / "m.xlsx")
    SHOPS.to_parquet(tmp_path / "m.parquet")
    pivot = SHOPS.rename_axis("shop")
    files = [write(SHOPS.to_csv()), tmp_path / "m.xlsx", tmp_path / "m.parquet"]
    for given in (*files, SHOPS, SHOPS == 1, pivot, pivot.replace(0, np.nan)):
        graph = read_graph(given)
        assert (edges_of(graph), graph.sides.tolist()) == (SALES, ["row"] * 5 + ["column"] * 8)


def test_a_pivot_table_of_numbered_users_and_films_keeps_both_numberings(write):
    ratings = pd.DataFrame({"user": [1, 1, 2, 3, 3], "film": [1, 7, 2, 9, 1], "stars": [5, 3, 4, 2, 1]})
    pivot = ratings.pivot_table("stars", "user", "film", aggfunc="sum", margins=True)
    plain = pivot.iloc[:-1, :-1]
    for given in (pivot, plain.rename_axis(None), write(pivot.to_csv())):
        graph = read_graph(given, layout="matrix")
        assert list(map(int, graph.ids)) == [1, 2, 3, 1, 2, 7, 9]
        np.testing.assert_array_equal(graph.adjacency[:3, 3:].toarray(), plain.fillna(0))


@pytest.mark.parametrize(
    ("cell", "message"), [("lots", "line 3: 'cy' holds 'lots'"), ("-3", "line 3, under 'cy'")]
)
def test_a_bad_entry_is_named_by_its_place(cell, message, write):
    with pytest.raises(InputError, match=message):
        read_graph(write(SQUARE.replace("2,0,3", f"2,0,{cell}")), layout="matrix")


@pytest.mark.parametrize(
    "given",
    [
        "a b c d\nb c\ne\n",
        "# written by NetworkX\na,b,c,d\nb,c\ne\n",
        "a;b;c;d\nb;c;;\ne;;;\n",
        "a\tb c d\nb\tc\ne\n",
        "a: b, c, d\nb: c\ne:\n",
        "id,friends\na,\"['b', 'c', 'd']\"\nb,['c']\ne,[]\n",
        "node,friend1,friend2,friend3\na,b,c,d\nb,c,,\ne,,,\n",
        [["a", "b", "c", "d"], ["b", "c"], ["e"]],
        {"a": ["b", "c", "d"], "b": {"c"}, "e": []},
        pd.DataFrame({"id": ["a", "b", "e"], "friends": [["b", "c", "d"], ["c"], []]}),
        pd.DataFrame([["b", "c", "d"], ["c"], []], index=["a", "b", "e"]),
    ],
)
def test_adjacency_lists(given, write, edges_of):
    graph = read_graph(write(given, "g.txt") if isinstance(given, str) else given, layout="lists")
    assert (edges_of(graph), graph.ids.tolist()) == (LISTS, list("abcde"))


def test_lists_may_be_a_column_among_others_or_have_two_sides(write, edges_of):
    path = write("age,id,friends\n3,a,b|c|d\n4,b,c\n")
    assert size(read_graph(np.array([[0, 1, 2], [1, 2, -1]]), layout="lists", gaps="-1")) == (3, 3)
    assert edges_of(read_graph(path, layout="lists", source="id", target="friends")) == LISTS
    graph = read_graph(write("0 0 1 2\n1 2\n2\n", "train.txt"), layout="lists", bipartite=True)
    assert (size(graph), graph.sides.tolist()) == ((6, 4), ["source"] * 3 + ["target"] * 3)


@pytest.mark.parametrize(
    "given",
    [
        "green tea,jam,rye\nrye,jam\noat\nrye,egg,jam,oat\n",
        "green tea,jam,rye,\nrye,jam,,\noat,,,\nrye,egg,jam,oat\n",
        "Item 1,Item 2,Item 3,Item 4\ngreen tea,jam,rye,\nrye,jam,,\noat,,,\nrye,egg,jam,oat\n",
        [["green tea", "jam", "rye"], ["rye", "jam"], ["oat"], ["rye", "egg", "jam", "oat"]],
    ],
)
def test_baskets(given, write):
    given = write(given) if isinstance(given, str) else given
    graph = read_graph(given, layout="baskets")
    assert graph.ids[graph.sides == "item"].tolist() == ["egg", "green tea", "jam", "oat", "rye"]
    assert graph.adjacency.sum(1).tolist() == [3, 2, 1, 4, 1, 1, 3, 2, 3]
    with pytest.raises(InputError, match="--layout baskets"):
        read_graph(given)


@pytest.mark.parametrize(
    "text",
    [
        "0 10 11 12 13\n1 11 14\n2 10 14 15\n3 12\n4 13 15 16 17 10\n",
        "ann bob cy di\nbob cy\ncy ed\ndi ed\ned fay\n",
        "".join(f"{i} {(i + 1) % 30} {(i + 4) % 30} {(i + 9) % 30}\n" for i in range(30)),
        "u1\tp1 p2 p3\nu2\tp2 p4\nu3\tp1 p4 p5 p2\nu4\tp3 p5\nu6\tp2\n",
    ],
)
def test_lists_are_not_taken_for_edges(text, write):
    with pytest.raises(InputError, match="--layout lists"):
        read_graph(write(text, "train.txt"))


@pytest.mark.parametrize("saved", [{}, {"index": False}, {"index": False, "header": False}])
def test_sorted_edges_with_sparse_columns_are_no_matrix(saved, write):
    frame = pd.DataFrame({"aa": np.arange(600) // 300, "bb": np.arange(600) + 2, "cc": 1})
    frame[list("defgh")] = np.eye(600, 5, dtype=int)
    assert size(read_graph(write(frame.to_csv(**saved)), weight=False)) == (602, 600)


def test_two_long_rows_are_an_edge_index(write, edges_of):
    expected = edges_of(read_graph(list(zip(*INDEX, strict=True))))
    frame = pd.DataFrame(INDEX)
    texts = [frame.to_csv(), frame.to_csv(index=False), frame.to_csv(index=False, header=False)]
    for given in (INDEX, frame, torch.tensor(INDEX), *(write(t, f"{i}.csv") for i, t in enumerate(texts))):
        assert edges_of(read_graph(given)) == expected
    with pytest.raises(InputError, match=r"transpose it.*--layout edges"):
        read_graph(np.array(INDEX)[:, :3])
    assert edges_of(read_graph(np.array(INDEX)[:, :3], layout="edges")) == {("0", "1"): 2, ("1", "2"): 3}


@pytest.mark.parametrize("top", ["{0} {0} {1}", "{0} {1}", "{0}"])
@pytest.mark.parametrize("n_edges", [12, 300])
def test_a_first_line_of_counts_is_no_edge(top, n_edges, write):
    text = top.format(n_edges + 1, n_edges) + "".join(f"\n{i + 2} 1" for i in range(n_edges))
    assert size(read_graph(write(text, "g.txt"))) == (n_edges + 1, n_edges)


def test_konect_declares_two_sides(write):
    rows = "\n% 3 2 2\n1 1\n1 2\n2 1\n"
    assert size(read_graph(write("% bip unweighted" + rows, "out.clubs"))) == (4, 3)
    assert size(read_graph(write("% sym unweighted" + rows, "out.clubs"))) == (2, 1)


def test_a_long_header_behind_a_hash(write, edges_of):
    path = write(
        "#Lab Contact ID\tGene Number Partner A\tGene Number Partner B\n100\t5\t6\n107\t6\t7\n114\t7\t8\n"
    )
    assert edges_of(read_graph(path)) == {("5", "6"): 1, ("6", "7"): 1, ("7", "8"): 1}


def test_comments_can_be_turned_off(write):
    path = write("a,b\n% Arabica,b\nb,c\n")
    assert read_graph(path).ids.tolist() == ["a", "b", "c"]
    assert read_graph(path, comments=False).ids.tolist() == ["% Arabica", "a", "b", "c"]


@pytest.mark.parametrize("row", ["{} {} 2", "{} {} {{'weight': 2}}", "{},{},2"])
def test_tuples_are_ids(row, write, edges_of):
    pairs = [("(0, 0)", "(0, 1)"), ("(0, 1)", "(1, 1)")]
    assert edges_of(read_graph(write("\n".join(row.format(*pair) for pair in pairs)))) == dict.fromkeys(
        pairs, 2
    )


def test_a_second_table_is_refused_by_its_line(write):
    with pytest.raises(InputError, match="line 5: a second table"):
        read_graph(write("source,target\na,b\nb,c\n\nid,age\na,3\n"))
    assert read_graph(write("source,target\na,b\nid,card\n")).n_nodes == 4


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("header", ["", "kind\n"])
def test_a_node_table_keyed_by_row(first, header, write):
    edges = write("".join(f"{first + i}, {first + i + 1}\n" for i in range(6)))
    nodes = write(header + "0\n0\n1\n2\n0\n1\n2\n0\n", "labels.txt")
    graph = read_graph(edges, nodes, node_id="row", label=0)
    assert list(map(int, graph.ids)) == list(range(first, first + 8))
    assert graph.labels.tolist() == [0, 0, 1, 2, 0, 1, 2, 0]
    with pytest.raises(InputError, match="--node-id row"):
        read_graph(edges, nodes)
    with pytest.raises(InputError, match="has 3 rows, but the nodes are numbered up to"):
        read_graph(edges, write("0\n1\n0\n", "short.txt"), node_id="row")


def test_numbered_baskets_cast_no_doubt_on_named_items(write):
    assert read_graph(write("tea,jam\njam,ham,tea\n" * 30), layout="baskets").notes == ()


def test_a_table_joins_the_side_whose_ids_it_lists(write):
    ratings = write("".join(f"{film % 4 + 1}\t{film}\n" for film in range(1, 9)), "u.data")
    graph = read_graph(
        ratings, write("".join(f"{i}|Film {i}\n" for i in range(1, 9)), "u.item"), bipartite=True
    )
    assert graph.columns[0].to_pylist() == [None] * 4 + [f"Film {i}" for i in range(1, 9)]


def test_a_model_remembers_the_layout_and_the_rows(write, edges_of):
    lists, nodes = write("0 1 2 3\n1 2\n3 4\n", "g.txt"), write("0.5\n1.5\n0.2\n0.7\n0.1\n", "x.txt")
    graph = read_graph(lists, nodes, layout="lists", node_id="row")
    model = cn.GraphCCA().fit(graph)
    again = model.read_graph(lists, nodes)
    assert (edges_of(again), again.columns) == (edges_of(graph), graph.columns)
    assert edges_of(model.read_graph(write("source,target,weight\n0,1,7\n"))) == {("0", "1"): 7}


@pytest.mark.parametrize(
    ("text", "layout"),
    [(SHOPS.to_csv(), None), (SQUARE, "matrix"), ("a,b,c\nb,c\ne\n", "lists"), ("a,b\nb\n", "baskets")],
)
def test_a_store_has_the_same_graph(text, layout, write, tmp_path, edges_of):
    cn.prepare(write(text), to=tmp_path / "store", layout=layout)
    stored, graph = read_graph(tmp_path / "store"), read_graph(write(text), layout=layout)
    assert (edges_of(stored), stored.ids.tolist()) == (edges_of(graph), graph.ids.tolist())

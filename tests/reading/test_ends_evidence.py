"""Ends and weights in the shapes of published files."""

from itertools import product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import canonode as cn


def rows(row, n_rows=300, n_ids=90):
    """`a` and `b` are ids from one numbering, `few` has three values, and `stars` five."""
    drawn = np.random.default_rng(0).integers([n_ids, n_ids, 3, 5], size=(n_rows, 4)).tolist()
    return "".join(
        row.format(a=a, b=b, few=few, stars=stars + 1, row=i, half=a // 2, far=3 * b + 7, key=5000 + 3 * i)
        + "\n"
        for i, (a, b, few, stars) in enumerate(drawn)
    )


def notes_of(graph):
    return " ".join(graph.notes)


@pytest.mark.parametrize(
    ("header", "row", "plain"),
    [
        ("", "0004{a:04},_rel{few},0008{b:04}", "0004{a:04},0008{b:04}"),
        ("", "drug{a},treats{few},illness{b}", "drug{a},illness{b}"),
        ("", "{a},{few},{b}", "{a},{b}"),
        ("", "rel{few},{a},{b}", "{a},{b}"),
        ("", "{a},2010-10-19,30.{b}1,-97.{b}1,{b}", "{a},{b}"),
        ("", "Z{few},7{few},P{a},2{a},P{b},2{b},,0,J7", "P{a},P{b}"),
        ("", "7{a:03},G{a},3{b:03},drug{b}", "7{a:03},3{b:03}"),
        ("", "u{a},i{b},{half}", "u{a},i{b}"),
        ("", "u{a},i{b},{row}", "u{a},i{b}"),
        ("", "p{row},venue{few},title{row}", "p{row},venue{few}"),
        ("", "u{a},genre{few},{stars}", "u{a},genre{few},{stars}"),
        ("", "u{a},i{b},0.{a}1", "u{a},i{b},0.{a}1"),
        ("", "u{a},i{b},2", "u{a},i{b},2"),
        ("", "hub,n{b},{stars}", "hub,n{b},{stars}"),
        ("Contact ID,Gene ID,Symbol,Drug ID,Drug", "{key},7{a:03},G{a},3{b:03},d{b}", "7{a:03},3{b:03}"),
        ("staff_id,boss_id,office_id", "{row},{a},o{few}", "{row},{a}"),
        ("who,boss,mentor", "p{a},p{half},p{b}", "p{a},p{half}"),
        ("shop,user,item", "s{few},u{a},i{b}", "u{a},i{b}"),
        ("who,club,home", "u{a},c{few},h{b}", "u{a},c{few}"),
        ("user_id:token,item_id:token,rating:float", "u{a},i{b},{stars}", "u{a},i{b},{stars}"),
        (":START_ID,:END_ID,count:int", "u{a},i{b},{stars}", "u{a},i{b},{stars}"),
    ],
)
def test_the_graph_is_that_of_the_ends_and_the_weight(header, row, plain, write, edges_of):
    names = ",".join(["source", "target", "weight"][: plain.count(",") + 1])
    expected = edges_of(cn.read_graph(write(f"{names}\n{rows(plain)}")))
    assert edges_of(cn.read_graph(write(f"{header}\n{rows(row)}"), header=bool(header))) == expected


@pytest.mark.parametrize("row", ["{a} {few} {far}", "1{a:02} genre{few} 3{b:02}"])
def test_two_readings_stop_with_the_options_for_each(row, write):
    path = write(rows(row))
    with pytest.raises(cn.InputError, match=r"--source 0 .* --target 2 .*; or --source 0 .* --target 1 "):
        cn.read_graph(path)
    assert "weight column 2" in cn.read_graph(path, source=0, target=1).sources[0]
    assert "unweighted" in cn.read_graph(path, source=0, target=2).sources[0]


def test_a_time_before_two_ends_is_not_taken_for_one(write):
    with pytest.raises(cn.InputError, match=r"Pass --source 1 .* --target 2 "):
        cn.read_graph(write(rows("{key} {a} {b} {few}A {stars}B")))


def test_a_doubted_weight_is_noted_and_can_be_asked_for(write):
    path = write(rows("u{a} i{b} 1{half}"))
    assert "column 2 follows from an end" in notes_of(cn.read_graph(path))
    assert cn.read_graph(path, weight=2).adjacency.data.min() >= 10
    assert "--relation 2" in notes_of(cn.read_graph(write(rows("{a} {b} {few}"))))


@pytest.mark.parametrize("form", ["file", "sorted", "frame", "list", "store"])
def test_two_numberings_do_not_merge_in_silence(form, write, tmp_path):
    text = rows("{half}\t{b}\t{stars}\t9000{key}0", n_rows=1600 if form != "sorted" else 9000, n_ids=900)
    table = [list(map(int, line.split())) for line in text.splitlines()]
    if form == "sorted":
        text = "".join("\t".join(map(str, row)) + "\n" for row in sorted(table))
    given = {"frame": pd.DataFrame(table), "list": table}.get(form, write(text, "u.data"))
    if form == "store":
        cn.prepare(given, to=(given := tmp_path / "store"))
    shared = len({row[0] for row in table} & {row[1] for row in table})
    assert f"{shared} ids found in both became one node each. If they are two kinds, pass --bipartite" in (
        notes_of(cn.read_graph(given))
    )


@pytest.mark.parametrize(
    "graph", [nx.barabasi_albert_graph(500, 3, seed=0), nx.gnm_random_graph(500, 900, seed=0, directed=True)]
)
def test_one_numbering_gets_no_such_note(graph):
    assert "--bipartite" not in notes_of(cn.read_graph(list(graph.edges)))


@pytest.mark.parametrize(
    ("ids", "gap", "gaps"),
    [("123", r"\N", None), ("123", "NA", None), ("abc", r"\N", None), ("abc", "x", "X"), ("123", "-1", "-1")],
)
def test_a_gap_word_is_no_end(ids, gap, gaps, write, tmp_path):
    path = write("source,target\n{0},{1}\n{1},{2}\n{2},{3}\n".format(*ids, gap))
    with pytest.raises(cn.InputError, match=r"line 4: 'target' is the gap .*--gap ''"):
        cn.read_graph(path, gaps=gaps)
    with pytest.raises(cn.InputError, match="'target' is the gap"):
        cn.prepare(path, to=tmp_path / "store", gaps=gaps)
    assert gap in cn.read_graph(path, gaps="").ids


def test_among_names_a_gap_word_may_be_meant(write):
    assert cn.read_graph(write("source,target\nnull,void\nNAN,SYD\n")).n_nodes == 4


def test_repeated_entries_of_a_matrix_add_up():
    matrix = sparse.coo_array(
        (np.ones(8), ([0, 0, 0, 1, 1, 1, 1, 2], [1, 1, 1, 2, 0, 0, 0, 1])), shape=(3, 3)
    )
    for read, given in product((cn.read_graph, cn.Graph.from_arrays), (matrix, matrix.tocsr())):
        assert read(given).adjacency.toarray().tolist() == [[0, 3, 0], [3, 0, 1], [0, 1, 0]]
    assert matrix.nnz == 8


def test_geometric_data_keeps_its_weights_and_its_last_nodes():
    utils, torch = pytest.importorskip("torch_geometric.utils"), pytest.importorskip("torch")
    data = utils.from_networkx(nx.Graph([(0, 1, {"weight": 2.0}), (1, 2, {"weight": 5.0})]))
    assert cn.read_graph(data).adjacency[1, 2] == 5
    assert cn.read_graph(data, weight=False).adjacency[1, 2] == 1
    assert cn.read_graph(type(data)(edge_index=data.edge_index, pos=torch.zeros(6, 2))).n_nodes == 6
    unclear = cn.read_graph(type(data)(edge_index=data.edge_index, weight=torch.arange(4.0), num_nodes=4))
    assert unclear.adjacency.max() == 1
    assert "--weight weight" in notes_of(unclear)


def test_amounts_after_a_word_are_weights(write):
    graph = cn.read_graph(write(rows("8{a:02} genre{few} {far}")))
    assert "weight column 2" in graph.sources[0]
    assert "--relation 1" in notes_of(graph)


@pytest.mark.parametrize("gap", ["999", "-999", "?"])
def test_a_gap_word_is_no_weight(gap, write):
    with pytest.raises(cn.InputError, match=r"line 3: the weight in 'weight' is the gap .*--weight none"):
        cn.read_graph(write(f"source,target,weight\na,b,2\nb,c,{gap}\n"), gaps=gap)
    matrix = cn.read_graph(write(f",a,b,c\na,0,2,{gap}\nb,2,0,1\nc,{gap},1,0\n"), layout="matrix", gaps=gap)
    assert matrix.adjacency.toarray().tolist() == [[0, 2, 0], [2, 0, 1], [0, 1, 0]]


def test_a_gap_word_in_a_graphs_weights_counts_as_one():
    graph = cn.read_graph(nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": -999})]), gaps="-999")
    assert (graph.adjacency[0, 1], graph.adjacency[1, 2]) == (2, 1)


@pytest.mark.parametrize(
    "text",
    ["1,2,3,1177230355,255\n1,3,5,1059563482,110\n", "0 1 .7 2 0\n0 2 .7 1 0\n0 3 .6 5 0\n0 4 .9 5 0\n"],
)
def test_a_few_edges_with_many_columns_are_edges(text, write):
    graph = cn.read_graph(write(text))
    assert (graph.n_nodes, graph.n_edges) == (text.count("\n") + 1, text.count("\n"))

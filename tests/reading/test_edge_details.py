import json
from dataclasses import replace
from datetime import UTC, date, datetime

import anndata
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from scipy import io, sparse
from torch_geometric.data import Data

import canonode as cn
from canonode.graph.edges import without_pairs
from canonode.graph.record import listed_edges
from canonode.links.hiding import hide_edges
from canonode.store.stored_graph import open_store

TRADES = """from,to,rating,when,kind,amount
ann,bob,4,2024-03-01,sale,120
bob,ann,5,2024-03-02,sale,80
bob,cy,2,2024-04-11,loan,300
cy,ann,-8,2024-05-20,sale,950
"""
ALL = {"directed": True, "signed": True, "time": "when", "relation": "kind", "edge_columns": "amount"}
MATRIX = np.array([[0, 4, 0], [5, 0, 2], [-8, 0, 0]])


def seconds(*moment):
    return datetime(*moment, tzinfo=UTC).timestamp()


ROWS = [
    ("ann", "bob", 4, seconds(2024, 3, 1), "sale", 120),
    ("bob", "ann", 5, seconds(2024, 3, 2), "sale", 80),
    ("bob", "cy", 2, seconds(2024, 4, 11), "loan", 300),
    ("cy", "ann", -8, seconds(2024, 5, 20), "sale", 950),
]


@pytest.fixture
def trades(write):
    return write(TRADES)


def network(path):
    return nx.from_pandas_edgelist(pd.read_csv(path), "from", "to", True, nx.DiGraph)


def graphml(path):
    nx.write_graphml(network(path), file := path.with_suffix(".graphml"))
    return file


def node_link(path):
    links = pd.read_csv(path).to_dict("records")
    nodes = [{"id": name} for name in ("cy", "ann", "bob")]
    (file := path.with_suffix(".json")).write_text(
        json.dumps({"directed": True, "nodes": nodes, "links": links})
    )
    return file


@pytest.mark.parametrize("form", [pd.read_csv, pl.read_csv, network, graphml, node_link])
def test_every_input_with_columns_keeps_the_same(form, trades, rows_of, edges_of):
    graph = cn.read_graph(form(trades), **ALL)
    assert rows_of(graph) == ROWS
    assert edges_of(graph) == {("ann", "bob"): 5, ("bob", "cy"): 2}
    assert [note.split(": ")[1] for note in graph.notes] == [
        "kept 1 edge of negative weight as dislikes, which link no nodes."
    ]


def test_the_source_line_and_inspect_say_what_was_kept(trades):
    graph = cn.read_graph(trades, **ALL)
    kept = [
        ("direction", "from source to target"),
        ("signs", "1 dislike"),
        ("times", "2024-03-01 to 2024-05-20"),
        ("relations", "'sale' (3), 'loan' (1)"),
        ("edge columns", "'amount'"),
    ]
    shown = cn.inspect_graph(graph)["Graph"]
    assert [row for row in shown if row in kept] == kept
    assert ("edges", "2, as linked pairs, from 4 listed") in shown
    assert graph.sources[0].endswith("; ".join(["time 'when', relation 'kind'", *map(": ".join, kept)]))


def test_a_multigraphs_keys_can_be_the_relations(rows_of):
    graph = cn.read_graph(nx.MultiDiGraph([(2, 1, "pays", {}), (2, 1, "calls", {})]), relation="key")
    assert rows_of(graph) == [("2", "1", "pays"), ("2", "1", "calls")]


def test_an_undirected_graph_has_no_direction_to_keep():
    with pytest.raises(cn.InputError, match=r"is an undirected graph.*Drop --directed"):
        cn.read_graph(nx.path_graph(3), directed=True)


@pytest.mark.parametrize("form", ["dense", "npz", "mtx", "anndata", "adj_t"])
def test_matrices_keep_direction_and_signs_and_refuse_columns(form, tmp_path, rows_of):
    matrix = sparse.csr_matrix(MATRIX.astype(float))
    sparse.save_npz(tmp_path / "m.npz", matrix)
    io.mmwrite(tmp_path / "m.mtx", matrix)
    given = {
        "dense": MATRIX,
        "anndata": anndata.AnnData(np.eye(3), obsp={"connectivities": matrix}),
        "adj_t": Data(adj_t=torch.tensor(MATRIX.T).to_sparse(), num_nodes=3),
    }.get(form, tmp_path / f"m.{form}")
    graph = cn.read_graph(given, directed=True, signed=True)
    first = int(form == "mtx")
    rows = sorted((int(one) - first, int(other) - first, weight) for one, other, weight in rows_of(graph))
    assert rows == [(0, 1, 4), (1, 0, 5), (1, 2, 2), (2, 0, -8)]
    assert (listed_edges(graph).carried, graph.n_edges) == (["direction", "signs"], 2)
    with pytest.raises(cn.InputError, match=r"is -8.*pass --signed"):
        cn.read_graph(given)
    for name in ("time", "relation", "edge_columns"):
        with pytest.raises(cn.InputError, match=rf"is a matrix, with no column 'x'.*{name}="):
            cn.read_graph(given, signed=True, **{name: "x"})


def test_pytorch_geometric_attributes_are_named(rows_of):
    data = Data(
        edge_index=torch.tensor([[2, 0, 0], [0, 1, 1]]),
        edge_type=torch.tensor([7, 3, 7]),
        time=torch.tensor([30, 10, 20]),
        edge_attr=torch.tensor([[1.0, 2], [3, 4], [5, 6]]),
        vote=torch.tensor([-1, 1, 1]),
    )
    named = {"time": "time", "relation": "edge_type", "edge_columns": "edge_attr"}
    graph = cn.read_graph(data, directed=True, signed=True, weight="vote", **named)
    assert rows_of(graph) == [
        ("2", "0", -1, 30, "7", [1, 2]),
        ("0", "1", 1, 10, "3", [3, 4]),
        ("0", "1", 1, 20, "7", [5, 6]),
    ]
    assert "Did not use" not in " ".join(graph.notes)
    notes = " ".join(cn.read_graph(data).notes)
    assert all(hint in notes for hint in ("--time time", "--relation edge_type", "--edge-column edge_attr"))
    with pytest.raises(cn.InputError, match=r"no attribute 'when'.*'edge_type', 'time'"):
        cn.read_graph(data, time="when")
    with pytest.raises(cn.InputError, match="has no edge_weight"):
        cn.read_graph(data, signed=True)


@pytest.mark.parametrize(
    ("text", "hints"),
    [
        (TRADES.replace("-8", "8"), ["--directed", "--time when", "--relation kind", "--edge-column amount"]),
        ("a b 3 1700000000\nb c 1 1700000050\n", ["--time 3 (time=3 in"]),
        ("source,target,sent on\na,b,5 March 2024\n", ["--time 'sent on'"]),
        ("source,target,polarity\na,b,-1\n", ["--signed"]),
        ("ann likes bob\nbob likes cy\ncy knows dan\ndan knows ann\n", ["--relation 1"]),
        ("".join(f"{10 + row} _near {50 + row}\n" for row in range(4)), ["--relation 1"]),
    ],
)
def test_without_the_options_a_note_names_them(text, hints, write):
    graph = cn.read_graph(write(text))
    assert listed_edges(graph) is None
    assert [hint for hint in hints if hint not in " ".join(graph.notes)] == []


def test_a_negative_weight_is_not_advised_away(trades):
    with pytest.raises(cn.InputError, match=r"line 5: .*'-8'.*pass --signed") as caught:
        cn.read_graph(trades)
    assert "--weight none" not in str(caught.value)


@pytest.mark.parametrize(
    "text", ["source,target,vote\na,b,1\nb,c,-1", "source,target,Sign\na,b,+\nb,c,-", "a b +\nb c -\n"]
)
def test_a_column_of_signs_is_the_weight(text, write, rows_of):
    assert rows_of(cn.read_graph(write(text), signed=True)) == [("a", "b", 1), ("b", "c", -1)]


@pytest.mark.parametrize(
    ("text", "options", "note"),
    [
        ("source,target,weight\na,b,1", {"signed": True}, "found no dislikes"),
        ("source,target\na,b\nb,a", {"directed": True}, "every link is listed both ways"),
        ("source,target,t\na,b,1\nb,c,", {"time": "t"}, "no time for 1 edge"),
        ("source,target,r\na,b,x\nb,c,", {"relation": "r"}, "with a blank 'r' are one relation"),
        ("source,target,r" + "".join(f"\na,b,r{i}" for i in range(30)), {"relation": 2}, "30 values in 30"),
    ],
)
def test_notes(text, options, note, write):
    assert note in " ".join(cn.read_graph(write(text), **options).notes)


@pytest.mark.parametrize("header", ["", "head\trelation\ttail\n", "h\tr\tt\n"])
@pytest.mark.parametrize(
    "triples",
    [
        [("0040", "_part_of", "0581"), ("0137", "_near", "0618")],
        [("0", "1", "2"), ("1", "0", "3")],
        [("Paris", "capital of", "France"), ("Nile", "flows into", "Mediterranean")],
    ],
)
def test_triples(header, triples, write, rows_of):
    graph = cn.read_graph(write(header + "\n".join(map("\t".join, triples)), "train.txt"), relation=1)
    assert rows_of(graph) == [(head, tail, relation) for head, relation, tail in triples]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-03-02", "2024-03-25"],
        ["2024-03-02T01:00:00+01:00", "2024-03-25T00:00:00Z"],
        ["02/03/2024", "25/03/2024"],
        ["3/2/24", "3/25/24"],
        ["Mar 2, 2024", "25.03.2024 00:00"],
        [20240302, 20240325],
        [1709337600, 1711324800],
        [date(2024, 3, 2), date(2024, 3, 25)],
        pd.to_datetime(["2024-03-02 09:00", "2024-03-25 09:00"]).tz_localize("Asia/Tokyo"),
    ],
)
def test_times_in_any_spelling(cells):
    edges = listed_edges(cn.read_graph(pd.DataFrame({"source": 0, "target": [1, 2], "t": cells}), time="t"))
    assert (edges.times.tolist(), edges.dated) == ([seconds(2024, 3, 2), seconds(2024, 3, 25)], True)


def test_seconds_stay_exact_and_other_numbers_stay_numbers(write):
    times = pd.date_range("2024-03-02 10:00:01", periods=50, freq="7s")
    graph = cn.read_graph(pd.DataFrame({"source": 0, "target": range(50), "t": times}), time="t")
    assert listed_edges(graph).times.tolist() == [moment.timestamp() for moment in times]
    assert "times: 1999 to 2024" in cn.read_graph(write("a,b,1999\nb,c,2024"), time=2).sources[0]


@pytest.mark.parametrize(
    ("cells", "options", "message"),
    [
        (["2024-03-01", "1700000000", "2024-03-02"], {"time": "x"}, "line 3: .* time '1700000000'"),
        (["1", "2", "2024-03-02"], {"time": "x"}, "line 4: .*all times as numbers"),
        (["01/01/2024", "01/02/2024"], {"time": "x"}, "line 3: .*start with the day or the month"),
        (["25/03/2024", "03/25/2024"], {"time": "x"}, "line 3: .*day comes first in '25/03/2024'"),
        (["2024-03-01", "soon"], {"time": "x"}, "line 3: .* time 'soon'"),
        (["n/a", "n/a"], {"time": "x"}, "'x' is empty"),
        (["1"], {"time": "when"}, "no column 'when' for --time"),
        (["1"], {"signed": True}, "no column is read as weights"),
        (["1", "-"], {"signed": True, "weight": "x"}, "line 3: .*must be a finite number"),
        (["1"], {"relation": "x", "target": "x"}, "'x' is an end of the edges"),
        (["1"], {"edge_columns": "x", "ignore": "x"}, "'x' is ignored"),
    ],
)
def test_errors(cells, options, message, write):
    with pytest.raises(cn.InputError, match=message):
        cn.read_graph(write("source,target,x\n" + "".join(f"a,b,{cell}\n" for cell in cells)), **options)


def test_a_hidden_link_leaves_no_listed_edge(trades, rows_of):
    graph = cn.read_graph(trades, **ALL)
    rest = replace(graph, adjacency=without_pairs(graph.adjacency, np.array([[0, 1]])))
    assert [row[:3] for row in rows_of(rest)] == [("bob", "cy", 2), ("cy", "ann", -8)]
    ends = np.random.default_rng(0).integers(40, size=(400, 2))
    graph = cn.read_graph(ends[ends[:, 0] != ends[:, 1]], directed=True)
    rest = hide_edges(graph, 0.2, 0).graph
    assert rest.n_edges < graph.n_edges
    assert rows_of(rest) == [row for row in rows_of(graph) if rest.adjacency[int(row[0]), int(row[1])]]


def test_only_a_store_with_listed_edges_is_format_2(trades, tmp_path, rows_of):
    def version(store):
        return json.loads((store.path / "canonode-store.json").read_text())["format_version"]

    assert version(cn.prepare(trades, weight="none", to=tmp_path / "plain")) == 1
    store = cn.prepare(trades, to=tmp_path / "store", **ALL)
    assert version(store) == 2
    graph, again = cn.read_graph(trades, **ALL), cn.read_graph(store)
    assert (rows_of(again), cn.inspect_graph(again)) == (rows_of(graph), cn.inspect_graph(graph))
    assert listed_edges(again).times.flags.owndata
    for name, value in ALL.items():
        with pytest.raises(cn.InputError, match=f"is a store.*{name}="):
            cn.read_graph(store, **{name: value})


def test_a_checkpoint_tells_stores_apart_by_what_edges_carry(trades, tmp_path):
    stores = [
        cn.prepare(trades, to=tmp_path / str(flag), signed=True, directed=flag) for flag in (False, True)
    ]
    assert len({open_store(store).identity for store in stores}) == 2


@pytest.mark.parametrize(("name", "value"), [("sources", -1), ("targets", 3), ("relations", 2)])
def test_listed_edges_out_of_range_are_damage(name, value, trades, tmp_path):
    store = cn.prepare(trades, to=tmp_path / "store", **ALL)
    np.load(store.path / f"listed.{name}.npy", mmap_mode="r+")[-1] = value
    for use in (cn.read_graph, lambda path: cn.embed_to(path, tmp_path / "vectors.npz")):
        with pytest.raises(cn.InputError, match=rf"damaged \(listed.{name}.npy"):
            use(store)


@pytest.mark.filterwarnings("ignore::canonode.CanonodeWarning")
def test_a_method_that_cannot_use_them_says_so(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).integers(30, size=(200, 3)), columns=["from", "to", "t"])
    note = "This method takes the undirected view of the edges, without their direction and times."
    model = cn.make_model("link-cca", n_components=4, random_state=0)
    assert note in model.fit(cn.read_graph(frame, directed=True, time="t")).notes_
    assert note not in model.fit(cn.read_graph(frame)).notes_
    store = cn.prepare(frame, to=tmp_path / "store", directed=True, time="t")
    assert note in cn.embed_to(store, tmp_path / "vectors.npz", method="link-cca", n_components=4).notes_

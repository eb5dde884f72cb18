import copy
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import canonode as cn
from canonode.graph.edges import Entries
from canonode.kernels.smoothing import Operator
from canonode.methods.online.replay import CPU, RecordingSpace, ReplaySpace
from canonode.scale.space import WholeSpace

FIRST = Path(__file__).parent / "first_release"


def part(graph, rows):
    return cn.Graph(
        ids=graph.ids[rows],
        adjacency=graph.adjacency[rows][:, rows].sorted_indices(),
        features=None if graph.features is None else graph.features[rows],
        columns=graph.columns and graph.columns.take(rows),
        sides=None if graph.sides is None else graph.sides[rows],
    )


def without(graph, *rows):
    return part(graph, np.delete(np.arange(graph.n_nodes), rows))


def described(graph, row):
    edges = graph.adjacency[[row]]
    return {
        "id": graph.ids[row],
        "neighbours": graph.ids[edges.indices],
        "weights": edges.data,
        "columns": graph.columns and graph.columns.slice(row, 1).to_pylist()[0],
        "features": None if graph.features is None else graph.features[[row]],
    }


def assert_near(found, expected, share=0.03):
    """By distance, since link-cca's lengths count too."""
    assert (found.dtype, found.shape) == (np.float32, expected.shape)
    assert (np.linalg.norm(found - expected, axis=-1) < share * np.linalg.norm(expected, axis=-1)).all()


@pytest.fixture(scope="module")
def graphs(planted):
    counts, rng = planted(240, signal=0.6), np.random.default_rng(0)
    edges = counts.adjacency.tocoo()
    weighted = pd.DataFrame(
        {"source": edges.row, "target": edges.col, "weight": rng.lognormal(4, 1, edges.nnz)}
    )
    nodes = pd.DataFrame(
        {
            "id": counts.ids,
            "title": [" ".join(f"word{at}" for at in row.nonzero()[0]) for row in counts.features.toarray()],
            "colour": np.array(["red", "green", "blue", "grey"])[counts.labels],
            "price": rng.normal(counts.labels),
        }
    )
    bought = pd.DataFrame({"user": edges.row, "item": edges.col % 120 + 200})
    return {
        "counts": counts,
        "bare": replace(counts, features=None),
        # Nodes with equal features are told apart by their ids.
        "equal": replace(counts, features=np.eye(4, dtype=np.float32)[counts.labels]),
        "table": cn.read_graph(weighted, nodes),
        "shop": cn.read_graph(bought, bipartite=True),
    }


@pytest.fixture(scope="module")
def served(graphs):
    """A model fitted without a graph's first node, and its `Online`."""

    @cache
    def served(name, method="auto"):
        model = cn.make_model(method, n_components=48, random_state=0).fit(before := without(graphs[name], 0))
        return model, cn.Online(model, before)

    return served


@pytest.mark.parametrize("method", ["auto", "link-cca"])
@pytest.mark.parametrize("name", ["counts", "bare", "equal", "table", "shop"])
def test_a_new_node_gets_the_vector_of_the_full_transform(graphs, served, name, method):
    graph, (model, online) = graphs[name], served(name, method)
    # Only auto smooths so long that a change comes back from two edges away. 0.1 is a cosine of 0.995.
    share = 0.1 if method == "auto" else 0.03
    assert_near(online.embed(**described(graph, 0)), model.transform(graph)[0], share)


@pytest.mark.parametrize(
    "operator", [Operator.with_loops(3.0), Operator.neighbour_sum(), Operator.neighbour_mean()]
)
@pytest.mark.parametrize("most_dense", [0, 64])
def test_two_steps_are_replayed_exactly_if_the_neighbours_are_not_linked(
    graphs, operator, most_dense, monkeypatch
):
    monkeypatch.setattr("canonode.methods.online.replay._MOST_DENSE_NODES", most_dense)
    edges, old = graphs["table"].adjacency / 50, graphs["table"].adjacency[[0]].indices.astype(np.int64)
    edges = edges.tolil()
    edges[np.ix_(old, old)] = 0
    edges, local = edges.tocsr(), [0, *old]
    rows = torch.randn(edges.shape[0], 8, generator=torch.Generator().manual_seed(0))

    def smoothed(space, start):
        return space.whole(space.smooth(operator, space.rows_of(start), 2, 0.2))[0].numpy()

    smoothed(recording := RecordingSpace(edges[1:, 1:]), rows[1:])
    star = edges[local][:, local]
    entries = Entries(star.indptr, star.indices, star.data)
    replay = ReplaySpace(recording.whole(recording.degrees), recording.sums, old - 1, entries)
    assert_near(smoothed(replay, rows[local]), smoothed(WholeSpace(edges, CPU), rows), 2**-8)


@pytest.mark.parametrize("method", ["auto", "link-cca"])
@pytest.mark.parametrize("name", ["bare", "table"])
def test_new_nodes_may_link_to_each_other_and_may_be_known_to_the_model(graphs, served, name, method):
    graph, (model, _) = graphs[name], served(name, method)
    rows = [0, *graph.adjacency[[0]].indices[:2]]
    found = cn.Online(model, without(graph, *rows)).embed_many([described(graph, row) for row in rows])
    assert_near(found, model.transform(graph)[rows])


def test_a_chain_of_new_nodes_is_placed_from_its_end(graphs, served):
    (model, online), edges = served("bare"), without(graphs["bare"], 0).adjacency.tocoo()
    grown = cn.read_graph([*zip(edges.row + 1, edges.col + 1, strict=True), (500, 7), (501, 500)])
    found = online.embed_many([{"id": 500, "neighbours": 7}, {"neighbours": ["500"], "id": 501}])
    assert_near(found, model.transform(grown)[-2:])
    with pytest.warns(cn.CanonodeWarning, match="such as 'a', have no link"):
        online.embed_many([{"id": "a"}, {"neighbours": "a"}])


def test_a_model_of_format_1_is_served_from_its_file_and_a_store(tmp_path):
    graph = cn.read_graph(FIRST / "grown_edges.csv", FIRST / "nodes.csv")
    found = cn.Online(FIRST / "auto.canonode", without(graph, 3)).embed(**described(graph, 3))
    assert_near(found, cn.read_vectors(FIRST / "auto.parquet").vectors[3], 0.1)
    cn.prepare(FIRST / "grown_edges.csv", nodes=FIRST / "nodes.csv", to=tmp_path / "store")
    pair = [
        cn.Online(FIRST / "auto.canonode", given).embed(graph.ids[:2])
        for given in (graph, tmp_path / "store")
    ]
    np.testing.assert_array_equal(*pair)


def test_an_aligned_model_gives_aligned_vectors_and_a_later_fit_changes_nothing(graphs, served):
    graph, before = graphs["bare"], without(graphs["bare"], 0)
    earlier = cn.Vectors(before.ids, -served("bare", "link-cca")[0].transform(before))
    model = cn.LinkCCA(n_components=48, random_state=0).fit(before, align_to=earlier)
    online, expected = cn.Online(model, before), model.transform(graph)[0]
    model.fit(graphs["shop"])
    assert_near(online.embed(**described(graph, 0)), expected)


@pytest.mark.filterwarnings("ignore:This graph is unlike")
def test_a_column_left_out_is_a_gap_and_columns_alone_are_enough(graphs, served):
    graph, (model, online) = graphs["table"], served("table")
    edges, frame = graph.adjacency.tolil(), graph.columns.to_pandas()
    edges[0, :] = edges[:, 0] = 0
    frame.loc[0, ["title", "price"]] = None
    alone = replace(graph, adjacency=edges.tocsr(), columns=type(graph.columns).from_pandas(frame))
    assert_near(online.embed(columns={"Colour ": frame.colour[0]}, id=0), model.transform(alone)[0], 1e-4)


def test_edges_are_merged_as_in_a_table(graphs, served):
    online, typical = served("table")[1], np.median(without(graphs["table"], 0).adjacency.data)
    expected = online.embed([3, 9], weights=[typical, typical])
    np.testing.assert_array_equal(online.embed(["3", 9.0, " 3.0"]), expected)
    np.testing.assert_array_equal(
        online.embed([3, 9, 3, 5], weights=typical * np.array([0.5, 1, 0.5, 0])), expected
    )


def test_ids_on_both_sides_need_the_side(served):
    online = served("shop")[1]
    with pytest.raises(cn.InputError, match="Say which with side="):
        online.embed([210])
    np.testing.assert_array_equal(online.embed([210, 300], side="User"), online.embed([210, 300]))
    assert not np.allclose(online.embed([210], side="user"), online.embed([210], side="item"), atol=0.1)


def test_threads_get_the_same_vectors_in_any_torch_mode_and_change_nothing(graphs, served):
    graph, (model, online) = graphs["table"], served("table")
    calls = [
        described(graph, row) | {"id": None, "neighbours": [row, 99], "weights": None} for row in range(1, 25)
    ]
    before = copy.deepcopy(model).transform(graph)
    expected = [online.embed(**call) for call in calls]

    def embed(call):
        with torch.inference_mode(), torch.autocast("cpu"):
            return online.embed(**call)

    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_allclose(list(pool.map(embed, calls)), expected, atol=1e-6)
    np.testing.assert_array_equal(model.transform(graph), before)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("table", {"neighbours": [3, "P9"]}, "no node with the id 'P9'"),
        ("table", {"columns": {"titel": "x"}}, "no column 'titel'.*'title'"),
        ("table", {"columns": {"title": None}}, "has no neighbours"),
        ("table", {"columns": {"title": " ", "price": ""}}, "has no neighbours"),
        ("table", {"neighbours": {3, 9}, "weights": [1, 2]}, "no order"),
        ("shop", {"neighbours": [5], "side": ["user"]}, "name of one side"),
        ("table", {"columns": ["x"]}, "Give a dict"),
        ("table", {"neighbours": {3: 1.0}}, "weights="),
        ("table", {"neighbours": [3], "id": "4"}, "has the id '4' already"),
        ("table", {"neighbours": [3], "weights": [1, 2]}, "one number for each"),
        ("table", {"neighbours": [3], "weights": [-1]}, "edge to '3' has the weight -1"),
        ("table", {"neighbours": [3], "features": [1.0]}, "no feature matrix"),
        ("table", {"neighbours": [3], "side": "user"}, "no sides"),
        ("counts", {"features": np.ones(7)}, "100 columns"),
        ("counts", {"features": np.full(100, np.inf)}, "holds inf"),
        ("bare", {}, "has no neighbours"),
        ("shop", {"neighbours": [5, 300]}, "other side"),
        ("shop", {"neighbours": [5], "side": "user"}, "id '5' on the side 'item'"),
    ],
)
def test_a_bad_node_is_refused(served, name, arguments, message):
    with pytest.raises(cn.InputError, match=message):
        served(name)[1].embed(**arguments)


def test_other_models_and_odd_batches_are_refused(graphs, served):
    with pytest.raises(cn.InputError, match="of the method 'cca-ssg'"):
        cn.Online(cn.CCASSG(), graphs["bare"])
    directed = cn.read_graph([(at, (at * 3 + 1) % 20) for at in range(20)], directed=True)
    with pytest.raises(cn.InputError, match="edges with a direction"):
        cn.Online(cn.GraphCCA(random_state=0).fit(directed), directed)
    with pytest.raises(cn.InputError, match="some of the keys"):
        served("bare")[1].embed_many([{"neighbors": [1]}])

"""What the default method makes of direction, sign, time, relations and edge columns."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

import canonode as cn
from canonode.evaluation import standard_probe
from canonode.files.model_file import read_model, write_model
from canonode.graph import listed
from canonode.graph.edges import without_pairs
from canonode.graph.record import graph_of, listed_edges
from canonode.methods.graph_cca.relational.lanes import LaneEdges, Lanes, Network
from canonode.methods.graph_cca.relational.summaries import _raw
from canonode.scale.space import WholeSpace

N_NODES = 400
EVERYTHING = {"directed": True, "signed": True, "time": "when", "relation": "kind", "edge_columns": ["by"]}


def events(n_rows=6000, seed=0):
    """Random edges, whose columns are noise."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "source": rng.integers(N_NODES, size=n_rows),
            "target": rng.integers(N_NODES, size=n_rows),
            "weight": rng.choice([-2, 1, 3], n_rows, p=[0.2, 0.4, 0.4]),
            "when": rng.random(n_rows),
            "kind": rng.choice(["pays", "knows"], n_rows),
            "by": rng.choice(["card", "cash", "wire"], n_rows),
        }
    )


def accuracy(table, **options):
    """At telling the odd ids from the even."""
    graph = cn.read_graph(table, **{"weight": None if options.get("signed") else False} | options)
    graph = replace(graph, labels=graph.ids % 2, classes=np.arange(2))
    return standard_probe(cn.embed(graph, random_state=0), graph).test


def told_by_direction(table):
    is_turned = table["source"] % 2 < table["target"] % 2
    table.loc[is_turned, ["source", "target"]] = table.loc[is_turned, ["target", "source"]].to_numpy()
    return {"directed": True}


def told_by_sign(table):
    table["weight"] = np.where((table["source"] % 2 == 1) & (table["target"] % 2 == 1), -1, 1)
    return {"signed": True}


def told_by_time(table):
    seconds = 1e6 * (table["when"] + table["source"] % 2 + table["target"] % 2)
    table["when"] = pd.to_datetime(1.6e9 + seconds, unit="s").dt.strftime("%d %b %Y")
    return {"time": "when"}


def told_by_relation(table):
    is_within = table["source"] % 2 == table["target"] % 2
    table["kind"] = np.where(is_within & (table["when"] < 0.5), "knows", "pays")
    return {"relation": "kind"}


def told_by_a_category(table):
    table.loc[table["source"] % 2 == 1, "by"] = "card"
    return {"edge_columns": "by"}


def told_by_one_of_many_relations(table):
    """Only the nine rarest tell it, and they share a lane."""
    rare = 3 * (table.index % 3) + table["source"] % 2 + table["target"] % 2
    table["kind"] = np.where(table["weight"] == 1, rare, table.index % 7 + 100)
    return {"relation": "kind"}


@pytest.mark.parametrize(
    "plant",
    [
        told_by_direction,
        told_by_sign,
        told_by_time,
        told_by_relation,
        told_by_a_category,
        told_by_one_of_many_relations,
    ],
)
def test_a_class_that_the_undirected_view_lacks_is_found(plant):
    table = events()
    options = plant(table)
    assert accuracy(table, **options) > 0.9
    assert accuracy(table) < 0.6


def test_summaries_are_what_pandas_finds(monkeypatch):
    monkeypatch.setattr(listed, "_BLOCK_ROWS", 700)
    table = events(3000).query("source != target")
    graph = cn.read_graph(table, directed=True, signed=True, time="when")
    space, network = WholeSpace(graph.adjacency, torch.device("cpu")), Network.of(graph)
    laned = LaneEdges.sort(space, network, Lanes.fit(network)[0], 1.0)
    found = space.whole(_raw(laned, network.edges, ["returned", "weights", "times"], None)).numpy()
    liked = set(table.query("weight > 0")[["source", "target"]].itertuples(index=False))
    table["returned"] = [(t, s) in liked if w > 0 else np.nan for s, t, w, *_ in table.to_numpy()]
    table = table.astype({"returned": float}).assign(age=table["when"].max() - table["when"])
    expected = []
    for rows in (table.query("weight > 0"), table.query("weight < 0")):
        for end in ("source", "target"):
            groups = rows.groupby(end)
            ages = groups["age"].agg(["max", "min", "mean"])
            parts = [groups["returned"].mean(), groups["weight"].agg(["mean", "min", "max"]), ages]
            counts = np.log1p(groups.size().reindex(graph.ids, fill_value=0))
            expected.append(pd.concat([counts, *parts, ages["max"] - ages["min"]], axis=1))
    np.testing.assert_allclose(found, np.hstack(expected), atol=1e-6)


def test_the_order_of_rows_and_the_unit_of_time_do_not_matter():
    table = events()
    other = table.sample(frac=1, random_state=0).assign(when=table["when"] * 3600 + 1e9)
    options = EVERYTHING | {"edge_columns": ()}
    one, two = (cn.embed(cn.read_graph(t, **options), n_components=8, random_state=0) for t in (table, other))
    np.testing.assert_allclose(one, two, atol=5e-3)


def test_a_saved_model_gives_the_same_vectors_and_asks_for_what_it_was_fitted_on(tmp_path):
    graph, model = cn.read_graph(events(), **EVERYTHING), cn.GraphCCA(random_state=0)
    vectors = model.fit_transform(graph)
    model.save(tmp_path / "model")
    loaded = cn.load(tmp_path / "model")
    np.testing.assert_allclose(loaded.transform(graph), vectors, atol=1e-4)
    grown = pd.concat([events(), events(60, seed=1).assign(kind="new", by="coin")])
    after = loaded.transform(cn.read_graph(grown, **EVERYTHING))
    assert np.median((after * vectors).sum(1) / (vectors * vectors).sum(1)) > 0.95
    with pytest.raises(cn.InputError, match=r"'times', which this graph lacks.*--time \(time= in Python\)"):
        loaded.transform(cn.read_graph(events(), **EVERYTHING | {"time": None}))


@pytest.mark.parametrize("fitted", [{"directed": True}, {"relation": "kind"}])
def test_what_the_fit_did_not_have_changes_no_vector(fitted):
    table, model = events(1000), cn.GraphCCA(n_components=8, random_state=0)
    vectors = model.fit_transform(cn.read_graph(table, signed=True, **fitted))
    np.testing.assert_allclose(model.transform(cn.read_graph(table, **EVERYTHING)), vectors, atol=1e-4)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    graph, path = cn.read_graph(events(500), **EVERYTHING), tmp_path_factory.mktemp("saved") / "model"
    cn.GraphCCA(n_components=4, random_state=0).fit(graph).save(path)
    return graph, path


def test_a_missing_edge_column_is_named_as_one(saved):
    graph = cn.read_graph(events(500), **EVERYTHING | {"edge_columns": ["when"]})
    with pytest.raises(cn.InputError, match=r"needs the edge column 'by'.*--edge-column"):
        cn.load(saved[1]).transform(graph)


@pytest.mark.parametrize(
    ("path", "damage"),
    [
        ("carried", lambda _: None),
        ("walks", lambda _: False),
        ("output", lambda _: None),
        ("summaries", lambda _: None),
        ("summaries/measures", lambda names: names[:1]),
        ("summaries/used", lambda places: places + 10_000),
        ("summaries/scaler/gains", lambda gains: gains[1:]),
        ("summaries/columns/basis", lambda basis: basis[1:]),
        ("principal/weight", lambda weight: weight[:, 1:].copy()),
    ],
)
def test_a_model_whose_parts_do_not_fit_is_refused(saved, tmp_path, path, damage):
    state = branch = read_model(saved[1])
    *parents, leaf = f"relations/{path}".split("/")
    for parent in parents:
        branch = branch[parent]
    branch[leaf] = damage(branch[leaf])
    write_model(tmp_path / "model", state)
    with pytest.raises(cn.InputError, match=r"(?i)saved? "):
        cn.load(tmp_path / "model").transform(saved[0])


def test_no_dislike_tells_of_a_hidden_link():
    table = pd.DataFrame(
        [(0, 1, 2), (1, 0, -1), (1, 2, 1), (2, 1, -3), (0, 2, -5)], columns=["s", "t", "weight"]
    )
    graph = cn.read_graph(table, directed=True, signed=True)
    rest = graph_of(graph, without_pairs(graph.adjacency, np.array([[0, 1]])))
    assert listed_edges(rest).weights.tolist() == [1, -3, -5]


def test_row_blocks_give_what_memory_gives(tmp_path):
    graph = cn.read_graph(events(), **EVERYTHING)
    cn.prepare(graph, to=tmp_path / "store")
    model = cn.embed_to(tmp_path / "store", tmp_path / "blocks.npz", n_components=8, random_state=0)
    cn.embed_to(tmp_path / "store", tmp_path / "again.npz", model)
    blocks, again = (cn.read_vectors(tmp_path / name).vectors for name in ("blocks.npz", "again.npz"))
    np.testing.assert_allclose(blocks, cn.embed(graph, n_components=8, random_state=0), atol=5e-3)
    np.testing.assert_allclose(again, blocks, atol=1e-4)


@pytest.mark.filterwarnings("ignore::canonode.CanonodeWarning")
@pytest.mark.parametrize(
    "rows",
    [
        [(0, 1, 1, 0.5)],
        [(0, 1, -1, 0.5), (1, 2, -1, 0.5)],
        [(0, 0, 1, 0.5), (1, 1, 1, 0.7)],
        [(0, 1, 1e30, np.nan), (1, 2, 0, -1e300), (2, 0, -1e300, 1e300)],
    ],
)
def test_degenerate_edges_give_finite_vectors(rows):
    table = pd.DataFrame(rows, columns=["source", "target", "weight", "when"]).assign(kind="one", by="card")
    assert np.isfinite(cn.embed(cn.read_graph(table, **EVERYTHING), random_state=0)).all()

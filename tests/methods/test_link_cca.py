"""link-cca in memory, against dense algebra, slow references and planted graphs."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse

import canonode as cn
from canonode.evaluation import check
from canonode.files.model_file import read_model, write_model
from canonode.graph.edges import without_pairs
from canonode.links import trial as trials
from canonode.links.hiding import hide_edges
from canonode.links.pair_scores import Ranking, first_side
from canonode.links.trial import Trial
from canonode.methods.link_cca import estimator
from canonode.methods.link_cca.estimator import LinkCCA
from canonode.methods.link_cca.spectrum import POWER, Spectrum
from canonode.scale.space import WholeSpace

on_one_and_two_kinds = pytest.mark.parametrize("two_kinds", [False, True])


def blocks(n_groups, n_nodes=800, degree=12, *, two_kinds=False, within=0.95, features=None):
    """Node i is in group i % n_groups. Of two kinds, the first half are users."""
    rng, half = np.random.default_rng(0), n_nodes // 2
    sources = rng.integers(half if two_kinds else n_nodes, size=n_nodes * degree // 2)
    targets = rng.integers(half * two_kinds, n_nodes, len(sources))
    inside = targets // n_groups * n_groups + sources % n_groups
    targets = np.where(rng.random(len(sources)) < within, inside, targets)
    adjacency = sparse.coo_array((np.ones(len(sources)), (sources, targets)), shape=(n_nodes, n_nodes))
    graph = cn.Graph.from_arrays(adjacency.tocsr().sign(), features)
    return replace(graph, sides=np.repeat(["user", "item"], half).astype(object)) if two_kinds else graph


def part(graph, rows):
    features, sides = (None if values is None else values[rows] for values in (graph.features, graph.sides))
    return cn.Graph(
        ids=graph.ids[rows], adjacency=graph.adjacency[rows][:, rows], features=features, sides=sides
    )


def make(n_components=64):
    return LinkCCA(n_components=n_components, device="cpu", random_state=0)


def best_ten(scores, graph):
    """For each node, among those that it could still link to."""
    scores = np.where(graph.adjacency.toarray() + np.eye(graph.n_nodes) > 0, -np.inf, scores)
    if graph.sides is not None:
        scores[graph.sides[:, None] == graph.sides] = -np.inf
    return np.argsort(-scores, 1)[:, :10]


def recall(scores, train, test):
    return (
        np.take_along_axis(test.adjacency.toarray() > 0, best_ten(scores, train), 1).sum()
        / test.adjacency.nnz
    )


def products(vectors):
    return vectors @ vectors.T


def trial_of(graph):
    return Trial.draw(graph.adjacency.indptr, graph.adjacency.indices, first_side(graph), 0)


@on_one_and_two_kinds
def test_the_spectrum_is_the_positive_end_of_a_dense_decomposition(two_kinds):
    graph = blocks(8, 400, 20, two_kinds=two_kinds)
    fewer = without_pairs(graph.adjacency, trial_of(graph).hidden)
    whole, rest = (WholeSpace(edges, torch.device("cpu")) for edges in (graph.adjacency, fewer))
    scales = graph.adjacency.sum(1).astype(float) ** -POWER
    values, vectors = np.linalg.eigh(scales[:, None] * graph.adjacency.toarray() * scales)
    found, earlier = (Spectrum.find(space, 30, torch.Generator().manual_seed(0)) for space in (whole, rest))
    for spectrum in (found.leading(whole, 8), earlier.leading(rest, 8).refined(whole)):
        np.testing.assert_allclose(spectrum.values, values[::-1][:8], rtol=2e-3)
        overlap = whole.whole(spectrum.directions).numpy().T @ vectors[:, -8:]
        np.testing.assert_allclose(np.linalg.svd(overlap)[1], 1, atol=2e-3)


@on_one_and_two_kinds
def test_the_dot_product_finds_hidden_links_far_better_than_popularity(two_kinds):
    train, test = cn.hold_out(blocks(20, two_kinds=two_kinds))
    found = recall(products(make().fit_transform(train)), train, test)
    assert found > max(0.25, 5 * recall(train.adjacency.sum(0), train, test))


def test_the_rank_follows_the_number_of_blocks():
    def typical_rank(n_groups):
        # Past the number of blocks all ranks do about as well, so that one choice is partly luck.
        graph = blocks(n_groups, 480, 60, within=0.7)
        return np.median([LinkCCA(random_state=seed).fit_transform(graph).shape[1] for seed in range(5)])

    assert typical_rank(3) < 40 <= typical_rank(40)


@on_one_and_two_kinds
@pytest.mark.parametrize("features", [None, np.random.default_rng(1).normal(size=(800, 40))])
def test_on_a_random_graph_every_merit_is_chance(two_kinds, features, monkeypatch):
    graph, merits, merit = blocks(1, two_kinds=two_kinds, features=features), [], Trial.merit
    trial = trial_of(graph)
    # Every place among the rivals is as likely as another.
    terms = 10 / (10 + np.arange(trial.is_rival.sum(1).mean()))
    margin = 4 * terms.std() / len(trial.hidden) ** 0.5
    seen = make(256).fit_transform(graph)
    monkeypatch.setattr(Trial, "merit", lambda *given: merits.append(merit(*given)) or merits[-1])
    make(256).fit(graph)
    assert merits == pytest.approx([terms.mean()] * len(merits), abs=margin)
    # The vectors of the whole graph show what a leak would look like.
    assert merit(trial, seen[trial.nodes]) > max(merits) + margin


@on_one_and_two_kinds
def test_merit_equals_a_slow_ranking_and_a_sample_of_rivals_comes_near(two_kinds, monkeypatch):
    graph = blocks(4, two_kinds=two_kinds)
    # Whole numbers make ties.
    vectors = np.random.default_rng(0).integers(3, size=(800, 4)) + 2 * np.eye(4)[np.arange(800) % 4]
    trial, edges, terms, weights = trial_of(graph), graph.adjacency.toarray(), [], []
    for source, target in trial.hidden:
        assert edges[source, target]
        assert not two_kinds or source < 400
        rivals = [node for node in range(400 * two_kinds, 800) if node != source and not edges[source, node]]
        terms.append(
            10 / (10 + np.sum(vectors[rivals] @ vectors[source] >= vectors[target] @ vectors[source]))
        )
        weights.append(1 / max(edges[source].sum() / 10, 1))
    assert len({frozenset(pair) for pair in trial.hidden.tolist()}) == graph.n_edges // 10
    expected = np.average(terms, weights=weights)
    assert trial.merit(vectors[trial.nodes].astype(np.float32)) == pytest.approx(expected)
    monkeypatch.setattr(trials, "_MOST_OTHERS", 300)
    trial = trial_of(graph)
    assert len(trial.others) < 350
    assert trial.merit(vectors[trial.nodes].astype(np.float32)) == pytest.approx(expected, rel=0.15)


@pytest.mark.parametrize("count", [0, 1, 60])
def test_without_pairs_equals_zeroing_a_dense_matrix(count):
    rng = np.random.default_rng(0)
    dense = np.triu(rng.uniform(1, 9, (30, 30)) * (rng.random((30, 30)) < 0.3), 1).astype(np.float32)
    dense += dense.T
    adjacency, pairs = sparse.csr_array(dense), rng.permutation(np.argwhere(dense))[:count]
    rest = without_pairs(adjacency, pairs)
    np.testing.assert_array_equal(adjacency.toarray(), dense)
    for one, other in pairs:
        dense[one, other] = dense[other, one] = 0
    np.testing.assert_array_equal(rest.toarray(), dense)
    assert rest.nnz == np.count_nonzero(dense)


@on_one_and_two_kinds
def test_new_nodes_on_either_side_are_placed_from_their_edges(two_kinds):
    graph, model = blocks(10, two_kinds=two_kinds), make()
    model.fit(part(graph, np.arange(40, 760)))
    lists = best_ten(products(model.transform(graph)), graph)
    for new in (np.arange(40), np.arange(760, 800)):
        assert np.mean(lists[new] % 10 == new[:, None] % 10) > 0.9


def test_a_node_whose_neighbours_are_all_new_is_placed_and_one_further_out_is_named():
    graph = blocks(10)
    grown = sparse.block_diag([graph.adjacency, np.eye(3, k=1)], format="lil")
    grown[800, [3, 13, 23]] = 1
    grown, model = cn.Graph.from_arrays(grown), make().fit(graph)
    with pytest.warns(cn.CanonodeWarning, match="such as 802, have no link .* no features that it reads"):
        vectors = model.transform(grown)
    assert (best_ten(products(vectors), grown)[801] % 10 == 3).all()
    assert not vectors[802].any()


def test_columns_help_when_they_tell_and_do_little_harm_when_they_do_not():
    noise = np.random.default_rng(0).normal(size=(800, 40))
    train, test = cn.hold_out(blocks(40, degree=3), 0.2)
    bare, telling, idle = (
        recall(products(make(128).fit_transform(replace(train, features=features))), train, test)
        for features in (
            None,
            (noise / 10 + np.eye(40)[np.arange(800) % 40]).astype("f4"),
            noise.astype("f4"),
        )
    )
    assert telling > 1.3 * bare
    assert idle > 0.85 * bare


def test_columns_place_a_node_without_edges():
    features = np.eye(10)[np.arange(810) % 10] + np.random.default_rng(0).normal(size=(810, 10)) / 10
    graph = blocks(10, degree=4, features=features[:800])
    grown = cn.Graph.from_arrays(sparse.block_diag([graph.adjacency, np.zeros((10, 10))]), features)
    with warnings.catch_warnings(action="error"):
        vectors = make().fit(graph).transform(grown)
    assert np.mean(best_ten(products(vectors), grown)[800:] % 10 == np.arange(10)[:, None]) > 0.9


def test_heavy_edges_outweigh_light_ones_in_any_unit():
    def scores(by_four, by_five):
        adjacency = by_four * blocks(4).adjacency + by_five * blocks(5).adjacency
        return products(make(4).fit_transform(cn.Graph.from_arrays(adjacency)))

    nodes = np.arange(800)[:, None]
    for weights, n_groups in (((20, 1), 4), ((1, 20), 5)):
        assert np.mean(np.argsort(-scores(*weights))[:, :10] % n_groups == nodes % n_groups) > 0.9
    np.testing.assert_allclose(scores(0.02, 0.001), scores(20, 1), atol=1e-2)


def test_check_grades_the_dot_product():
    graph = blocks(10)
    held = hide_edges(graph, 0.1, 0)
    scores = products(make().fit_transform(held.graph))[tuple(held.pairs.T)]
    expected = Ranking.of(scores, len(held.edges)).score
    assert check(graph, make()).scores["vectors"] == pytest.approx(expected, abs=1e-4)


def test_auto_keeps_to_its_most_width_with_wide_features(monkeypatch):
    monkeypatch.setattr(estimator, "_MOST_WIDTH", 16)
    graph = blocks(40, features=np.random.default_rng(0).normal(size=(800, 50)))
    assert make("auto").fit_transform(graph).shape == (800, 16)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("anchors/positions", np.ones((3, 8), np.float32), "positions has shape"),
        ("anchors/positions", np.ones((400, 1), np.float32), "positions has shape"),
        ("content/mean", np.ones(3, np.float32), "content mean has shape"),
        ("content/weight", np.ones((3, 3), np.float32), "content weight has shape"),
        ("weighting/degree_power", "high", "degree power is 'high'"),
        ("weighting/column_weight", None, "column weight is None"),
        ("weighting", {}, "not a model that this version can use"),
        ("weight_unit", 0, "unit of weight is 0"),
        ("width", 2, "width is 2"),
        ("width", 10**9, "width is 1000000000"),
    ],
)
def test_a_damaged_model_file_is_refused(planted, tmp_path, path, value, message):
    make(16).fit(planted()).save(tmp_path / "model")
    state = read_model(tmp_path / "model")
    parent, _, leaf = path.rpartition("/")
    (state[parent] if parent else state)[leaf] = value
    write_model(tmp_path / "odd", state)
    with pytest.raises(cn.InputError, match=f"odd.*{message}"):
        cn.load(tmp_path / "odd")


@pytest.mark.parametrize("seed", range(2))
def test_a_graph_of_mostly_isolated_nodes_gives_zeros_to_those_alone(seed):
    ends = np.random.default_rng(0).integers(60, size=(2, 600))
    graph = cn.Graph.from_arrays(sparse.coo_array((np.ones(600), ends), (500, 500)))
    vectors = cn.embed(graph, "link-cca", random_state=seed)
    assert np.array_equal(vectors.any(1), np.arange(500) < 60)

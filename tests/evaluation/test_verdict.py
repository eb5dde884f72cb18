import json
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from scipy import sparse

from canonode import CanonodeWarning, Graph, GraphCCA, InputError, embed
from canonode.evaluation import check, label_trial, load_dataset, verdict
from canonode.evaluation.collapse import Collapse, measure_collapse
from canonode.evaluation.grading import grade
from canonode.evaluation.link_trial import Finding, Findings
from canonode.evaluation.uses import Use, link_uses
from canonode.links.hiding import hide_edges
from canonode.links.pair_scores import Ranking
from canonode.links.recall import Recall


def test_the_default_beats_every_baseline_on_cora(named_data):
    found = check(load_dataset("cora"))
    assert found.grade == "good"
    assert found.scores["vectors"].auc > 0.94
    assert [use.rating in ("good", "usable") for use in found.uses] == [True] * 3
    assert set(found.margins) == {"features", "untrained encoder", "common neighbours"}
    assert json.loads(json.dumps(found.to_dict()))["n_hidden"] == 528


@pytest.mark.parametrize("features", [True, False])
def test_nothing_finds_hidden_edges_that_were_random(planted, features):
    """Anything that had seen them would."""
    found = check(planted(within=0.25, features=features), hidden=0.3)
    assert found.grade == "chance"
    assert ("features" in found.scores) == features
    assert all(abs(score.auc - 0.5) < 0.06 for score in found.scores.values())


def test_no_score_depends_on_the_hidden_edges(planted, monkeypatch):
    graph = planted(40)
    held = hide_edges(graph, 0.2, 0)
    expected = check(graph, hidden=0.2)
    monkeypatch.setattr(verdict, "hide_edges", lambda *_: held)
    assert check(replace(graph, adjacency=sparse.csr_array((40, 40))), hidden=0.2) == expected


def test_the_features_are_no_better_than_themselves(planted):
    found = check(planted(signal=0.9), "raw", feature_scaling="auto")
    assert found.scores["vectors"] == pytest.approx(found.scores["features"], abs=1e-4)
    assert found.grade == "no better"


def test_an_estimator_is_copied_and_seeded(planted):
    graph, model = planted(40), GraphCCA()
    assert check(graph, model, n_components=8, random_state=3) == check(graph, n_components=8, random_state=3)
    assert vars(model) == vars(GraphCCA())


def test_a_collapse_overrules_the_scores(planted):
    graph = planted(200)
    drowned = np.random.default_rng(0).normal(size=(200, 8)) * [1000, *[1] * 7]
    with pytest.warns(CanonodeWarning, match="collapsed"):
        assert check(Graph.from_arrays(graph.adjacency, drowned), "raw").grade == "collapsed"


@pytest.mark.parametrize(("method", "parameters", "width"), [("auto", {}, 0), ("cca-ssg", {"epochs": 2}, 5)])
def test_a_complete_graph_collapses_for_check_as_for_embed(method, parameters, width):
    features = np.random.default_rng(0).normal(size=(30, width)) if width else None
    graph = Graph.from_arrays(np.ones((30, 30)), features)
    with pytest.warns(CanonodeWarning, match="every node got the same vector"):
        embed(graph, method, random_state=0, **parameters)
    with pytest.warns(CanonodeWarning, match="every node got the same vector"):
        found = check(graph, method, **parameters)
    assert (found.grade, found.collapse.is_collapsed) == ("collapsed", True)


@pytest.mark.parametrize(("noise", "is_collapsed"), [(0.01, True), (0.1, False)])
def test_a_fit_warns_of_the_very_vectors_that_count_as_collapsed(recwarn, noise, is_collapsed):
    features = np.random.default_rng(0).normal(size=(600, 8)) * [1, *[noise] * 7]
    vectors = embed(Graph.from_arrays(sparse.eye_array(600, k=1), features), "raw")
    assert measure_collapse(vectors).is_collapsed == bool(recwarn) == is_collapsed


def test_the_effective_rank_counts_the_directions_in_use():
    rng = np.random.default_rng(0)
    basis = np.linalg.qr(rng.normal(size=(20, 5)))[0].T
    assert measure_collapse(rng.normal(size=(3000, 5)) @ basis + 9) == (pytest.approx(5, abs=0.05), 20, False)
    assert measure_collapse(np.ones((9, 4))) == (0, 4, True)
    assert not measure_collapse(rng.normal(size=(9, 1))).is_collapsed


@pytest.mark.filterwarnings("ignore::canonode.CanonodeWarning")
@pytest.mark.parametrize(
    ("adjacency", "reason"),
    [(np.ones((30, 30)), "connected"), (np.eye(6, k=1), "too few"), (np.zeros((6, 6)), "too few")],
)
def test_dense_and_tiny_graphs_are_left_undecided(adjacency, reason):
    features = np.random.default_rng(0).normal(size=(len(adjacency), 5))
    found = check(Graph.from_arrays(adjacency, features))
    assert (found.grade, reason in found.headline) == ("undecided", True)


@pytest.mark.filterwarnings("ignore::canonode.CanonodeWarning")
def test_a_complete_graph_is_judged_on_two_threads(request):
    """Its covariance is nearly all zeros, on which MKL's threaded eigensolver can fail."""
    request.addfinalizer(partial(torch.set_num_threads, torch.get_num_threads()))
    torch.set_num_threads(2)
    features = np.random.default_rng(0).normal(size=(30, 5))
    assert check(Graph.from_arrays(np.ones((30, 30)), features)).grade == "undecided"


@pytest.mark.parametrize("adjacency", [np.eye(5, k=1), np.ones((5, 5)), np.eye(5, k=1) + np.eye(5, k=4)])
def test_five_nodes_are_too_small_to_judge_and_not_collapsed(adjacency):
    found = check(replace(Graph.from_arrays(adjacency), labels=np.array([0, 0, 1, 1, 1])))
    assert (found.grade, "too small to judge" in found.headline) == ("undecided", True)
    assert [use.rating for use in found.uses] == ["unknown"] * 3
    assert not re.search(
        "%|collapse|--hidden", " ".join([*found.details, *(use.reason for use in found.uses)])
    )


def test_a_share_that_hides_too_little_is_named_as_the_remedy(planted):
    found = check(replace(planted(), labels=None), hidden=0.001, n_components=8)
    assert (found.grade, found.details[-1]) == ("undecided", "Try a larger --hidden.")


def test_disjoint_pairs_do_not_pass():
    found = check(Graph.from_arrays(sparse.kron(sparse.eye_array(2000), np.eye(2, k=1))), n_components=16)
    assert (found.grade, found.n_hidden, found.n_scored) == ("undecided", 200, 0)
    assert [use.rating for use in found.uses] == ["unknown"] * 2


def test_disjoint_pairs_do_not_lift_a_random_graph(planted):
    pairs = sparse.kron(sparse.eye_array(1000), np.eye(2, k=1))
    found = check(
        Graph.from_arrays(sparse.block_diag([planted(within=0.25).adjacency, pairs])), n_components=16
    )
    assert found.grade == "chance"


@pytest.mark.filterwarnings("ignore:The vectors have collapsed")
@pytest.mark.parametrize("bipartite", [False, True])
@pytest.mark.parametrize(("seed", "density"), list(enumerate([0.015, 0.05, 0.3, 0.6, 0.9])))
def test_random_graphs_of_any_density_do_not_pass(seed, density, bipartite):
    rng, sides = np.random.default_rng(seed), np.array(["user", "item"] * 75, object)
    edges = np.triu(rng.random((150, 150)) < density) * (sides[:, None] != sides if bipartite else 1)
    graph = replace(Graph.from_arrays(edges), sides=sides if bipartite else None)
    found = check(replace(graph, labels=rng.integers(3, size=150)), n_components=16, random_state=seed)
    assert found.grade in ("chance", "undecided")
    assert {use.rating for use in found.uses} <= {"poor", "unknown"}


def test_degree_alone_is_a_guess_on_actor(named_data):
    held = hide_edges(load_dataset("actor"), 0.1, 0)
    products = np.diff(held.graph.adjacency.indptr)[held.pairs].prod(1)
    assert Ranking.of(products, len(held.edges)).score.auc == pytest.approx(0.5, abs=0.01)


def test_two_sides_are_judged_within_a_side():
    """Each side has columns of its own, so every cosine across the sides is 0."""
    rng, kinds = np.random.default_rng(0), np.arange(400) % 20
    is_linked = (kinds[:, None] + 10 == kinds) & (rng.random((400, 400)) < 0.4)
    features = np.eye(20)[kinds] * rng.uniform(1, 2, (400, 1))
    graph = replace(
        Graph.from_arrays(is_linked, features), sides=np.where(kinds < 10, "a", "b").astype(object)
    )
    found = check(graph, "raw")
    assert found.scores["vectors"].auc > 0.9
    assert "within a side" in found.uses[0].reason


@pytest.mark.parametrize(
    ("labels", "rating", "command"),
    [
        (np.arange(400) % 4, "good", "`canonode labels"),
        (np.arange(400) % 2, "good", "`canonode labels"),
        (np.arange(400) % 4 + np.linspace(0, 0.1, 400), "good", "`canonode evaluate"),
        (np.random.default_rng(0).integers(4, size=400), "poor", "Add node columns"),
        (np.zeros(400), "unknown", "Label more"),
    ],
)
def test_the_label_is_judged_apart(planted, labels, rating, command):
    classes, codes = np.unique(labels, return_inverse=True)
    found = check(replace(planted(within=0.95), labels=codes, classes=classes), n_components=16)
    assert [use.name for use in found.uses] == ["similar nodes", "suggesting links", "predicting the label"]
    assert (found.uses[2].rating, command in found.uses[2].next_step) == (rating, True)


def test_a_label_that_the_features_predict_better_is_not_called_good(planted):
    graph = planted(within=0.25, signal=0.9)
    use = check(graph, "cca-ssg", epochs=0, n_components=16).uses[2]
    assert use.rating != "good"
    assert "from the features alone, which is better" in use.reason


def test_a_label_is_judged_only_if_there_is_one_and_only_once(planted, monkeypatch):
    graph, given = planted(60), Use("predicting the label", "good", "", "")
    monkeypatch.delattr(label_trial, "probe")
    assert len(check(replace(graph, labels=None), n_components=8).uses) == 2
    assert verdict.check_quietly(graph, GraphCCA(n_components=8), given).uses[2:] == (given,)


def recall_of(mean):
    return Recall((np.random.default_rng(round(1000 * mean)).permutation(1000) < 1000 * mean) * 1.0, 1000)


def findings(count, ours=2, theirs=1, recall=0.3, shared=0.1, suggested=0.3, popular=0.01):
    noise = np.tile(np.random.default_rng(0).normal(size=count), 2).reshape(2, -1)
    own, features, neighbours = (
        Finding(
            Ranking.of(np.roll(noise, step, 1).ravel() + np.repeat([shift, 0], count), count), recall_of(mean)
        )
        for step, (shift, mean) in enumerate([(ours, recall), (theirs, 0.1), (0, shared)])
    )
    baselines = {"features": features, "common neighbours": neighbours}
    return Findings(own, own, baselines, recall_of(suggested), recall_of(popular))


@pytest.mark.parametrize(
    ("figures", "word", "phrase", "rating"),
    [
        ({}, "good", "better than every simple baseline.", "good"),
        ({"shared": 0.31}, "good", "better than every simple baseline.", "good"),
        ({"shared": 0.5}, "good", "fewer in a node's top ten than counting common", "usable"),
        ({"ours": 0.5, "theirs": 0}, "weak", "weakly", "usable"),
        ({"ours": 2.01, "theirs": 2}, "no better", "no better than the node features", "good"),
        ({"ours": 1, "theirs": 2}, "no better", "worse than the node features", "usable"),
        ({"ours": 0, "theirs": 2}, "chance", "guessing", "poor"),
    ],
)
def test_only_a_lead_or_a_loss_beyond_sampling_error_counts(planted, figures, word, phrase, rating):
    held = hide_edges(planted(), 0.2, 0)
    found = findings(len(held.edges), **figures)
    graded = grade(held, found, Collapse(8, 8, False))
    assert (graded.grade, phrase in graded.headline) == (word, True)
    similar = link_uses(word, held, found)[0]
    assert similar.rating == rating
    assert ("worse than" in similar.reason) == (word != "weak" and rating != "good")


@pytest.mark.parametrize(
    ("figures", "rating", "is_loss"),
    [
        ({}, "good", False),
        ({"shared": 0.5}, "usable", True),
        ({"suggested": 0.06, "shared": 0.05}, "usable", False),
        ({"popular": 0.29}, "poor", False),
        ({"popular": 0.5}, "poor", True),
    ],
)
def test_suggestions_must_beat_popularity(planted, figures, rating, is_loss):
    use = link_uses("good", hide_edges(planted(), 0.2, 0), findings(300, **figures))[1]
    assert (use.rating, "which is better" in use.reason) == (rating, is_loss)
    assert "`canonode recommend" in use.next_step


def test_a_fair_score_on_few_pairs_is_not_called_guessing(planted):
    found = findings(20, ours=0.7)
    assert 0.65 < found.own.ranking.score.auc < 0.75
    held = hide_edges(planted(), 0.2, 0)
    assert grade(held, found, Collapse(8, 8, False)).grade == "undecided"
    assert link_uses("undecided", held, found)[0].rating == "unknown"


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"hidden": 1}, "hidden is 1"), ({"method": 3}, "method is a int"), ({"epoch": 3}, "no parameter")],
)
def test_bad_parameters_are_refused(planted, settings, message):
    with pytest.raises(InputError, match=message):
        check(planted(20), **settings)

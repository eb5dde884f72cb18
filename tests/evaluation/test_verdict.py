import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

from canonode import CanonodeWarning, Graph, GraphCCA, InputError, embed
from canonode.evaluation import check, load_dataset, verdict
from canonode.evaluation.collapse import Collapse, measure_collapse
from canonode.evaluation.grading import grade
from canonode.links.hiding import hide_edges
from canonode.links.pair_scores import Ranking


def test_the_default_beats_every_baseline_on_cora(named_data):
    found = check(load_dataset("cora"))
    assert found.grade == "good"
    assert found.scores["vectors"].auc > 0.94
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


@pytest.mark.parametrize(
    ("ours", "theirs", "word", "phrase"),
    [
        (2, 1, "good", "better than every"),
        (0.5, 0, "weak", "weakly"),
        (2.01, 2, "no better", "no better than the node features"),
        (1, 2, "no better", "worse than the node features"),
        (0, 2, "chance", "guessing"),
    ],
)
def test_only_a_lead_beyond_sampling_error_counts(planted, ours, theirs, word, phrase):
    held = hide_edges(planted(), 0.2, 0)
    count = len(held.edges)
    noise = np.tile(np.random.default_rng(0).normal(size=count), 2)
    shifts = {"vectors": ours, "features": theirs, "common neighbours": 0}
    rankings = {
        name: Ranking.of(np.roll(noise.reshape(2, -1), step, 1).ravel() + np.repeat([shift, 0], count), count)
        for step, (name, shift) in enumerate(shifts.items())
    }
    graded = grade(held, rankings, Collapse(8, 8, False))
    assert (graded.grade, phrase in graded.headline) == (word, True)


def test_a_fair_score_on_few_pairs_is_not_called_guessing(planted):
    ranking = Ranking.of(np.r_[np.arange(20) + 3.5, np.arange(20)], 20)
    assert 0.65 < ranking.score.auc < 0.5 + 2 * ranking.standard_error()
    rankings = {"vectors": ranking, "common neighbours": Ranking.of(np.zeros(40), 20)}
    assert grade(hide_edges(planted(40), 0.2, 0), rankings, Collapse(8, 8, False)).grade == "undecided"


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"hidden": 1}, "hidden is 1"), ({"method": 3}, "method is a int"), ({"epoch": 3}, "no parameter")],
)
def test_bad_parameters_are_refused(planted, settings, message):
    with pytest.raises(InputError, match=message):
        check(planted(20), **settings)

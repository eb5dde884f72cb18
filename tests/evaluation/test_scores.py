import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from canonode import Graph, InputError, to_frame, write_vectors
from canonode.evaluation import evaluate, standard_probe, targets


def blobs(classes, noise=0.05):
    return np.eye(8)[classes] + np.random.default_rng(0).normal(0, noise, (len(classes), 8))


def test_accuracy_is_that_of_the_standard_probe():
    classes = np.arange(3000) % 5 - 1
    vectors = blobs(classes, 0.7) + 3
    graph = replace(Graph.from_arrays(sparse.csr_array((3000, 3000))), labels=classes)
    expected = [standard_probe(vectors, graph, seed=seed).test for seed in (4, 5)]
    found = evaluate(vectors, graph, n_splits=2, random_state=4)
    assert found.metrics["accuracy"] == pytest.approx((np.mean(expected), np.std(expected)))
    assert (found.n_labelled, found.n_train, found.n_validation, found.n_test) == (2400, 240, 240, 1920)


def test_ties_in_validation_go_the_same_way_in_both():
    labels = np.arange(1000) % 10 // 9
    vectors = np.random.default_rng(0).normal(size=(1000, 30)) + 0.25 * labels[:, None]
    graph = replace(Graph.from_arrays(sparse.eye_array(1000, k=1)), labels=labels)
    for seed in range(6):
        found = evaluate(vectors, labels, n_splits=1, random_state=seed).metrics["accuracy"].mean
        assert found == pytest.approx(standard_probe(vectors, graph, seed=seed).test)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("n_distinct", "noise"), [(1, 0), (3, 0), (3, 1e-6), (100, 0)])
def test_repeated_vectors_and_tiny_classes_raise_no_warning(n_distinct, noise):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(100, 8))[np.arange(100) % n_distinct] + noise * rng.normal(size=(100, 8))
    assert evaluate(vectors, np.arange(100) % 50, n_splits=1).n_classes == 50


def test_perfect_vectors_score_one_and_noise_scores_the_baseline():
    classes = (np.arange(400) % 4 == 0).astype(int)
    perfect = evaluate(blobs(classes), classes, n_splits=2)
    assert perfect.metrics == dict.fromkeys(["accuracy", "macro_f1", "roc_auc", "nmi", "ari"], (1, 0))
    assert perfect.baselines["accuracy"].mean == pytest.approx(0.75, abs=0.03)
    noise = evaluate(blobs(classes * 0), classes, n_splits=2)
    for name, baseline in noise.baselines.items():
        assert noise.metrics[name].mean == pytest.approx(baseline.mean, abs=0.08)
    assert json.loads(json.dumps(noise.to_dict()))["baselines"]["roc_auc"] == {"mean": 0.5, "std": 0}


@pytest.mark.parametrize("unit", [1, 1e-20, 1e30])
def test_regression_reaches_the_known_limit_in_any_unit(unit):
    rng = np.random.default_rng(0)
    vectors = rng.normal(size=(3000, 3))
    found = evaluate(vectors * unit, 100 + 2 * vectors[:, 0] + rng.normal(size=3000))
    assert found.task == "regression"
    assert found.metrics["r2"].mean == pytest.approx(0.8, abs=0.02)
    assert found.metrics["mae"].mean == pytest.approx(np.sqrt(2 / np.pi), abs=0.03)
    assert found.baselines["r2"].mean == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize(
    ("labels", "task"),
    [
        (np.arange(120) % 4, "classification"),
        (np.arange(120) % 30, "classification"),
        (np.arange(120) % 30 + 18, "regression"),
        (np.arange(120) % 4 / 2, "regression"),
        (np.array([30, 10, 45, 70, 15, 20]), "regression"),
    ],
)
def test_the_task_is_guessed_and_told(labels, task):
    found = evaluate(blobs(labels.astype(int) % 8), labels, n_splits=1)
    assert (found.task, found.notes[0].startswith(f"Chose {task}")) == (task, True)


def test_the_task_can_be_forced():
    classes = np.arange(60) % 3
    assert list(evaluate(blobs(classes), classes, task="regression", n_splits=1).metrics) == ["r2", "mae"]
    assert evaluate(blobs(classes), classes, task="clustering").metrics == {"nmi": (1, 0), "ari": (1, 0)}


@pytest.mark.parametrize("n_common", [2, 300])
def test_a_class_of_two_is_always_trained_and_tested(n_common):
    labels = ["common"] * n_common + ["rare", "rare", "lone", None]
    found = evaluate(blobs([0] * n_common + [1, 1, 2, 3]), labels, n_splits=3)
    assert (found.metrics["roc_auc"], found.n_scored) == ((1, 0), n_common + 2)
    assert any("'lone'" in note for note in found.notes)


def test_many_nodes_and_classes_are_sampled_and_it_says_so(monkeypatch):
    monkeypatch.setattr(targets, "MOST_NODES", 300)
    monkeypatch.setattr(targets, "MOST_CLASSES", 2)
    classes = np.repeat([0, 1, 2], [100, 450, 450])
    found = evaluate(blobs(classes), classes, n_splits=1)
    assert (found.metrics["accuracy"].mean, found.n_classes) == (1, 2)
    assert 250 < found.n_scored < 300
    assert "300 of the 1,000" in found.notes[1]


def test_every_input_with_ids_is_joined_on_them(tmp_path):
    classes, ids = np.arange(40) % 3, [f"n{row}" for row in range(40)]
    vectors, graph = blobs(classes, 0.5), Graph.from_arrays(np.zeros((40, 40)), ids=ids)
    write_vectors(tmp_path / "vectors.csv", graph, vectors)
    series = pd.Series(classes, ids).sample(frac=1, random_state=0)
    expected = evaluate(vectors, classes, n_splits=1).metrics
    for given, labels, column in (
        (tmp_path / "vectors.csv", pd.DataFrame({"age": 3, "topic": series, "size": 1}), "topic"),
        (to_frame(graph, vectors), series, None),
        (to_frame(graph, vectors), series.to_dict(), None),
        (sparse.csr_array(vectors), classes.tolist(), None),
    ):
        assert evaluate(given, labels, label=column, n_splits=1).metrics == expected


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([1] * 40, "only the value 1"),
        ([None] * 40, "no value"),
        ([0, 1], "40 vectors, but 2 labels"),
        ([f"name {row}" for row in range(40)], "40 different values"),
        ([*map(str, range(39)), "unknown"], "'unknown'.*finite numbers"),
        ("nodes.csv", "have no ids"),
    ],
)
def test_unusable_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        evaluate(np.eye(40), labels)


def test_a_few_far_out_vectors_do_not_decide_a_regression():
    vectors = np.random.default_rng(0).normal(size=(1000, 4))
    amounts = vectors[:, 0].copy()
    # These rows are test nodes of the one split.
    vectors[np.random.default_rng(0).permutation(1000)[-2:]] *= 300
    assert evaluate(vectors, amounts, n_splits=1).metrics["r2"].mean > 0.9


def test_a_frames_own_row_numbers_are_not_ids():
    classes = np.arange(300) % 3
    graph = Graph.from_arrays(sparse.csr_array((300, 300)), ids=np.arange(1, 301))
    graph = replace(graph, labels=classes, classes=np.arange(3))
    found = evaluate(pd.DataFrame(blobs(classes)), graph, n_splits=1)
    assert (found.n_labelled, found.metrics["accuracy"].mean) == (300, 1)

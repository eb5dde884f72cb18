from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.linear_model import Ridge
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import canonode as cn
from canonode.answers import classifier
from canonode.answers.nearest import unit_rows
from canonode.vectors.vector_files import Vectors


def noisy_groups(signal, n_nodes=3000):
    rng = np.random.default_rng(0)
    groups = np.arange(n_nodes) % 4
    return Vectors(np.arange(n_nodes), rng.normal(size=(n_nodes, 20)) + signal * np.eye(20)[groups]), groups


def test_one_label_a_class_names_the_rest_and_is_less_sure_between_them(on_a_circle):
    vectors = Vectors(np.array(list("abcdef"), object), on_a_circle(0, 180, 10, 190, 80, 260))
    table = cn.predict_labels(vectors, {"a": "east", "b": "west"})
    assert table.drop(["confidence"]).to_pydict() == {"id": list("cdef"), "label": ["east", "west"] * 2}
    sure, _, unsure, _ = table["confidence"].to_pylist()
    assert 0.5 < unsure < 0.7 < sure < 1


@pytest.mark.parametrize(("signal", "least"), [(0, 0.2), (1.5, 0.6), (4, 0.97)])
def test_the_confidence_follows_the_accuracy(signal, least):
    vectors, groups = noisy_groups(signal)
    table = cn.predict_labels(vectors, pa.table({"id": np.arange(400), "group": groups[:400]}), "group")
    is_right, confidence = np.equal(table["label"], groups[400:]), table["confidence"].to_numpy()
    assert table["id"].to_pylist() == list(range(400, 3000))
    assert is_right.mean() > least
    for half in np.split(np.argsort(confidence), 2):
        assert confidence[half].mean() == pytest.approx(is_right[half].mean(), abs=0.1)


def test_scores_of_left_out_labels_are_those_of_a_fit_without_them():
    vectors, groups = noisy_groups(1, 12)
    features = unit_rows(vectors.vectors)
    rows, targets = features.astype(float), np.eye(4)[groups]
    expected = cross_val_predict(Ridge(classifier._USUAL_PENALTY), rows, targets, cv=LeaveOneOut())
    fit = classifier._fit(features.__getitem__, groups, np.arange(12), 20)
    np.testing.assert_allclose(fit.left_out_scores, expected)


def test_a_graph_brings_its_own_labels(planted):
    graph = planted(40)
    partly = replace(
        graph, labels=np.where(graph.ids < 8, graph.labels, -1), classes=np.array(list("wxyz"), object)
    )
    assert cn.predict_labels(np.eye(4)[graph.labels], graph=partly)["label"].to_pylist() == list("wxyz") * 8
    with pytest.warns(cn.CanonodeWarning, match="Every node has a label"):
        assert len(cn.predict_labels(np.eye(4)[graph.labels], graph=graph)) == 0


def test_only_the_labelled_side_is_predicted_unless_another_is_asked_for(purchases):
    matrix, graph = purchases
    known = pa.table({"item": [1, 2], "kind": ["drink", "food"]})
    for side, expected in [(None, [3]), ("user", [1, 2])]:
        table = cn.predict_labels(matrix, known, "kind", graph=graph, side=side)
        assert table["id"].to_pylist() == expected
    assert table["label"].to_pylist() == ["drink", "food"]


def test_a_zero_vector_gets_no_label():
    vectors, groups = noisy_groups(4, 12)
    vectors.vectors[11] = 0
    with pytest.warns(cn.CanonodeWarning, match="1 node whose vector is zero"):
        assert cn.predict_labels(vectors, dict(enumerate(groups[:8])))["id"].to_pylist() == [8, 9, 10]


def test_labels_of_unknown_ids_are_told():
    with pytest.warns(cn.CanonodeWarning, match="999"):
        cn.predict_labels(noisy_groups(1, 12)[0], {0: "a", 1: "b", 999: "c"})


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (None, "No labels"),
        ({0: "a", 1: "a"}, "only the label 'a'"),
        ({n: n / 7 for n in range(30)}, "30 different"),
    ],
)
def test_labels_that_are_not_classes_are_refused(labels, message):
    with pytest.raises(cn.InputError, match=message):
        cn.predict_labels(noisy_groups(1, 40)[0], labels)


def test_two_labels_for_one_node_are_not_taken_for_edges():
    labels = pa.table({"id": [0, 1, 1], "group": ["a", "b", "c"]})
    with pytest.raises(cn.InputError, match=r"id 1 is repeated.*one row for each node") as refusal:
        cn.predict_labels(noisy_groups(1, 12)[0], labels)
    assert "database" not in str(refusal.value)

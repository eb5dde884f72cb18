from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import cosine_similarity

import canonode as cn
from canonode.evaluation.scores import evaluate
from canonode.evaluation.uses import Use
from canonode.evaluation.verdict import check
from canonode.methods.registry import METHODS
from canonode.report import map_places as layout
from canonode.report import subject
from canonode.report.map_data import _colouring, _nearest
from canonode.report.opinion import Opinion
from canonode.report.page import write_report
from canonode.vectors.vector_files import Vectors


@pytest.fixture(autouse=True)
def _few_landmarks(monkeypatch):
    """t-SNE would take most of the time, and has tests of its own."""
    monkeypatch.setattr(layout, "_LANDMARKS", 11)


@pytest.fixture
def report(tmp_path, read_page):
    def report(graph, model=None):
        write_report(
            tmp_path / "report.html", model or cn.GraphCCA(n_components=8, random_state=0).fit(graph), graph
        )
        return read_page(tmp_path / "report.html")

    return report


def test_the_page_shows_the_librarys_own_figures_in_order(planted, report):
    graph = planted(200)
    model = cn.GraphCCA(n_components=16, random_state=0)
    vectors = model.fit_transform(graph)
    text, data = report(graph, model)

    verdict, scores = check(graph, model), evaluate(model.transform(graph), graph.labels, n_splits=3)
    parts = [
        verdict.headline,
        *(f"{use.name.capitalize()} {use.rating} {use.reason} Next:" for use in verdict.uses[:2]),
        f"gets the label of {scores.metrics['accuracy'].mean:.1%}",
        "The map",
        f"What was read Graph 200 nodes and {graph.n_edges:,} edges",
        f"The best scores {model.correlations_.max():.2f}",
        "The spectrum",
        f"These vectors {verdict.scores['vectors'].auc:.1%}",
        f"Features alone {verdict.scores['features'].auc:.1%}",
        f"top ten These vectors {verdict.recalls['vectors']:.1%}",
        f"Popularity {verdict.recalls['popularity']:.1%}",
        f"Common neighbours {verdict.scores['common neighbours'].average_precision:.1%}",
        f"right answers These vectors {scores.metrics['accuracy'].mean:.1%}",
        f"Commonest label {scores.baselines['accuracy'].mean:.1%}",
    ]
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert "sample" not in text

    cosines = cosine_similarity(vectors) - 3 * np.eye(200)
    found = np.take_along_axis(cosines, data["nearest"].astype(int), 1)
    np.testing.assert_allclose(found, -np.sort(-cosines)[:, :10], atol=1e-4)
    np.testing.assert_allclose(data["hundredths"], 100 * found, atol=0.51)
    for title, truth in (("Label", graph.labels), ("Links", np.diff(graph.adjacency.indptr))):
        colouring = data["colourings"][title]
        assert [int(colouring["values"][code]) for code in colouring["codes"]] == truth.tolist()


@pytest.mark.parametrize(
    ("ratings", "summary"),
    [
        ("good good good", "The vectors are good for a, b and c."),
        ("poor good good", "The vectors are good for b and c, and poor for a."),
        ("poor usable good", "The vectors are good for c, usable for b, and poor for a."),
        ("usable unknown unknown", "The vectors are usable for a."),
        ("unknown unknown unknown", ""),
    ],
)
def test_the_opening_sentence_gives_every_known_rating(ratings, summary):
    uses = [Use(name, rating, "", "") for name, rating in zip("abc", ratings.split(), strict=True)]
    assert Opinion("", (), "", uses, links=["a panel"]).summary == summary


@pytest.mark.parametrize("method", sorted(set(METHODS) - {"auto"}))
def test_a_saved_model_of_any_method_has_a_report(planted, report, tmp_path, method):
    graph = replace(planted(48), labels=None)
    known = METHODS[method]().get_params()
    settings = {name: value for name, value in {"n_components": 4, "epochs": 2}.items() if name in known}
    fitted = cn.make_model(method, random_state=0, **settings).fit(graph)
    fitted.save(tmp_path / "model")
    text, data = report(graph, cn.load(tmp_path / "model"))
    assert f"{method} with " in text
    assert "second fit without some edges failed" not in text
    assert ("Agreement across edges" in text) == (method == "graph-cca")
    if hasattr(fitted, "loss_curve_"):
        assert f"from {fitted.loss_curve_[0]:,.4g} to {fitted.loss_curve_[1]:,.4g}" in text
    assert "Label" not in text + str(list(data["colourings"]))


def test_numbers_get_a_ramp_and_a_regression_even_without_features(planted, report):
    graph = planted(120, features=False)
    amounts = np.array([f"{10 * (node % 4) + node / 200}" for node in range(120)], object)
    text, data = report(replace(graph, labels=np.r_[-1, 1:120], classes=amounts))
    label = data["colourings"]["Label"]
    assert label["ordered"]
    assert label["codes"][0] == -1
    assert list(map(float, label["values"])) == pytest.approx(sorted(map(float, amounts[1:])))
    assert "R²" in text
    assert "from the edges alone" in text
    assert "Features alone" not in text


@pytest.mark.parametrize(("first", "text"), [(1994, "1994"), (250_000, "250,000"), (1234567.25, "1,234,567")])
def test_amounts_get_commas_and_years_do_not(first, text):
    assert _colouring("Label", pa.array([first, first + 20]), ordered=True)["values"][0] == text


def test_a_vector_of_zeros_neither_has_nor_is_a_neighbour():
    vectors = np.array([[1, 0], [0, 0], [-1, 1]], np.float32)
    assert _nearest(Vectors(np.arange(3), vectors, None)).rows.tolist() == [[2, -1], [-1, -1], [0, -1]]


def test_labels_that_cannot_be_scored_still_colour_the_map(planted, report):
    names = np.array([f"class {node}" for node in range(60)], object)
    text, data = report(replace(planted(60), labels=np.arange(60), classes=names))
    assert "The label could not be scored" in text
    assert sorted(data["colourings"]["Label"]["values"]) == sorted(names)


def test_two_kinds_of_node_may_share_ids(report):
    rng = np.random.default_rng(0)
    edges = {"user": rng.integers(30, size=300), "item": rng.integers(30, size=300)}
    text, data = report(cn.read_graph(edges, source="user", target="item", bipartite=True))
    side = data["colourings"]["Side"]
    assert {(side["values"][code], node) for code, node in zip(side["codes"], data["ids"], strict=True)} == {
        (name, str(node)) for name in edges for node in edges[name]
    }
    assert "Two kinds of node" in text


@pytest.mark.filterwarnings("ignore::canonode.CanonodeWarning")
@pytest.mark.parametrize("adjacency", [np.ones((2, 2)), np.eye(5, k=1), np.zeros((3, 3))])
def test_a_tiny_graph_says_why_there_is_no_verdict(report, adjacency):
    text, data = report(cn.Graph.from_arrays(adjacency, np.eye(len(adjacency))))
    assert "graph-cca The graph is too small to judge" in text
    assert "Similar nodes unknown" in text
    assert "AUC" not in text
    assert np.all(np.count_nonzero(data["nearest"] < len(adjacency), axis=1) == len(adjacency) - 1)


def test_collapsed_vectors_are_called_so(planted, report):
    graph = replace(planted(60), features=np.outer(np.arange(60), np.ones(5)).astype(np.float32), labels=None)
    with pytest.warns(cn.CanonodeWarning):
        model = cn.make_model("raw").fit(graph)
    assert "method raw The vectors have collapsed" in report(graph, model)[0]


@pytest.mark.filterwarnings("ignore::canonode.CanonodeWarning")
def test_a_model_that_is_lost_on_this_graph_does_not_get_the_grade_of_a_new_fit(planted, report):
    graph = replace(planted(60, features=False), labels=None)
    model = cn.GraphCCA(n_components=8, random_state=0).fit(graph)
    text, _ = report(replace(graph, ids=graph.ids + 1000), model)
    assert "vectors of this graph have collapsed" in text
    assert "AUC" not in text


def test_the_verdict_is_not_helped_by_a_column_that_the_model_never_read(planted, report):
    columns = pa.table(list(np.random.default_rng(0).normal(size=(3, 400))), names=list("abc"))
    graph = replace(planted(400, features=False), columns=columns, labels=None)
    model = cn.GraphCCA(n_components=8, random_state=0).fit(graph)
    text, _ = report(replace(graph, columns=columns.append_column("topic", [list("wxyz") * 100])), model)
    scores = check(graph, model).scores
    assert f"These vectors {scores['vectors'].auc:.1%} Features alone {scores['features'].auc:.1%}" in text
    assert "does not read 'topic'" in text


def test_a_large_graph_is_sampled_and_says_so(planted, report, monkeypatch):
    monkeypatch.setattr(subject, "MOST_SHOWN", 100)
    monkeypatch.setattr(subject, "MOST_JUDGED_NODES", 200)
    graph = planted()
    text, data = report(graph)
    assert "a sample of 100 of the 400 nodes" in text
    assert "part of it: 200 of the 400 nodes" in text
    label = data["colourings"]["Label"]
    assert [int(label["values"][code]) for code in label["codes"]] == [int(node) % 4 for node in data["ids"]]
    assert np.mean(label["codes"][data["nearest"][:, 0]] == label["codes"]) > 0.6


def test_bad_arguments_are_refused_before_the_work(planted, tmp_path):
    graph = planted(40)
    with pytest.raises(cn.InputError, match="does not exist"):
        write_report(tmp_path / "missing" / "report.html", cn.GraphCCA(), graph)
    with pytest.raises(cn.InputError, match="fitted estimator"):
        write_report(tmp_path / "report.html", np.eye(40), graph)
    with pytest.raises(NotFittedError):
        write_report(tmp_path / "report.html", cn.GraphCCA(), graph)
    assert not list(tmp_path.iterdir())

from dataclasses import replace
from xml.etree import ElementTree

import pyarrow as pa

from canonode.evaluation import check, evaluate

MARKUP = "<img src=x>&\x1b[2J"


def text_of(thing):
    root = ElementTree.fromstring(thing._repr_html_())
    assert {element.tag for element in root.iter()} <= {"div", "p", "table", "tr", "th", "td"}
    return " ".join(root.itertext())


def test_a_graph_shows_its_parts_and_users_text_stays_text(planted):
    graph = replace(planted(40), columns=pa.table({MARKUP: range(40)}), notes=(MARKUP,))
    assert text_of(graph).count(r"<img src=x>&\x1b[2J") == 2
    assert all(part in text_of(graph) for part in ("40 nodes", "integers", "100 columns"))
    assert str(graph) == repr(graph) == f"Graph(40 nodes, {graph.n_edges} edges)"


def test_a_verdict_and_an_evaluation_show_their_scores(planted):
    graph = planted(200)
    verdict = replace(check(graph, n_components=4), details=(MARKUP,))
    scores = replace(evaluate(graph.features.toarray(), graph, n_splits=2), notes=(MARKUP,))
    for result, score in (verdict, verdict.scores["vectors"].auc), (scores, scores.metrics["accuracy"].mean):
        for text in str(result), text_of(result):
            assert f"{score:.3f}" in text
            assert r"<img src=x>&\x1b[2J" in text
            assert "None" not in text
    assert verdict.headline in repr(verdict)
    assert f"accuracy {scores.metrics['accuracy'].mean:.3f}" in repr(scores)
    assert "average precision" not in str(replace(verdict, n_scored=3))

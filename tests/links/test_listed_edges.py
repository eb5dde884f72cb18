"""Suggestions on edges with a direction, a sign or a time."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open

import canonode as cn
from canonode.cli import main
from canonode.graph.record import listed_edges
from canonode.links.choices import Choices
from canonode.links.holding_out import history_of
from canonode.links.quality import baseline_lists


def read(rows, **options):
    names = ["source", "target", "weight", "time"][: len(rows[0])]
    time = "time" if "time" in names else None
    return cn.read_graph(pd.DataFrame(rows, columns=names), time=time, **options)


def offered(table):
    return set(zip(table["id"].to_pylist(), table["suggestion"].to_pylist(), strict=True))


def arcs(graph):
    edges = listed_edges(graph)
    return sorted(zip(graph.ids[edges.sources].tolist(), graph.ids[edges.targets].tolist(), strict=True))


def format_of(path):
    with safe_open(path, framework="np") as file:
        return json.loads(file.metadata()["canonode"])["format_version"]


@pytest.mark.parametrize(
    ("directed", "expected"),
    [
        (True, {(0, 2), (1, 0), (1, 3), (2, 0), (2, 1), (3, 0), (3, 1), (3, 2)}),
        (False, {(0, 2), (2, 0), (1, 3), (3, 1)}),
    ],
)
def test_everything_but_links_and_dislikes_is_offered_on_every_path(tmp_path, directed, expected):
    graph = read([(0, 1, 1), (1, 2, 1), (2, 3, 1), (0, 3, -1)], directed=directed, signed=True)
    cn.Recommender(random_state=0).fit(graph).save(tmp_path / "model")
    assert offered(cn.load(tmp_path / "model").recommend(4)) == expected
    assert format_of(tmp_path / "model") == 2
    assert offered(cn.suggest_links(np.ones((4, 2)), graph, 4)) == expected
    for lists in baseline_lists(Choices.of(graph), np.arange(4), 4).values():
        assert {(row, other) for row in range(4) for other in lists[row] if other >= 0} == expected


def test_a_plain_graph_still_saves_in_the_first_format(tmp_path):
    cn.Recommender(random_state=0).fit(read([(0, 1), (1, 2)])).save(tmp_path / "model")
    assert format_of(tmp_path / "model") == 1


def test_a_disliked_bestseller_is_never_offered():
    rng = np.random.default_rng(0)
    rows = [(user, item, 1) for user in range(80) for item in 1 + rng.permutation(30)[:4]]
    graph = read(
        rows + [(user, 0, 1 if user >= 20 else -1) for user in range(79)], signed=True, bipartite=True
    )
    vectors = rng.normal(size=(graph.n_nodes, 4))
    for table in (
        cn.Recommender(random_state=0).fit(graph).recommend(40, side="source"),
        cn.suggest_links(vectors, graph, 40, side="source"),
    ):
        assert {user for user, item in offered(table) if item == 0} == {79}


def test_a_link_is_evidence_for_the_link_back(tmp_path):
    rng = np.random.default_rng(0)
    pairs = np.argwhere(np.triu(rng.random((200, 200)) < 0.03, 1))
    pairs = rng.permuted(rng.permutation(pairs), axis=1)
    graph = read([*pairs, *pairs[60:, ::-1]], directed=True)
    recommender = cn.Recommender(random_state=0).fit(graph)
    # The second half are links that the graph has, in that direction.
    quality = recommender.evaluate(pd.DataFrame([*pairs[:60, ::-1], *pairs[:60]]), k=3)
    assert (quality.n_links, quality.notes) == (60, ("Left out 60 test links that the graph has already.",))
    assert quality.scores["recommender"].recall > 0.9
    back = recommender.score_pairs(pairs[:60, 1], pairs[:60, 0])
    assert np.median(back) > 10 * np.median(recommender.score_pairs(pairs[:60, 0], pairs[:60, 1]))
    recommender.save(tmp_path / "model")
    assert cn.load(tmp_path / "model").recommend(3) == recommender.recommend(3)


def test_arcs_are_held_out_one_by_one_and_dislikes_never():
    likes = [(one, other, 1) for one in range(6) for other in range(6) if one != other]
    train, test = cn.hold_out(read([*likes, (0, 6, -1)], directed=True, signed=True), 0.5)
    assert len(arcs(test)) == 15
    assert sorted(arcs(train) + arcs(test)) == sorted([*(like[:2] for like in likes), (0, 6)])
    assert (0, 6) in arcs(train)
    assert any(pair[::-1] in arcs(train) for pair in arcs(test))


TIMED = [
    *[(0, 1, 1, None), (1, 2, 1, 10), (0, 4, -1, 15), (2, 3, 1, 20)],
    *[(3, 4, 1, 30), (1, 3, -1, 35), (2, 1, 1, 40), (0, 2, 1, 50)],
]


@pytest.mark.parametrize(
    ("directed", "share", "latest"), [(True, 0.5, [(0, 2), (2, 1), (3, 4)]), (False, 0.4, [(0, 2), (3, 4)])]
)
def test_the_latest_links_are_held_out_and_nothing_later_is_kept(directed, share, latest):
    train, test = cn.hold_out(read(TIMED, directed=directed, signed=True), share)
    assert arcs(train) == [(0, 1), (0, 4), (1, 2), (2, 3)]
    assert arcs(test) == latest
    assert (train.n_edges, test.n_edges) == (3, len(latest))


def test_links_of_one_time_stay_together():
    test = cn.hold_out(read([(node, node + 1, 1, node // 3) for node in range(9)]), 0.2)[1]
    assert arcs(test) == [(6, 7), (7, 8), (8, 9)]


def test_the_ranker_hides_the_latest_links_of_each_source():
    rows = [(user, 10 + item, 1, 100 * user - item) for user in range(3) for item in range(10)]
    graph = read(rows, directed=True)
    assert sorted(graph.ids[history_of(graph, 0)[-3:]].tolist()) == [[0, 10], [1, 10], [2, 10]]


@pytest.mark.parametrize(("wait", "lowest", "highest"), [(0, 0, 0.2), (0.5, 0, 0.2), (300, 0.5, 1)])
def test_only_a_return_that_took_long_counts_in_the_grade(wait, lowest, highest):
    # Nothing but the link forth can foretell a link among random pairs.
    rng = np.random.default_rng(0)
    pairs = rng.permuted(rng.permutation(np.argwhere(np.triu(rng.random((200, 200)) < 0.03, 1))), axis=1)
    rows = [(*pair, 1, time) for time, pair in enumerate(pairs)]
    rows += [(other, one, 1, time + wait) for one, other, _, time in rows]
    quality = cn.Recommender(random_state=0).fit(read(rows, directed=True)).quality_
    assert lowest <= quality.scores["recommender"].recall <= highest


def test_a_test_file_is_read_with_the_direction_and_signs_of_the_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(TIMED, columns=["source", "target", "weight", "time"]).to_csv("edges.csv", index=False)
    (tmp_path / "test.csv").write_text("source,target,weight\n1,0,1\n4,2,1\n2,4,1\n3,0,-1\n0,4,1\n")
    fit = ["edges.csv", "--directed", "--signed", "--time", "time", "--save-model", "model"]
    for source in (fit, ["--model", "model"]):
        assert main(["recommend", *source, "--test", "test.csv", "--json"]) == 0
        test = json.loads(capsys.readouterr().out)["test"]
        assert test["n_links"] == 3
        assert test["notes"] == ["Left out 1 test link that the graph has already, as a link or a dislike."]

import json
from pathlib import Path

import numpy as np
import pytest
from pyarrow import parquet

import canonode as cn

RATINGS = ["ratings.csv", "--bipartite", "--source", "user", "--target", "film", "--weight", "stars"]


@pytest.fixture
def graph(tables):
    return cn.read_graph("edges.csv", "nodes.csv", label="group")


@pytest.fixture
def later():
    """Writes the ratings of 20 users, whose ids overlap the films', and gives a further pair for each."""
    rng = np.random.default_rng(0)
    seen = [(user, rng.permutation(15)[:6]) for user in range(20)]
    rows = [f"{1 + (user + film) % 5},{film},{user}" for user, films in seen for film in films[1:]]
    Path("ratings.csv").write_text("\n".join(["stars,film,user", *rows, ""]))
    return [(user, films[0]) for user, films in seen]


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(cn.Recommender, "fit", lambda *_: pytest.fail("The fit began."))


def fitted(graph, seed=0):
    return cn.Recommender(random_state=seed).fit(graph)


def test_it_writes_the_librarys_suggestions_and_says_how_good_they_are(run, tables, graph):
    outcome, expected = run("recommend", *tables, "-k", 3, "-o", "out.parquet"), fitted(graph)
    assert parquet.read_table("out.parquet").equals(expected.recommend(3))
    assert outcome.out == "Wrote 180 rows to out.parquet\n"
    for name, score in expected.quality_.scores.items():
        assert f"{name} {score.recall:.1%}" in outcome.err
    assert all(note in outcome.err for note in expected.notes_)


def test_a_saved_recommender_answers_alike_and_can_show_the_label(run, tables):
    question = ["--for", "n4", "-k", 2, "--show", "group"]
    first = run("recommend", *tables, *question, "--save-model", "m")
    again = run("recommend", "--model", "m", "--nodes", "nodes.csv", *question)
    header, row, _ = map(str.split, first.out.splitlines())
    assert header == ["id", "group", "rank", "suggestion", "suggestion_group", "score"]
    assert row[:3] == ["n4", "y", "1"]
    assert again.out == first.out
    assert "Recall@10" in again.err
    assert again.err in first.err


def test_a_hold_out_prints_only_the_figures(run, tables, graph):
    train, test = cn.hold_out(graph, 0.2, 3)
    recommender, arguments = fitted(train, 3), ["recommend", *tables, "--hold-out", 0.2, "--seed", 3, "-k", 5]
    quality = recommender.evaluate(test, 5)
    assert json.loads(run(*arguments, "--json").out) == {
        "format_version": 1,
        "test": quality.to_dict(),
        "hidden_edges": recommender.quality_.to_dict(),
        "notes": list(recommender.notes_),
    }
    assert [line.split() for line in run(*arguments).out.splitlines()[1:]] == [
        ["recall@5", "NDCG@5"],
        *([*name.split(), f"{s.recall:.2%}", f"{s.ndcg:.2%}"] for name, s in quality.scores.items()),
    ]


def test_after_a_hold_out_the_suggestions_and_the_model_know_the_whole_graph(run, tables, graph):
    arguments, expected = ["recommend", *tables, "--hold-out", 0.5, "--json"], fitted(graph).recommend()
    figures = json.loads(run(*arguments, "-o", "out.parquet").out)
    assert json.loads(run(*arguments, "--save-model", "m").out) == figures
    assert parquet.read_table("out.parquet").equals(expected)
    assert cn.load("m").recommend().equals(expected)


@pytest.mark.parametrize(
    ("header", "row", "more"),
    [
        ("stars,film,user", "4,{1},{0}", ""),
        ("stars,film,user", "4,{1},{0}", "0,99,0"),
        ("user,film", "{0},{1}", ""),
        ("film;user", "{1};{0}", ""),
    ],
)
def test_a_test_file_is_read_like_the_edges_but_may_lack_the_weights(run, later, header, row, more):
    Path("test.csv").write_text("\n".join([header, *(row.format(*pair) for pair in later), more]))
    asked = ["--test", "test.csv", "-k", 3, "--json"]
    figures = json.loads(run("recommend", *RATINGS, *asked, "--save-model", "m").out)
    lists = cn.load("m").recommend(3, side="user").to_pylist()
    hits = {(int(row["id"]), int(row["suggestion"])) for row in lists} & set(later)
    assert figures["test"]["n_links"] == 20
    assert figures["test"]["scores"]["recommender"]["recall"] == pytest.approx(len(hits) / 20)
    assert json.loads(run("recommend", "--model", "m", *RATINGS[2:], *asked).out) == figures


def test_options_for_the_node_table_do_not_reach_the_test_file(run, tables):
    Path("test.csv").write_text("n0,n2,7\nn0,stranger,7\n")
    more = ["--ignore", "size", "--role", "about=text", "--encoding", "utf-8", "--encoding", "cp1252"]
    outcome = run("recommend", *tables, *more, "--test", "test.csv", "--for", "n0", "-k", 1)
    assert outcome.out.splitlines()[1].split()[:2] == ["n0", "1"]
    assert "2 test links of 2 nodes" in outcome.out
    assert "'stranger'" in outcome.err


def test_a_store_lends_its_sides_to_the_test_and_is_never_replaced(run, refused, later):
    run("prepare", *RATINGS, "-o", "store")
    Path("test.csv").write_text("\n".join(["film,user", *(f"{film},{user}" for user, film in later)]))
    asked = ["--test", "test.csv", "--side", "film", "--json"]
    figures = json.loads(run("recommend", "store", *asked).out)
    assert figures["test"]["n_nodes"] == len({film for _, film in later})
    assert "same file" in refused("recommend", "store", "--save-model", "store/canonode-store.json")


def test_a_tiny_graph_says_that_nothing_was_measured(run):
    Path("tiny.csv").write_text("source,target\na,b\nb,c\n")
    outcome = run("recommend", "tiny.csv")
    assert [line.split()[:3] for line in outcome.out.splitlines()[1:]] == [["a", "1", "c"], ["c", "1", "a"]]
    assert "too small to hide edges" in outcome.err
    figures = json.loads(run("recommend", "tiny.csv", "--json").out)
    assert (figures["format_version"], figures["test"], figures["hidden_edges"]) == (1, None, None)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-k 0", "-k is 0"),
        ("--seed -1", "--seed is -1"),
        ("--hold-out 1", "--hold-out is 1"),
        ("--hold-out 0", "--hold-out is 0"),
        ("--hold-out 0.1 --test test.csv", "Give one of them"),
        ("--test absent.csv", "absent.csv"),
        ("--test edges.csv", "No test link is left"),
        ("--for N4", "The closest: 'n4'"),
        ("--for n4 --json", "Pass -o FILE"),
        ("--side user", "no sides"),
        ("--show colour", "no column 'colour'"),
        ("-o out.txt", ".parquet"),
        ("-o nodes.csv", "same file as the input"),
        ("--test test.csv -o test.csv", "same file as the input"),
        ("--save-model edges.csv", "same file as the input"),
        ("-o out.csv --save-model ./out.csv", "its own file"),
        ("--save-model absent/m", "does not exist"),
        ("--model m", "either EDGES"),
    ],
)
def test_a_mistake_is_refused_before_the_fit(refused, tables, snapshot, no_fit, arguments, message):
    Path("test.csv").write_text("source,target\nn0,n2\n")
    before = snapshot()
    assert message in refused("recommend", *tables, *arguments.split())
    assert snapshot() == before


def test_each_kind_of_model_is_refused_where_the_other_is_wanted(run, refused, tables, graph):
    fitted(graph).save("m.csv")
    run("embed", *tables, "-o", "v.csv", "--save-model", "embedder")
    assert "not a recommender" in refused("recommend", "--model", "embedder")
    assert "recommend --model" in refused("transform", "m.csv", *tables, "-o", "v.csv")
    assert "recommend --model" in refused("report", "m.csv", *tables, "-o", "r.html")
    assert "same file as the input" in refused("recommend", "--model", "m.csv", "-o", "m.csv")


@pytest.mark.parametrize("option", ["--hold-out 0.1", "--seed 0", "--save-model n", "--weight w"])
def test_a_saved_recommender_takes_no_option_of_the_fit(refused, option):
    assert f"Drop {option.split()[0]}," in refused("recommend", "--model", "m", *option.split())


def test_it_needs_a_graph_or_a_model(refused):
    assert "either EDGES" in refused("recommend")

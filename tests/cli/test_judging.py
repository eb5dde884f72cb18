import json
import re
import shlex
from pathlib import Path

import pytest

import canonode as cn
from canonode.evaluation import check, evaluate


def test_evaluate_prints_what_the_library_finds(run, tables):
    run("embed", *tables, "-o", "vectors.csv")
    run("prepare", *tables, "-o", "store")
    expected = evaluate("vectors.csv", "nodes.csv", label="group", n_splits=2)
    arguments = ["evaluate", "vectors.csv", "--splits", 2, "--labels"]
    assert json.loads(run(*arguments, "nodes.csv", "--label", "group", "--json").out) == expected.to_dict()
    stored = run(*arguments, "store")
    assert "{:.3f} ± {:.3f}".format(*expected.metrics["macro_f1"]) in stored.out
    assert "Note: Chose classification" in stored.err
    assert "Regression of 'size': 60 nodes" in run(*arguments, "store", "--label", "size").out


def test_check_prints_what_the_library_finds(run, tables, trained):
    graph = cn.read_graph("edges.csv", "nodes.csv", label="group")
    expected = check(graph, "cca-ssg", n_components=16, epochs=3, hidden=0.2, random_state=4)
    arguments = ["check", *tables, *trained, "--hidden", 0.2, "--seed", 4]
    assert json.loads(run(*arguments, "--json").out) == expected.to_dict()
    lines = run(*arguments).out.splitlines()
    assert lines[0] == expected.headline
    (auc, precision), recall = expected.scores["vectors"], expected.recalls["vectors"]
    assert lines[3].split() == ["vectors", *(f"{value:.3f}" for value in (auc, recall, precision))]
    for use in expected.uses:
        assert f"{use.name.capitalize()}: {use.rating} {use.reason}" in " ".join(" ".join(lines).split())


@pytest.mark.parametrize("kind", ["plain", "dialect", "store", "bipartite"])
def test_the_next_steps_run_as_they_are_printed(run, kind):
    mark = "|" if kind == "dialect" else ","
    pairs = [(f"u {i}", f"v {j}") for i in range(120) for j in range(i % 6, 60, 6) if (i * j + i + j) % 5]
    nodes = [(f"u {i}", "abc"[i % 3] * (i > 2)) for i in range(120)]
    Path("my edges.csv").write_text("\n".join(map(mark.join, [("source", "target"), *pairs])))
    Path("nodes.csv").write_text("\n".join(map(mark.join, [("id", "my group"), *nodes])))
    Path("vectors.parquet").write_text("mine")
    graph = ["my edges.csv", "--nodes", "nodes.csv", "--label", "my group"]
    graph += {"dialect": ["--delimiter", "|", "--header"], "bipartite": ["--bipartite"]}.get(kind, [])
    if kind == "store":
        run("prepare", *graph, "-o", "store")
        graph = ["store"]
    out = run("check", *graph, "--dim", 12).out
    commands = [shlex.split(line) for line in re.findall(r"^    .*canonode (.*)", out, re.M)]
    first = ["embed", "prepare"] if kind == "dialect" else ["embed"]
    assert [command[0] for command in commands] == [*first, "similar", "recommend", "labels"]
    printed = [run(*command).out for command in commands]
    assert "vectors of 12 dimensions" in printed[0]
    assert all("u 0" in answer for answer in printed[-3:])
    assert Path("vectors.parquet").read_text() == "mine"


def test_a_tiny_graph_gets_no_figures(run):
    Path("edges.csv").write_text("source,target\na,b\nb,c\nc,a\nc,d\nd,e\ne,a\n")
    outcome = run("check", "edges.csv")
    assert "too small to judge" in outcome.out
    assert not re.search("AUC|%|collapse", outcome.out + outcome.err)


def test_bad_options_are_refused(refused, tables):
    assert "--hidden is 10" in refused("check", *tables, "--hidden", 10)
    assert "not a finite number" in refused(
        "evaluate", "edges.csv", "--labels", "nodes.csv", "--label", "group"
    )


def test_nba_salaries_are_two_classes_and_minus_one_is_none(run, real_data):
    edges, nodes = (real_data / "tables" / "nba" / name for name in ("nba_relationship.txt", "nba.csv"))
    run("embed", edges, "--nodes", nodes, "--label", "SALARY", "-o", "nba.npz")
    found = json.loads(
        run("evaluate", "nba.npz", "--labels", nodes, "--label", "SALARY", "--splits", 2, "--json").out
    )
    assert (found["n_nodes"], found["n_labelled"], found["n_classes"]) == (403, 313, 2)
    assert found["metrics"]["roc_auc"]["mean"] > 0.7

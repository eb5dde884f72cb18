import json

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
    assert lines[3].split() == ["vectors", *(f"{value:.3f}" for value in expected.scores["vectors"])]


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

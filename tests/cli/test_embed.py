import random
import re
import sys
from pathlib import Path

import numpy as np
import pytest

import canonode as cn


def vectors_in(path):
    return cn.read_vectors(path).vectors


@pytest.mark.parametrize("ending", ["parquet", "csv", "tsv", "npz"])
def test_the_file_holds_what_the_library_gives_with_seed_0(run, tables, trained, ending):
    run("embed", *tables, *trained, "-o", f"out.{ending}")
    graph = cn.read_graph("edges.csv", "nodes.csv", label="group")
    written = cn.read_vectors(f"out.{ending}")
    assert written.ids.tolist() == graph.ids.tolist()
    expected = cn.embed(graph, "cca-ssg", n_components=16, epochs=3, random_state=0)
    np.testing.assert_array_equal(written.vectors, expected)


def test_the_default_method_is_auto(run, tables):
    outcome = run("embed", *tables, "-o", "out.npz")
    graph = cn.read_graph("edges.csv", "nodes.csv", label="group")
    np.testing.assert_array_equal(vectors_in("out.npz"), cn.embed(graph, "auto", random_state=0))
    assert "Epoch" not in outcome.err


def test_options_and_settings_override_the_recipe(run, tables):
    settings = ["--set", "epochs=2", "--set", "learning-rate=5e-3", "--set", "feature_scaling=none"]
    options = ["--recipe", "citeseer", "--dim", "8", "--seed", "7", "--device", "cpu", *settings]
    run("embed", *tables, *options, "-o", "out.npz", "--save-model", "model")
    expected = cn.CCASSG.from_recipe(
        "citeseer", n_components=8, random_state=7, epochs=2, learning_rate=0.005, feature_scaling="none"
    )
    assert cn.load("model").get_params() == expected.get_params()


def test_results_and_remarks_have_their_own_streams(run, tables, trained):
    outcome = run("embed", *tables, *trained, "-o", "out.npz", "--save-model", "model")
    graph, model = cn.read_graph("edges.csv", "nodes.csv", label="group"), cn.load("model")
    summary, closing = outcome.out.splitlines()
    assert summary == f"Model: {model.summary_}"
    assert re.fullmatch(
        rf"Embedded 60 nodes and {graph.n_edges} edges in \d+\.\d s\. "
        "Wrote vectors of 16 dimensions to out.npz and the model to model",
        closing,
    )
    assert graph.notes
    assert model.notes_
    assert {f"Note: {note}" for note in graph.notes + model.notes_} <= set(outcome.err.splitlines())
    assert f"Epoch 3/3, loss {model.loss_curve_[-1]:#.5g}\n" in outcome.err


def test_a_warning_of_the_library_is_one_line(run, trained):
    # In a triangle, every node averages the same three rows.
    Path("edges.csv").write_text("source,target\na,b\nb,c\nc,a\n")
    Path("nodes.csv").write_text("id,size\na,1.5\nb,2.5\nc,7.5\n")
    options = [*trained, "--set", "precision=float32"]
    outcome = run("embed", "edges.csv", "--nodes", "nodes.csv", *options, "-o", "out.npz")
    assert outcome.err.splitlines()[-1].startswith("Warning: The vectors have collapsed")
    assert ".py" not in outcome.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o out.txt", r"\.parquet, \.csv"),
        ("-o nowhere/out.csv", "folder .*nowhere does not exist"),
        ("-o nodes.csv/out.csv", "Cannot write"),
        ("-o edges.csv", "same file as the input edges.csv"),
        ("-o ./nodes.csv", "same file as the input nodes.csv"),
        ("--save-model nodes.csv", "same file as the input nodes.csv"),
        ("--save-model ./out.csv", "vectors out.csv and the model ./out.csv are the same file"),
        ("--save-model .", "it is a folder"),
        ("--method magic", "'magic'.*cca-ssg"),
        ("--recipe mars", "'mars'.*cora"),
        ("--set epoch=3", "Did you mean epochs"),
        ("--set epochs", "PARAMETER=VALUE"),
        ("--set epochs=many", "epochs is 'many'"),
        ("--set epochs=1 --set epochs=2", "twice"),
        ("--set edge_drop=1.5", "edge_drop is 1.5.*below 1"),
        ("--set learning_rate=nan", "learning_rate is nan"),
        ("--set recipe=cora", "Write --recipe cora"),
        ("--set n_components=8 --dim 4", "--dim and --set n_components"),
        ("--dim 1000000", r"--dim is 1000000\. Use a whole number from 1 to \d"),
        ("--dim 0", "--dim is 0"),
        ("--dim wide", "--dim.*canonode embed --help"),
        ("--seed -1", "--seed is -1"),
        ("--device abacus", "--device is 'abacus'"),
        ("--text-model any", "pip install sentence-transformers"),
        ("--colour", "--colour.*canonode embed --help"),
    ],
)
def test_a_bad_option_is_refused_before_reading(refused, tables, snapshot, monkeypatch, options, message):
    monkeypatch.setattr("canonode.pipeline.graph_input.graph_from", lambda _: pytest.fail("read the graph"))
    monkeypatch.setitem(sys.modules, "sentence_transformers", None)
    before = snapshot()
    line = refused("embed", *tables, "--method", "cca-ssg", "-o", "out.csv", *options.split())
    assert re.search(message, line)
    assert snapshot() == before


def test_a_bad_file_is_named_with_its_line(refused, trained):
    Path("edges.csv").write_text("source,target,weight\na,b,1\nb,c,-2\n")
    assert "edges.csv, line 3" in refused("embed", "edges.csv", *trained, "-o", "out.csv")
    assert "gone.csv does not exist" in refused("embed", "gone.csv", *trained, "-o", "out.csv")


def test_transform_gives_new_nodes_the_saved_models_vectors(run, tables, trained):
    run("embed", *tables, *trained, "-o", "old.npz", "--save-model", "model")
    with Path("edges.csv").open("a") as edges, Path("nodes.csv").open("a") as nodes:
        edges.write("new,n0\n")
        nodes.write("new,0.1,a ripe mango,1,x\n")
    outcome = run("transform", "model", *tables, "--device", "cpu", "-o", "new.npz")
    grown = cn.read_graph("edges.csv", "nodes.csv", label="group")
    expected = cn.load("model").set_params(device="cpu").transform(grown)
    np.testing.assert_array_equal(vectors_in("new.npz"), expected)
    assert "Embedded 61 nodes" in outcome.out


def test_transform_refuses_what_it_cannot_use(run, refused, tables, trained):
    run("embed", *tables, *trained, "-o", "old.npz", "--save-model", "m.npz")
    Path("cut").write_bytes(Path("m.npz").read_bytes()[:500])
    assert "same file as the input m.npz" in refused("transform", "m.npz", *tables, "-o", "m.npz")
    assert "abacus" in refused("transform", "m.npz", "gone.csv", "--device", "abacus", "-o", "new.npz")
    assert "truncated" in refused("transform", "cut", *tables, "-o", "new.npz")
    assert "'size'" in refused("transform", "m.npz", *tables, "--ignore", "size", "-o", "new.npz")


@pytest.mark.parametrize("method", ["auto", "cca-ssg"])
def test_another_process_gives_the_same_vectors_from_shuffled_rows(run, start, tables, trained, method):
    options = [*(trained if method == "cca-ssg" else ["--dim", "16"]), "--seed", "5"]
    run("embed", *tables, *options, "-o", "here.npz")
    for path in (Path("edges.csv"), Path("nodes.csv")):
        header, *rows = path.read_text().splitlines(keepends=True)
        random.Random(0).shuffle(rows)
        path.write_text("".join([header, *rows]))
    arguments = ["embed", *tables, *options, "-o", "there.npz", "--save-model", "model"]
    process = start(*arguments, env={"PYTHONHASHSEED": "4321"})
    _, err = process.communicate()
    assert process.returncode == 0, err
    assert not re.search("[\x1b\r]", err)
    np.testing.assert_array_equal(vectors_in("there.npz"), vectors_in("here.npz"))

    # The model that the other process saved gives them here too.
    run("transform", "model", *tables, "-o", "again.npz")
    np.testing.assert_allclose(vectors_in("again.npz"), vectors_in("there.npz"), atol=1e-5)

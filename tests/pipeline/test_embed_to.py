"""`prepare` and `embed_to`, against `embed` and the command line."""

import errno
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import canonode as cn
from canonode.cli import main
from canonode.methods.graph_cca import estimator
from canonode.pipeline import graph_input
from canonode.report import page
from canonode.scale import checkpoint, memory_plan, panels
from canonode.store.stored_graph import open_store

READING = {"nodes": Path("nodes.csv"), "label": "group", "ignore": "noise", "delimiter": ";"}
SMALL = {"n_components": 8, "random_state": 0}
TRAINED = {"method": "cca-ssg", "epochs": 6, "precision": "float32", **SMALL}


class StoppedError(Exception):
    pass


@pytest.fixture(autouse=True)
def graph(tmp_path, monkeypatch, planted):
    """Writes edges.csv and nodes.csv in an empty working folder, and gives their graph."""
    monkeypatch.chdir(tmp_path)
    edges, rng = sparse.triu(planted(120).adjacency).tocoo(), np.random.default_rng(0)
    pd.DataFrame({"source": edges.row, "target": edges.col}).to_csv("edges.csv", sep=";", index=False)
    nodes = pd.DataFrame(rng.normal(size=(120, 4)), columns=["a", "b", "c", "noise"])
    nodes.assign(group=np.arange(120) % 4).to_csv("nodes.csv", sep=";", index_label="id")
    return cn.read_graph("edges.csv", **READING)


@pytest.fixture
def store():
    return cn.prepare("edges.csv", to=Path("store"), memory="1GB", **READING)


@pytest.fixture
def in_blocks(monkeypatch):
    monkeypatch.setattr(cn.GraphCCA, "_most_whole_bytes", 0)


def vectors_in(path):
    return cn.read_vectors(path).vectors


def listing():
    return sorted(path.name for path in Path().iterdir())


def test_prepare_keeps_what_read_graph_reads(graph, store):
    assert (store.n_nodes, store.n_edges, store.sources) == (graph.n_nodes, graph.n_edges, graph.sources)
    again = cn.read_graph(store)
    assert again.columns.column_names == ["a", "b", "c"]
    np.testing.assert_array_equal(again.labels, graph.labels)
    flags = ["--nodes", "nodes.csv", "--label", "group", "--ignore", "noise"]
    assert main(["prepare", "edges.csv", *flags, "-o", "other"]) == 0
    assert open_store("other").identity == open_store(store).identity
    assert open_store(cn.prepare(graph, to="third")).identity == open_store(store).identity


@pytest.mark.parametrize("settings", [SMALL, TRAINED], ids=["auto", "cca-ssg"])
def test_tables_a_graph_and_a_store_give_the_vectors_of_embed_in_silence(graph, store, settings, capfd):
    expected = cn.embed(graph, **settings)
    for edges, reading in (("edges.csv", READING), (pd.read_csv("edges.csv", sep=";"), READING), (graph, {})):
        cn.embed_to(edges, Path("out.npz"), **reading, **settings)
        np.testing.assert_array_equal(vectors_in("out.npz"), expected)
    model = cn.embed_to(store, "out.parquet", memory=10**9, scratch=Path("scratch"), **settings)
    np.testing.assert_allclose(vectors_in("out.parquet"), expected, atol=2e-3)
    np.testing.assert_allclose(model.transform(graph), expected, atol=2e-3)
    assert capfd.readouterr() == ("", "")


def test_the_command_gives_the_same_vectors_and_lines(store, capsys):
    told = []
    settings = {"recipe": "cora", "epochs": 2, "memory": "1GB", **SMALL}
    cn.embed_to(store, "call.npz", on_progress=lambda *news: told.append(news), **settings)
    flags = "--recipe cora --set epochs=2 --dim 8 --memory 1GB"
    assert main(["embed", "store", "-o", "command.npz", *flags.split()]) == 0
    np.testing.assert_array_equal(vectors_in("call.npz"), vectors_in("command.npz"))
    remarks = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("Epoch")]
    assert [text for kind, text in told if kind == "remark"] == remarks
    assert [text for kind, text in told if kind == "stage"] == ["Fitting", "Writing"]
    assert told[-1][0] == "result"
    assert told[-1][1].endswith("Wrote vectors of 8 dimensions to call.npz")


def test_a_model_without_features_outlives_its_scratch_files(in_blocks):
    model = cn.embed_to("edges.csv", "out.npz", **SMALL)
    assert listing() == ["edges.csv", "nodes.csv", "out.npz"]
    model.save("model")
    again = cn.load("model").transform(cn.read_graph("edges.csv"))
    np.testing.assert_allclose(again, vectors_in("out.npz"), atol=1e-4)


def test_a_fitted_model_is_applied_and_not_fitted_again(store):
    model = cn.embed_to(store, None, save_model=Path("model"), **SMALL)
    assert listing() == ["edges.csv", "model", "nodes.csv", "store"]
    pd.read_csv("edges.csv", sep=";")[:200].to_csv("fewer.csv", sep=";", index=False)
    expected = model.transform(cn.read_graph("fewer.csv", **READING))
    cn.embed_to(cn.prepare("fewer.csv", to="fewer", **READING), "out.npz", cn.load("model"))
    np.testing.assert_allclose(vectors_in("out.npz"), expected, atol=1e-4)
    cn.embed_to("fewer.csv", "out.npz", model, device="cpu", **READING)
    assert model.device == "auto"
    for refused, message in (
        ({"n_components": 4}, "Drop n_components="),
        ({"checkpoint": "kept"}, "only a fit"),
    ):
        with pytest.raises(cn.InputError, match=message):
            cn.embed_to(store, "out.npz", model, **refused)


@pytest.mark.parametrize("seed", [np.int64(3), np.random.default_rng(3)], ids=["number", "generator"])
def test_a_stopped_fit_leaves_the_estimator_and_resumes_to_the_same_vectors(store, monkeypatch, seed):
    def stop(epoch, *_):
        if epoch == 4:
            raise StoppedError

    monkeypatch.setattr(checkpoint, "SECONDS_BETWEEN_SAVES", 0)
    given, epochs = cn.make_model(**TRAINED | {"random_state": seed}), []
    before, state = dict(vars(given)), torch.get_rng_state()
    with pytest.raises(StoppedError):
        cn.embed_to(store, "out.npz", given, checkpoint=Path("kept"), on_epoch=stop)
    assert listing() == ["edges.csv", "kept", "nodes.csv", "store"]
    fitted = cn.embed_to(store, "out.npz", given, checkpoint="kept", on_epoch=lambda n, *_: epochs.append(n))
    assert epochs in ([4, 5, 6], [5, 6])
    assert len(fitted.loss_curve_) == 6
    cn.embed_to(store, "straight.npz", given)
    np.testing.assert_array_equal(vectors_in("out.npz"), vectors_in("straight.npz"))
    assert vars(given) == before
    assert torch.equal(torch.get_rng_state(), state)


def test_a_full_disk_names_the_checkpoint(store, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(panels.Shelf, "_step", full)
    with pytest.raises(cn.InputError, match=r"in kept: No space left.*--checkpoint"):
        cn.embed_to(store, "out.npz", checkpoint="kept")


def test_a_checkpoint_of_other_tables_is_refused():
    def stop(*_):
        raise StoppedError

    with pytest.raises(StoppedError):
        cn.embed_to("edges.csv", "out.npz", checkpoint="kept", on_epoch=stop, **READING, **TRAINED)
    with pytest.raises(cn.InputError, match="of another run: its graph"):
        cn.embed_to("edges.csv", "out.npz", checkpoint="kept", **READING | {"ignore": "a"}, **TRAINED)


def test_row_blocks_estimate_once_hash_nothing_and_project_once(in_blocks, monkeypatch):
    def counting(owner, name):
        original, calls = getattr(owner, name), []
        monkeypatch.setattr(owner, name, lambda *values: calls.append(values) or original(*values))
        return calls

    subjects = []
    monkeypatch.setitem(memory_plan._BLOCK_ROWS, "cpu", (16,))
    monkeypatch.setattr(page, "write_page", lambda _, subject: subjects.append(subject))
    monkeypatch.delattr("canonode.store.store_writing.identity_of")
    monkeypatch.delattr("canonode.store.manifest.checksums_of")
    monkeypatch.setattr("canonode.methods.on_stores.FINGERPRINT_ROWS", 16)
    estimates, projections = counting(graph_input, "estimate"), counting(estimator.Projection, "__call__")
    model = cn.embed_to(
        "edges.csv", "out.npz", report="r.html", **READING | {"ignore": iter(["noise"])}, **SMALL
    )
    assert len(estimates) == 1
    projected = sum(len(block) for projection, block in projections if projection is model._stages.output)
    # The first block comes twice, for the fingerprint, after one row that tells the width.
    assert projected == 120 + 16 + 1
    np.testing.assert_array_equal(subjects[0].vectors, vectors_in("out.npz"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"memory": "6"}, r"memory= in Python\) is '6'.* 6GB"),
        ({"memory": -1}, "memory is -1"),
        ({"memory": 1e8}, r"at least \d+ MB .* 100 MB allowed.*memory="),
        ({"method": "dgi", "checkpoint": "kept"}, r"'dgi'.* cannot use .*checkpoint="),
        ({"method": Path("model")}, r"canonode\.load"),
        ({"method": cn.GraphCCA(), "epochs": 3}, "no parameter 'epochs'"),
        ({"random_state": -1}, "random_state is -1"),
        ({"scratch": Path("edges.csv")}, "'edges.csv', which is not a folder"),
        ({"to": None}, "nothing to write"),
        ({"to": "out.txt"}, r"\.parquet"),
        ({"to": "nodes.csv"}, "same file as the input nodes.csv"),
        ({"save_model": Path("out.npz")}, "are the same file"),
    ],
)
def test_what_cannot_work_is_refused_before_reading(arguments, message, monkeypatch):
    monkeypatch.delattr(graph_input, "graph_from")
    with pytest.raises(cn.InputError, match=message):
        cn.embed_to("edges.csv", **{"to": "out.npz", **READING, **arguments})
    assert listing() == ["edges.csv", "nodes.csv"]


def test_what_is_read_already_takes_no_reading_option(graph, store):
    for edges, message in ((store, "^store is a store.*label="), (graph, "Drop label=")):
        with pytest.raises(cn.InputError, match=message):
            cn.embed_to(edges, "out.npz", label="group")
    with pytest.raises(cn.InputError, match=r"no option 'lable'.* label"):
        cn.prepare("edges.csv", to="other", lable="group")


ON_RANKS = """
import os, sys
import canonode as cn
import torch.distributed as dist

rank, hook, told = os.environ["RANK"], sys.excepthook, []
model = cn.embed_to("store", "fitted.npz", n_components=8, random_state=0, device="cpu")
cn.embed_to("store", "applied.npz", model, on_progress=lambda *news: told.append(news))
model.save(f"model{rank}")
assert bool(told) == (rank == "0") and sys.excepthook is hook and not dist.is_initialized()
"""


def run_on_two_ranks(script):
    if os.name != "posix":
        pytest.skip("needs gloo on the loopback interface")
    Path("script.py").write_text(script)
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *meeting, "script.py"], check=True, timeout=200)


def test_two_ranks_make_two_calls_and_each_gets_the_model(graph, store):
    run_on_two_ranks(ON_RANKS)
    expected = cn.embed(graph, **SMALL)
    for found in (vectors_in("fitted.npz"), vectors_in("applied.npz"), cn.load("model1").transform(graph)):
        np.testing.assert_allclose(found, expected, atol=2e-3)


LINKS_ON_RANKS = """
import os
import canonode as cn

for name, checkpoint in (("columns", None), ("ratings", "kept")):
    settings = {"n_components": 21, "random_state": 0, "device": "cpu"}
    model = cn.embed_to(name, f"{name}.npz", "link-cca", checkpoint=checkpoint, **settings)
    model.save(f"{name}{os.environ['RANK']}")
cn.embed_to("grown", "grown.npz", model)
"""


def test_link_cca_on_two_ranks_gives_the_dot_products_of_one(planted):
    edges = planted().adjacency.tocoo()
    ratings = pd.DataFrame(
        {"user": edges.row // 2, "item": edges.col, "weight": 1 + edges.col * edges.row % 5}
    )
    older = ratings[(ratings.user % 10 > 0) & (ratings.item % 10 > 0)]
    graphs = {"columns": planted(), "ratings": cn.read_graph(older, bipartite=True)}
    grown = cn.read_graph(ratings, bipartite=True)
    for name, graph in (*graphs.items(), ("grown", grown)):
        cn.prepare(graph, to=name)
    run_on_two_ranks(LINKS_ON_RANKS)
    for name, graph in graphs.items():
        found, expected = (
            vectors_in(f"{name}.npz"),
            cn.embed(graph, "link-cca", n_components=21, random_state=0),
        )
        np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-2)
        np.testing.assert_allclose(cn.load(f"{name}1").transform(graph), found, atol=1e-4)
    np.testing.assert_allclose(vectors_in("grown.npz"), cn.load("ratings1").transform(grown), atol=1e-4)


@pytest.mark.parametrize("source", [["edges.csv", "--nodes", "nodes.csv", "--label", "group"], ["store"]])
def test_the_commands_fit_report_on_and_apply_link_cca(store, source):
    outputs = ["-o", "fitted.npz", "--save-model", "model", "--report", "report.html"]
    assert main(["embed", *source, "--method", "link-cca", *outputs]) == 0
    assert "hidden links" in Path("report.html").read_text(encoding="utf-8")
    assert main(["transform", "model", *source, "-o", "applied.npz"]) == 0
    np.testing.assert_allclose(vectors_in("applied.npz"), vectors_in("fitted.npz"), atol=1e-4)


def test_a_process_group_of_the_users_is_left_alone(store, monkeypatch):
    for name, value in {"RANK": "0", "WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    with pytest.raises(cn.InputError, match="in a process group already"):
        cn.embed_to(store, "out.npz")


def test_inspect_graph_gives_the_sections_of_the_command(graph):
    sections = cn.inspect_graph(graph)
    assert list(sections) == ["Inputs", "Graph", "Columns", "Notes"]
    assert dict(sections["Graph"])["nodes"] == "120"
    assert [row[:2] for row in sections["Columns"]] == [(name, "number") for name in "abc"]


def test_a_directed_matrix_is_not_made_symmetric_in_silence(planted, tmp_path):
    with pytest.warns(cn.CanonodeWarning, match="treated as undirected") as caught:
        cn.embed_to(sparse.triu(planted().adjacency).tocsr(), tmp_path / "vectors.npz", n_components=4)
    assert caught[0].filename == __file__

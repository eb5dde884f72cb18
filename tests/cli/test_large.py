"""`embed` and `transform` in row blocks: plans, checkpoints and ranks, with real processes."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import canonode as cn
from canonode.methods.cca_ssg import estimator as cca_ssg
from canonode.methods.cca_ssg.footprint import Footprint
from canonode.scale import memory_plan as plan
from canonode.scale.checkpoint import sole_use

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")
TRAINED = ["--method", "cca-ssg", "--dim", "8", "--set", "epochs=6", "--set", "precision=float32"]
METHODS = {"auto": ["--dim", "8"], "cca-ssg": TRAINED}


def vectors_in(path):
    return cn.read_vectors(path).vectors


def listing():
    return sorted(path.name for path in Path().iterdir())


@pytest.mark.parametrize("method", METHODS)
def test_a_store_gives_what_its_tables_give(run, tables, method):
    whole = run("embed", *tables, *METHODS[method], "-o", "whole.npz")
    run("prepare", *tables, "-o", "store")
    blocks = run(
        "embed", "store", *METHODS[method], "-o", "blocks.npz", "--save-model", "m", "--memory", "1GB"
    )
    run("transform", "m", "store", "-o", "again.npz")
    assert re.search(r"^Plan: in memory, within the [\d.]+ .B available\.$", whole.err, re.M)
    assert re.search(r"^Plan: row blocks, within the 1\.0 GB allowed; ", blocks.err, re.M)
    np.testing.assert_allclose(vectors_in("blocks.npz"), vectors_in("whole.npz"), atol=2e-3)
    np.testing.assert_allclose(vectors_in("again.npz"), vectors_in("blocks.npz"), atol=1e-5)
    assert cn.read_vectors("blocks.npz").ids.tolist() == cn.read_vectors("whole.npz").ids.tolist()


def test_large_tables_go_through_a_store_that_is_gone_afterwards(run, tables, monkeypatch):
    run("embed", *tables, "--dim", "8", "-o", "whole.npz", "--save-model", "model")
    monkeypatch.setattr(cn.GraphCCA, "_most_whole_bytes", 0)
    for command in (["embed", *tables, "--dim", "8"], ["transform", "model", *tables]):
        assert "Plan: row blocks" in run(*command, "-o", "blocks.npz").err
        np.testing.assert_allclose(vectors_in("blocks.npz"), vectors_in("whole.npz"), atol=2e-3)
    assert listing() == ["blocks.npz", "edges.csv", "model", "nodes.csv", "whole.npz"]


def test_the_plan_follows_the_memory_that_is_available(refused, store, monkeypatch):
    monkeypatch.setattr(plan, "available_memory", lambda: 10**7)
    assert re.search(r"at least \d+ MB .* the 40\d MB available", refused("embed", store, "-o", "out.npz"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--memory 6", "--memory .* is '6'.* 6GB"),
        ("--memory 100MB", r"needs at least \d+ MB .* 100 MB allowed"),
        ("--memory 100MB --method dgi", "'dgi'.* 100 MB allowed.* 'auto', 'link-cca' or 'cca-ssg'"),
        ("--checkpoint new --method dgi", "'dgi'.* cannot use --checkpoint"),
        ("--checkpoint edges.csv", "--checkpoint .* is 'edges.csv', which is not a folder"),
        ("--checkpoint out.npz", "needs the place of the output out.npz"),
        ("--scratch edges.csv/inside --checkpoint new", "Cannot make the folder edges.csv/inside"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(refused, tables, options, message):
    assert re.search(message, refused("embed", *tables, "-o", "out.npz", *options.split()))
    assert listing() == ["edges.csv", "nodes.csv"]


def test_a_full_disk_is_refused_at_the_start(refused, store, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=10_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert re.search(r"10 kB free.* for the vectors", refused("embed", store, "-o", "out.npz"))


def test_ranks_need_a_store_and_a_store_takes_no_reading_options(refused, tables, store, monkeypatch):
    assert "is a store" in refused("embed", store, "--label", "group", "-o", "out.npz")
    monkeypatch.setenv("RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    assert re.search("Unset WORLD_SIZE.* canonode prepare", refused("embed", *tables, "-o", "out.npz"))


@pytest.mark.parametrize(
    "environment", [{"WORLD_SIZE": "4"}, {"RANK": "1", "WORLD_SIZE": "4"}, {"WORLD_SIZE": ""}], ids=str
)
def test_names_that_a_cluster_sets_for_every_job_make_no_ranks(run, tables, monkeypatch, environment):
    monkeypatch.delenv("MASTER_ADDR", raising=False)
    for name, value in (environment | {"LOCAL_WORLD_SIZE": ""}).items():
        monkeypatch.setenv(name, value)
    run("embed", *tables, *TRAINED, "-o", "out.npz", "--checkpoint", "kept")
    assert len(vectors_in("out.npz")) == 60


def test_a_checkpoint_deletes_nothing_of_the_users(refused, store, snapshot):
    Path("home/canonode-work").mkdir(parents=True)
    command = ["embed", store, "--checkpoint", "home", "-o"]
    assert "needs the place of the output" in refused(*command, "home/canonode-work/out.npz")
    Path("home/canonode-work/thesis.txt").write_text("mine")
    before = snapshot()
    assert "canonode-work holds files" in refused(*command, "out.npz")
    assert snapshot() == before


def test_an_output_does_not_replace_a_part_of_the_store(refused, store):
    model = "store/featurizer.safetensors"
    assert "same file as the input" in refused("embed", store, "-o", "out.npz", "--save-model", model)


def test_an_edge_that_leads_out_of_a_store_is_refused(refused, store):
    neighbours = np.load("store/neighbours.npy")
    neighbours[5] = 400
    np.save("store/neighbours.npy", neighbours)
    assert "damaged (neighbours.npy" in refused("embed", store, "-o", "out.npz")


def test_a_store_is_refused_at_the_start_where_a_disk_is_mounted(refused, tables, monkeypatch):
    Path("volume").mkdir()
    monkeypatch.setattr(os.path, "ismount", lambda path: Path(path).name == "volume")
    assert "a new name inside it" in refused("prepare", *tables, "-o", "volume")


@needs_posix
def test_a_tilde_is_the_home_folder(run, store, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    run("embed", store, *TRAINED, "-o", "out.npz", "--scratch=~/big", "--checkpoint=~/kept")
    assert listing() == ["home", "out.npz", "store"]


@needs_posix
def test_a_checkpoint_serves_one_run_at_a_time(run, refused, store):
    (scratch := Path("kept/.canonode-scratch-0.0123456789ab")).mkdir(parents=True)
    command = ["embed", store, *TRAINED, "-o", "out.npz", "--checkpoint", "kept"]
    with sole_use(Path("kept")):
        assert "in use by another run" in refused(*command)
    assert scratch.exists()
    run(*command)
    assert not scratch.exists()


@needs_posix
def test_damage_that_one_rank_finds_stops_all(launch, store, flip):
    command = ["embed", store, "--dim", "8", "--device", "cpu", "-o", "out.npz", "--checkpoint", "kept"]
    flip(Path("store/weights.npy"), 200)
    codes, logs = launch(*command, n_ranks=2)
    assert codes == [2, 2]
    assert all("damaged (weights.npy" in log for log in logs)
    flip(Path("store/weights.npy"), 200)
    launch(*command, n_ranks=2, fate=("exchange", 3, "SIGKILL"))
    for panel in Path("kept").rglob("*-1.panel"):
        if panel.stat().st_size:
            flip(panel, 0)
    codes, logs = launch(*command, n_ranks=2)
    assert codes == [2, 2]
    assert "-1.panel in the checkpoint kept is damaged" in logs[1]
    assert listing() == ["kept", "store"]


def test_a_run_resumes_with_its_batch_size_when_more_memory_is_free(run, store, monkeypatch):
    def of_training(_, batch_size):
        return 10**6 * (batch_size or 10**4)

    def stop(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(Footprint, "of_training", of_training)
    command = ["embed", store, *TRAINED, "--device", "cpu", "-o"]
    assert "batch_size=256" in run(*command, "straight.npz", "--memory", "800MB").err
    with monkeypatch.context() as patches:
        patches.setattr(cca_ssg, "infer", stop)
        run(*command, "out.npz", "--checkpoint", "kept", "--memory", "800MB", code=130)
    assert "Resuming" in run(*command, "out.npz", "--checkpoint", "kept", "--memory", "20GB").err
    np.testing.assert_array_equal(vectors_in("out.npz"), vectors_in("straight.npz"))


@needs_posix
@pytest.mark.parametrize(("method", "n_saves"), [("auto", 15), ("cca-ssg", 5)])
def test_a_killed_run_resumes_to_the_same_vectors(run, refused, launch, store, method, n_saves):
    command = ["embed", store, *METHODS[method], "-o", "out.npz", "--checkpoint", "kept"]
    assert launch(*command, fate=("save", n_saves, "SIGKILL"))[0] == [-signal.SIGKILL]
    assert listing() == ["kept", "store"]
    assert "its random_state is 0, and this run's is 1" in refused(*command, "--seed", "1")
    Path("kept/mine.txt").write_text("not the checkpoint's")
    resumed = run(*command).err
    assert "Resuming" in resumed
    assert "Epoch 1/6" not in resumed
    run(*command[:-4], "-o", "straight.npz")
    np.testing.assert_array_equal(vectors_in("out.npz"), vectors_in("straight.npz"))
    assert [path.name for path in Path("kept").iterdir()] == ["mine.txt"]


@needs_posix
@pytest.mark.parametrize("method", METHODS)
def test_when_a_rank_dies_the_others_fail_and_all_resume_to_one_processs_result(run, launch, store, method):
    command = ["embed", store, *METHODS[method], "--device", "cpu", "-o", "out.npz", "--checkpoint", "kept"]
    codes, logs = launch(*command, n_ranks=3, fate=("exchange", 6, "SIGKILL"))
    assert codes == [2, 2, -signal.SIGKILL]
    assert all("Error: Another rank has stopped" in log for log in logs[:2])
    assert listing() == ["kept", "store"]
    codes, logs = launch(*command, n_ranks=3)
    assert codes == [0, 0, 0], logs
    assert "on each of 3 ranks" in logs[0]
    assert "Embedded" not in logs[1] + logs[2]
    run(*command[:-4], "-o", "alone.npz")
    np.testing.assert_allclose(vectors_in("out.npz"), vectors_in("alone.npz"), atol=2e-3)


@needs_posix
def test_a_rank_that_goes_silent_is_given_up(launch, store):
    command = ["embed", store, "--device", "cpu", "-o", "out.npz"]
    codes, logs = launch(*command, n_ranks=2, fate=("exchange", 2, "SIGSTOP"), silence=2)
    assert codes == [2, None]
    assert "nothing was heard from rank 1 for 2 s" in logs[0]
    assert not Path("out.npz").exists()


@needs_posix
def test_torchrun_embeds_a_graph_without_features(run, planted):
    cn.prepare(planted(features=False), to="store")
    command = ["embed", "store", "--dim", "8", "--save-model", "model", "--device", "cpu", "-o"]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--nnodes=1"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    subprocess.run([*torchrun, *meeting, "-m", "canonode", *command, "shared.npz"], check=True, timeout=200)
    run("transform", "model", "store", "-o", "again.npz")
    run(*command, "alone.npz")
    np.testing.assert_allclose(vectors_in("shared.npz"), vectors_in("alone.npz"), atol=2e-3)
    np.testing.assert_allclose(vectors_in("shared.npz"), vectors_in("again.npz"), atol=1e-4)


@needs_posix
def test_ranks_share_a_database(run, launch):
    rng, ids = np.random.default_rng(0), np.arange(300)
    tables = {
        "books": {"id": ids, "pages": rng.normal(size=300), "shelf_id": ids % 7, "parent_id": ids // 2},
        "shelves": {"id": ids[:7]},
        "readers": {"id": ids[:90]},
        "loans": {"reader_id": rng.integers(90, size=900), "book_id": ids.repeat(3), "days": rng.random(900)},
    }
    cn.prepare(cn.read_database({name: pa.table(table) for name, table in tables.items()}), to="store")
    command = ["embed", "store", "--dim", "8", "--device", "cpu", "-o"]
    assert launch(*command, "shared.npz", n_ranks=2)[0] == [0, 0]
    run(*command, "alone.npz")
    np.testing.assert_allclose(vectors_in("shared.npz"), vectors_in("alone.npz"), atol=5e-3)

"""Windows neither deletes nor renames a file that is open or mapped. Linux can tell where that would fail."""

import gc
import os
import re
import shutil
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import csv, parquet

import canonode as cn
from canonode.files import leftovers
from canonode.pipeline import preparing
from canonode.scale import panels

pytestmark = pytest.mark.skipif(not Path("/proc/self/maps").exists(), reason="needs /proc")
SMALL = {"n_components": 4, "random_state": 0}


def held(folder):
    """The files in the folder that this process has mapped or open, nameless ones too."""
    files = set(re.findall(rf"{re.escape(folder)}.*", Path("/proc/self/maps").read_text()))
    for link in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            files.add(str(link.readlink()))
    return [file for file in files if f"{file}/".startswith(f"{folder}/")]


@pytest.fixture(autouse=True)
def faults(tmp_path, monkeypatch):
    """Lists what was held at the moment of a deletion or a renaming. No collector helps meanwhile."""
    found = []

    def watched(act, n_paths):
        def watch(*paths, **options):
            # A checkpoint writes hundreds of states, all alike.
            if "dir_fd" not in options and not re.search(r"step-\d\d", str(paths[0])):
                found.extend(file for path in paths[:n_paths] for file in held(os.path.realpath(path)))
            return act(*paths, **options)

        return watch

    for owner, name, n_paths in (
        (os, "unlink", 1),
        (os, "rename", 2),
        (os, "replace", 2),
        (shutil, "rmtree", 1),
    ):
        monkeypatch.setattr(owner, name, watched(getattr(owner, name), n_paths))
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    ends = rng.integers(60, size=(2, 300))
    edges = pa.table(
        {"source": ends[0], "target": ends[1], "weight": rng.random(300), "paid": rng.random(300)}
    )
    nodes = pa.table({"id": np.arange(60), "size": rng.random(60), "kind": [*"abc"] * 20})
    for name, table in (("edges", edges), ("nodes", nodes)):
        parquet.write_table(table, f"{name}.parquet")
        csv.write_csv(table, f"{name}.csv")
    monkeypatch.setattr(preparing, "_fits", lambda *_: False)
    monkeypatch.setattr(cn.GraphCCA, "_most_whole_bytes", 0)
    monkeypatch.setattr(panels.Shelf, "_new_panel", panels.Shelf._scratch_panel)
    gc.disable()
    yield found
    gc.enable()


def test_the_watch_sees_a_mapped_file(faults):
    np.save("a.npy", np.arange(3))
    mapped = np.load("a.npy", mmap_mode="r")
    Path("a.npy").unlink()
    assert set(faults) == {os.path.realpath(mapped.filename)}


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize(
    "options", [{}, {"directed": True}, {"edge_columns": ["paid"], "label": "kind"}], ids=str
)
def test_preparing(faults, ending, options):
    cn.prepare(f"edges.{ending}", f"nodes.{ending}", to="store", **options)
    assert faults == []


def test_replacing_the_store_that_a_graph_came_from(faults):
    store = cn.prepare(cn.read_graph("edges.csv", "nodes.csv", edge_columns=["paid"]), to="store")
    cn.prepare(cn.read_graph(store), to=store)
    assert faults == []


@pytest.mark.parametrize(
    "options",
    [
        {"nodes": "nodes.csv", "report": "r.html"},
        {"nodes": "nodes.csv", "directed": True},
        {"checkpoint": "kept"},
        {"method": "cca-ssg", "checkpoint": "kept", "epochs": 1, "nodes": "nodes.csv"},
        {"method": "cca-ssg", "epochs": 1, "batch_size": 20},
    ],
    ids=str,
)
def test_embedding_aligning_and_transforming(faults, options):
    model = cn.embed_to("edges.csv", "v.parquet", save_model="model", **SMALL, **options)
    cn.embed_to("edges.csv", "w.parquet", model, nodes=options.get("nodes"))
    if "report" in options:
        cn.embed_to("edges.csv", "v.parquet", nodes="nodes.csv", align_to="w.parquet", **SMALL)
    assert faults == []


@pytest.mark.parametrize(
    "place", [(preparing, "finish_store"), (panels.FilePanel, "read")], ids=["store", "fit"]
)
def test_an_interrupted_run_removes_its_files_once_they_are_closed(monkeypatch, place):
    def stop(*_):
        raise KeyboardInterrupt

    def remove_as_windows(folder, **options):
        if held(os.path.realpath(folder)):
            raise PermissionError
        rmtree(folder, **options)

    rmtree, at_exit = shutil.rmtree, []
    monkeypatch.setattr(shutil, "rmtree", remove_as_windows)
    monkeypatch.setattr(leftovers, "atexit", SimpleNamespace(register=lambda *call: at_exit.append(call)))
    monkeypatch.setattr(*place, stop)
    with suppress(KeyboardInterrupt):
        cn.embed_to("edges.csv", "v.parquet", nodes="nodes.csv", **SMALL)
    assert list(Path().glob(".*"))
    for act, path in at_exit:
        act(path)
    assert not list(Path().glob(".*"))

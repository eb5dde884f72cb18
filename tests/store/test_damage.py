"""Stores with one bit changed."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

import canonode as cn
from canonode.files import checksums
from canonode.graph.record import Split
from canonode.store.manifest import DIGESTED, MANIFEST
from canonode.store.stored_graph import open_store, verify_store

FIRST = Path(__file__).parent / "first_store"


@pytest.fixture(params=["tables", "matrices"])
def store(request, planted, tmp_path):
    """Between them, the two have every kind of file."""
    if request.param == "matrices":
        graph = replace(planted(40), split=Split(*np.split(np.arange(40), [10, 20])))
        return cn.prepare(graph, to=tmp_path / "store").path
    edges = pa.table({"a": [*"pqrs"], "b": [*"qrsp"], "w": [1, -2, 3, 4], "t": [1, 2, 3, 4], "r": [*"xyxy"]})
    nodes = pa.table({"id": [*"srq"], "size": [1.5, 2.5, 9], "kind": [*"uvu"]})
    options = {"weight": "w", "signed": True, "time": "t", "relation": "r", "edge_columns": ["paid"]}
    edges = edges.append_column("paid", [[5.0, 6, 7, 8]])
    return cn.prepare(edges, nodes, to=tmp_path / "store", label="kind", **options).path


def as_the_release_wrote(store):
    manifest = json.loads((store / MANIFEST).read_bytes())
    del manifest["checksum"], manifest["checksums"]
    (store / MANIFEST).write_text(json.dumps(manifest))


def test_a_flip_in_any_file_is_refused_by_name(store, flip, tmp_path):
    for file in sorted(store.iterdir()):
        for at in np.linspace(0, file.stat().st_size - 1, 5, dtype=int).tolist():
            flip(file, at, at % 8)
            for use in (cn.read_graph, lambda path: cn.embed_to(path, tmp_path / "vectors.npz")):
                with pytest.raises(cn.InputError, match=rf"damaged \({file.name}.*prepare it again"):
                    use(store)
            flip(file, at, at % 8)
    assert [file.name for file in tmp_path.iterdir()] == ["store"]
    open_store(store)


def test_a_flip_in_any_byte_of_the_manifest_is_refused(store, flip):
    for at in range((store / MANIFEST).stat().st_size):
        flip(store / MANIFEST, at, 1)
        with pytest.raises(cn.InputError, match=rf"damaged \({MANIFEST}|{MANIFEST}.*damaged"):
            open_store(store)
        flip(store / MANIFEST, at, 1)


def test_each_piece_is_verified_by_one_rank(planted, tmp_path, flip, monkeypatch):
    monkeypatch.setattr(checksums, "_PIECE_BYTES", 100)
    file = cn.prepare(planted(40), to=tmp_path / "store").path / "neighbours.npy"
    finders = []
    for at in range(0, file.stat().st_size, 100):
        flip(file, at)
        for rank in range(3):
            try:
                verify_store(file.parent, rank, 3)
            except cn.InputError:
                finders.append(rank)
        flip(file, at)
    assert len(finders) == at // 100 + 1
    assert np.ptp(np.bincount(finders, minlength=3)) <= 1


def test_checksums_need_no_new_format(planted, tmp_path):
    store = cn.prepare(planted(40), to=tmp_path / "store").path
    assert json.loads((store / MANIFEST).read_bytes())["format_version"] == 1


def test_without_checksums_the_digest_covers_ids_edges_and_features(store, flip):
    as_the_release_wrote(store)
    open_store(store)
    for file in store.iterdir():
        if file.name.startswith((*DIGESTED, "keys.", "featurizer.")):
            content = file.read_bytes()
            ids = (content.find(ids) for ids in (b"pqrs", np.arange(40).tobytes()))
            at = max(ids) if file.name == "keys.arrow" else len(content) - 4
            flip(file, at)
            with pytest.raises(cn.InputError, match=rf"damaged \(.*{file.name}"):
                open_store(store)
            flip(file, at)


def test_without_checksums_no_number_leads_out_of_an_array(store):
    as_the_release_wrote(store)
    for file in store.glob("*.npy"):
        if (numbers := np.load(file, mmap_mode="r+")).dtype.kind == "i":
            numbers[1] ^= 2**20
            with pytest.raises(cn.InputError, match=rf"damaged \({file.name}"):
                open_store(store)
            numbers[1] ^= 2**20


@pytest.mark.parametrize("name", ["keys.arrow", "classes.arrow", "columns.0.arrow", "labels.npy", MANIFEST])
def test_a_flip_in_a_store_of_the_first_release_is_never_a_crash(tmp_path, flip, name):
    store, refusals = shutil.copytree(FIRST, tmp_path / "store"), []
    for at in range(0, (store / name).stat().st_size, 7):
        flip(store / name, at, at % 8)
        try:
            assert cn.read_graph(store).ids.tolist() == ["ann", "bob", "1", "2"]
        except cn.InputError as error:
            refusals.append(str(error))
        flip(store / name, at, at % 8)
    assert refusals
    assert [message for message in refusals if "damaged" not in message] == []

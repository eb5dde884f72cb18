"""Checkpoints with a zeroed page or a changed bit."""

import json
import shutil
from itertools import product

import numpy as np
import pytest

import canonode as cn
from canonode.pipeline import row_blocks
from canonode.scale.checkpoint import WORK_FOLDER, Checkpoint
from canonode.scale.distributed.ranks import Ranks

OPTIONS = {"auto": {}, "cca-ssg": {"epochs": 2}}


def zero_a_page(file):
    content = file.read_bytes()
    start = len(content) // 2 // 4096 * 4096
    end = min(start + 4096, len(content))
    file.write_bytes(content[:start] + bytes(end - start) + content[end:])


@pytest.mark.parametrize("method", OPTIONS)
def test_a_damaged_file_is_refused_and_a_mended_one_resumes(planted, tmp_path, monkeypatch, flip, method):
    store = cn.prepare(planted(80), to=tmp_path / "store")
    output, kept = tmp_path / "v.npz", tmp_path / "kept"

    def embed():
        cn.embed_to(store, output, method, checkpoint=kept, n_components=4, random_state=0, **OPTIONS[method])
        return cn.read_vectors(output).vectors

    def stop(*_):
        raise KeyboardInterrupt

    expected = embed()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(row_blocks, "_write", stop)
        embed()
    faults = [
        zero_a_page,
        lambda file: flip(file, file.stat().st_size - 1),
        lambda file: file.write_bytes(b""),
    ]
    for ending, fault in product([".json", ".state", ".panel"], faults):
        contents = {file: file.read_bytes() for file in kept.rglob(f"*{ending}")}
        for file in contents:
            fault(file)
        with pytest.raises(cn.InputError, match=rf"\{ending} in the checkpoint .* is damaged"):
            embed()
        for file, content in contents.items():
            file.write_bytes(content)
    np.testing.assert_array_equal(embed(), expected)


def test_a_flip_in_any_byte_of_the_manifest_is_refused(tmp_path, flip):
    Checkpoint(tmp_path, {"epochs": 20}, Ranks(), {"batch_size": 256})
    (file,) = tmp_path.glob("*.json")
    for at in range(file.stat().st_size):
        flip(file, at, 1)
        with pytest.raises(cn.InputError, match=r"checkpoint\.json in the checkpoint .* is damaged"):
            Checkpoint.chosen_in(tmp_path)
        flip(file, at, 1)
    assert Checkpoint.chosen_in(tmp_path) == {"batch_size": 256}


def test_a_checkpoint_without_checksums_is_left_to_its_release(tmp_path):
    (tmp_path / "canonode-checkpoint.json").write_text(json.dumps({"format_version": 1, "run": {}}))
    with pytest.raises(cn.InputError, match="Finish it with the version that began it"):
        Checkpoint(tmp_path, {}, Ranks())


def test_a_stop_while_a_checkpoint_is_cleared_leaves_no_half(tmp_path, monkeypatch):
    checkpoint = Checkpoint(tmp_path, {}, Ranks())
    checkpoint.save("step", {"result": 1})
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", lambda *_, **__: None)
        checkpoint.clear()
    assert not (tmp_path / WORK_FOLDER).exists()
    assert Checkpoint(tmp_path, {}, Ranks()).load("step") is None

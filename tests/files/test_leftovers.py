"""What a killed run leaves, and what a later one removes."""

import errno
import os
import shutil
import socket
from pathlib import Path

import pytest

import canonode as cn
from canonode.files import leftovers
from canonode.files.atomic import atomic_output, check_output
from canonode.files.leftovers import hidden_path
from canonode.pipeline import preparing, row_blocks


@pytest.fixture
def killed(monkeypatch):
    """Runs a call that is killed at a function: nothing is cleaned up, and the locks are free again."""

    def killed(call, owner, name, when=lambda *_: True):
        original = getattr(owner, name)

        def die(*arguments, **options):
            if when(*arguments):
                raise SystemExit
            return original(*arguments, **options)

        with monkeypatch.context() as patch:
            patch.setattr(leftovers, "discard", lambda _: None)
            patch.setattr(owner, name, die)
            with pytest.raises(SystemExit):
                call()

    return killed


def names(folder):
    return sorted(os.listdir(folder))  # noqa: PTH208


def test_a_later_run_removes_scratch_folders_and_parts(planted, tmp_path, killed):
    store, output = cn.prepare(planted(40), to=tmp_path / "store"), tmp_path / "v.npz"
    for call, *place in (
        (lambda: cn.embed_to(store, output, n_components=4), row_blocks, "fit_store"),
        (lambda: cn.embed_to(store, output, n_components=4), os, "fsync"),
        (lambda: cn.prepare(planted(40), to=tmp_path / "other"), preparing, "finish_store"),
    ):
        killed(call, *place)
        assert len(names(tmp_path)) >= 3
        cn.write_vectors(tmp_path / "later.csv", planted(4), [[1.0]] * 4)
        (tmp_path / "later.csv").unlink()
        assert names(tmp_path) == ["store"]


def test_a_store_that_was_moved_aside_comes_back(planted, tmp_path, killed):
    store = cn.prepare(planted(40), to=tmp_path / "store").path
    killed(lambda: cn.prepare(planted(80), to=store), Path, "rename", lambda _, to: to == store)
    assert not store.exists()
    check_output(tmp_path / "v.npz")
    assert names(tmp_path) == ["store"]
    assert cn.read_graph(store).n_nodes == 40


def test_what_is_in_use_or_not_ours_stays(tmp_path):
    for name in (".canonode-scratch.0123456789ab", ".v.0123456789ab.part", ".git", ".git.canonode-lock"):
        (tmp_path / name).write_bytes(b"\n".join(leftovers._machine()))
    with atomic_output(tmp_path / "v.csv"), hidden_path(tmp_path, "live") as folder:
        folder.mkdir()
        before = names(tmp_path)
        check_output(tmp_path / "v.csv")
        assert names(tmp_path) == before
    assert len(names(tmp_path)) == 5


@pytest.mark.skipif(not Path("/proc/sys/kernel/random/boot_id").exists(), reason="needs Linux")
def test_a_free_lock_counts_in_a_new_container_but_not_from_another_machine(tmp_path, killed, monkeypatch):
    def write():
        with atomic_output(tmp_path / "v.csv"):
            pass

    with monkeypatch.context() as patch:
        patch.setattr(leftovers, "_machine", lambda: [b"host elsewhere"])
        killed(write, os, "fsync")
    foreign = names(tmp_path)
    killed(write, os, "fsync")
    assert len(names(tmp_path)) == 2 * len(foreign) == 4
    monkeypatch.setattr(socket, "gethostname", lambda: "new container")
    check_output(tmp_path / "v.csv")
    assert names(tmp_path) == foreign


def test_without_locks_writing_works_and_nothing_is_swept(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    with atomic_output(tmp_path / "v.csv") as temporary:
        temporary.write_text("whole")
        check_output(tmp_path / "v.csv")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["whole"]


def test_what_cannot_be_removed_now_is_tried_again(tmp_path, monkeypatch):
    def refuse(_):
        raise PermissionError

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "rmtree", refuse)
        with hidden_path(tmp_path, "busy") as folder:
            folder.mkdir()
    assert folder.exists()
    check_output(tmp_path / "v.csv")
    assert names(tmp_path) == []

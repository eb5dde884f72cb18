import errno
import os
import signal
import sys
from pathlib import Path

import pytest
import torch

needs_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and pipes")


@pytest.fixture
def embed_again(run, tables, trained):
    """Leaves an earlier output and model, and gives a command that would replace both."""
    command = ["embed", *tables, *trained, "-o", "out.npz", "--save-model", "model"]
    run(*command)
    return [*command, "--seed", "1"]


@needs_posix
@pytest.mark.parametrize(("name", "code"), [("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 129)])
def test_a_signal_while_writing_leaves_the_earlier_files_and_no_other(
    run, embed_again, snapshot, monkeypatch, name, code
):
    def write_half(path, *_):
        path.write_bytes(b"half")
        signal.raise_signal(number)

    number, before = getattr(signal, name), snapshot()
    monkeypatch.setattr("canonode.vectors.vector_blocks._write_npz", write_half)
    inherited = signal.signal(number, marker := lambda *_: None)
    try:
        outcome = run(*embed_again, code=code)
        assert signal.getsignal(number) is marker
    finally:
        signal.signal(number, inherited)
    assert outcome.err.splitlines()[-1].startswith("Stopped.")
    assert snapshot() == before


@needs_posix
def test_ctrl_c_stops_a_training_process(start, tables, snapshot):
    Path("out.csv").write_text("earlier")
    before = snapshot()
    options = ["--method", "cca-ssg", "--dim", "16", "--set", "epochs=10000000", "-o", "out.csv"]
    # A test run in the background would hand on an ignored SIGINT.
    process = start(
        "embed", *tables, *options, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    assert process.stderr.readline().startswith("Read edges.csv")
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=120)[1]
    assert process.returncode == 130
    assert snapshot() == before


@pytest.mark.parametrize(("failing", "name"), [(1, "model"), (2, "out.npz")])
def test_a_full_disk_names_the_file_and_keeps_the_earlier_pair(
    refused, embed_again, snapshot, monkeypatch, failing, name
):
    flushes = []

    def fsync(descriptor):
        flushes.append(descriptor)
        if len(flushes) == failing:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    before = snapshot()
    monkeypatch.setattr(os, "fsync", fsync)
    assert refused(*embed_again).startswith(f"Error: Cannot write {name}: No space left")
    assert snapshot() == before


def throw(error):
    raise error


@pytest.mark.parametrize(
    ("fail", "message"),
    [
        (lambda: bytearray(2**60), "Out of memory. Lower --dim"),
        (lambda: torch.empty(2**58), "Out of memory. Lower --dim"),
        (lambda: throw(torch.OutOfMemoryError("CUDA out of memory.\nTried to allocate")), "Out of memory"),
        (lambda: throw(OSError(errno.EIO, "Input/output error", "share")), "Input/output error: 'share'"),
    ],
)
def test_a_failure_of_the_machine_is_a_short_message(refused, tables, trained, monkeypatch, fail, message):
    monkeypatch.setattr("canonode.CCASSG._fit", lambda *_: fail())
    assert message in refused("embed", *tables, *trained, "-o", "out.csv")


def test_a_fault_is_not_passed_off_as_bad_input(run, tables, trained, monkeypatch):
    monkeypatch.setattr("canonode.CCASSG._fit", lambda *_: throw(RuntimeError("shapes differ")))
    assert "RuntimeError: shapes differ" in run("embed", *tables, *trained, "-o", "out.csv", code=1).err


@needs_posix
def test_a_broken_pipe_is_quiet(start, tables):
    reader, writer = os.pipe()
    os.close(reader)
    process = start("inspect", "edges.csv", stdout=writer)
    os.close(writer)
    assert process.communicate()[1] == ""
    assert process.returncode == 141

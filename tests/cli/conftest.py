import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from canonode.cli import main


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run(capsys):
    """Runs a command in this process, and checks its exit code."""

    def run(*arguments, code=0):
        outcome = Outcome(main([str(argument) for argument in arguments]), *capsys.readouterr())
        assert outcome.code == code, outcome.err
        return outcome

    return run


@pytest.fixture
def refused(run):
    """Runs a command that must end on one line of error, and gives that line."""

    def refused(*arguments):
        outcome = run(*arguments, code=2)
        assert outcome.out == ""
        assert "Traceback" not in outcome.err
        assert outcome.err.splitlines()[-1].startswith("Error: ")
        return outcome.err.splitlines()[-1]

    return refused


@pytest.fixture
def start():
    """Starts `python -m canonode`, or the given Python code, in a new process."""
    started = []

    def start(*arguments, script=None, env=None, **streams):
        program = ["-m", "canonode"] if script is None else ["-c", script]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **streams}
        command = [sys.executable, *program, *arguments]
        started.append(subprocess.Popen(command, env={**os.environ, **(env or {})}, text=True, **streams))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def tables():
    """Writes 60 nodes in 3 groups and their edges, and gives the GRAPH arguments for them."""
    rng = np.random.default_rng(0)
    words = [
        ["red", "ripe", "apple", "pear"],
        ["fast", "steel", "bike", "car"],
        ["old", "long", "book", "poem"],
    ]
    nodes = [
        f"n{i},{rng.normal(i % 3):.3f},a {' '.join(rng.choice(words[i % 3], 4))},1,{'xyz'[i % 3]}"
        for i in range(60)
    ]
    edges = [f"n{i},n{(i + 3 * rng.integers(1, 20) + (k == 0)) % 60}" for i in range(60) for k in range(4)]
    Path("nodes.csv").write_text("\n".join(["id,size,about,version,group", *nodes, ""]))
    Path("edges.csv").write_text("\n".join(["source,target", *edges, ""]))
    return ["edges.csv", "--nodes", "nodes.csv", "--label", "group"]


@pytest.fixture
def trained():
    """Options for a very short training."""
    return ["--method", "cca-ssg", "--dim", "16", "--set", "epochs=3"]


@pytest.fixture
def snapshot(tmp_path):
    """Gives the bytes of every file in the test's folder, hidden ones too."""
    return lambda: {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

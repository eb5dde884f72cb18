import multiprocessing
import os
import socket
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from scipy import sparse

import canonode as cn
from canonode.cli import main

PROCESS = """
import os, signal, sys
from canonode.cli import main
from canonode.scale import checkpoint
from canonode.scale.distributed import halo
from canonode.scale.distributed import heartbeat

os.chdir(folder)
os.environ.update(environment)
os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
os.dup2(1, 2)
checkpoint.SECONDS_BETWEEN_SAVES = 0
halo._MESSAGE_BYTES = 50_000
heartbeat.LONGEST_SILENCE = silence
if fate:
    owner, name = {"save": (checkpoint.Checkpoint, "save"), "exchange": (halo.Halo, "fill_")}[fate[0]]
    original, calls = getattr(owner, name), []

    def doomed(*values):
        calls.append(None)
        if len(calls) == fate[1]:
            os.kill(os.getpid(), getattr(signal, fate[2]))
        return original(*values)

    setattr(owner, name, doomed)
exec(prelude)
sys.exit(main(arguments))
"""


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


@pytest.fixture
def launch(tmp_path_factory):
    """Runs a command on some ranks, and gives their exit codes and outputs. Forking saves the imports.

    `fate` has the last rank send itself a signal: at which kind of call, the how-manieth, and which signal.
    `prelude` is code that each runs first, and which finds its number in `rank`.
    """
    context, started = multiprocessing.get_context("forkserver"), []
    modules = ("cli.commands", "pipeline.to_file", "methods.graph_cca.estimator", "methods.cca_ssg.estimator")
    # A pretend GPU's first operation imports torch's compiler.
    context.set_forkserver_preload([*(f"canonode.{name}" for name in modules), "torch._dynamo"])
    logs = tmp_path_factory.mktemp("logs")

    def launch(*arguments, n_ranks=1, fate=None, silence=50, prelude="", port=None):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = port or free.getsockname()[1]
        for rank in range(n_ranks):
            environment = {
                "MASTER_ADDR": "127.0.0.1",
                "MASTER_PORT": port,
                "RANK": rank,
                "WORLD_SIZE": n_ranks,
            }
            values = {
                "arguments": list(arguments),
                "environment": {name: str(value) for name, value in environment.items()},
                "fate": fate if rank == n_ranks - 1 else None,
                "folder": Path.cwd(),
                "log": logs / str(rank),
                "prelude": prelude,
                "rank": rank,
                "silence": silence,
            }
            started.append(context.Process(target=exec, args=(PROCESS, values)))
            started[-1].start()
        ranks = started[-n_ranks:]
        for process in ranks[:-1] if fate and fate[2] == "SIGSTOP" else ranks:
            process.join(120)
        return [process.exitcode for process in ranks], [(logs / str(n)).read_text() for n in range(n_ranks)]

    yield launch
    for process in started:
        process.kill()
        process.join()


@pytest.fixture
def store(planted):
    """A store whose first nodes are hubs, so that the ranks get shares of unequal length."""
    graph = planted()
    hubs = sparse.coo_array(np.vstack([np.ones((3, 400)), np.zeros((397, 400))]))
    cn.prepare(cn.Graph.from_arrays(graph.adjacency + 2 * hubs, graph.features), to="store")
    return "store"

import gc
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import scipy
from pyarrow import parquet
from sklearn.base import BaseEstimator

import canonode as cn
from canonode.methods.registry import METHODS
from canonode.parameters import PlainEstimator

LIST_IMPORTS = """
import sys
from canonode.cli import main
code = main()
print(*sys.modules, file=sys.stderr)
sys.exit(code)
"""
HEAVY = {"torch", "sklearn", "scipy", "pyarrow", "numpy"}
UNUSED_BY_EMBED = {"sklearn", "pandas", "duckdb", "jinja2", "chardet", "torch._dynamo"}
UNUSED_BY_EMBED |= {"scipy.stats", "scipy.special"}
if not scipy.__version__.startswith("1.15."):  # There, scipy.sparse imports it.
    UNUSED_BY_EMBED.add("scipy.linalg")
UNUSED_BY_EMBED |= {f"canonode.{name}" for name in ("bench", "evaluation", "report.page")}
UNUSED_BY_EMBED |= {f"canonode.methods.{name}" for name in ("baselines", "cca_ssg", "recommender")}


@pytest.mark.parametrize(
    ("arguments", "shown", "unwanted"),
    [
        ("--version", f"canonode {cn.__version__}", HEAVY),
        ("--help", "transform", HEAVY),
        ("embed --help", "PARAMETER=VALUE", HEAVY),
        ("inspect edges.csv --nodes nodes.csv", "components", {"torch"}),
    ],
)
def test_a_command_imports_only_what_it_needs(start, tables, arguments, shown, unwanted):
    process = start(*arguments.split(), script=LIST_IMPORTS)
    out, err = process.communicate()
    assert process.returncode == 0, err
    assert shown in out
    assert not unwanted & set(err.split())


def test_the_program_embeds_as_python_does_without_the_libraries_that_it_does_not_use(start, run, tables):
    command = ["embed", *tables, "--dim", "8", "--seed", "3"]
    process = start(*command, "-o", "own.npz", "--save-model", "own", script=LIST_IMPORTS)
    run(*command, "-o", "guest.npz", "--save-model", "guest")
    err = process.communicate()[1]
    assert process.returncode == 0, err
    assert "torch" in err.split()
    assert not UNUSED_BY_EMBED & set(err.split())
    np.testing.assert_allclose(*(cn.read_vectors(f"{n}.npz").vectors for n in ("own", "guest")), atol=1e-5)
    assert cn.load("own").get_params() == cn.load("guest").get_params()


def test_the_program_reads_nanoseconds_from_a_typed_file(start, tables):
    times = pa.array(1_700_000_000_000_000_001 + 10**15 * np.arange(60), pa.timestamp("ns"))
    parquet.write_table(pa.table({"id": [f"n{i}" for i in range(60)], "seen": times}), "typed.csv")
    process = start("embed", "edges.csv", "--nodes", "typed.csv", "-o", "out.npz")
    out, err = process.communicate()
    assert "1 date" in out, err


def test_a_command_that_python_calls_leaves_the_interpreter_as_it_was(run, tables):
    frozen = gc.get_freeze_count()
    run("embed", *tables, "-o", "out.npz")
    assert (gc.isenabled(), gc.get_freeze_count(), PlainEstimator.is_enough) == (True, frozen, False)
    assert isinstance(cn.GraphCCA(), BaseEstimator)


@pytest.mark.parametrize("kind", dict.fromkeys([*METHODS.values(), cn.Recommender]))
def test_the_programs_plain_base_handles_parameters_as_scikit_learns_does(kind):
    plain = type("Plain", (PlainEstimator,), {"__init__": kind.__init__})
    twin = plain().set_params(random_state=7).__sklearn_clone__()
    assert list(twin.get_params().items()) == list(kind(random_state=7).get_params().items())


@pytest.mark.parametrize("command", ["", "check", "similar", "bench"])
def test_the_help_shows_no_type_beside_a_switch(run, command):
    shown = run(*command.split(), "--help").out
    assert "--help" in shown
    assert "<bool>" not in shown


def test_the_help_groups_the_commands_by_job(run):
    shown = re.sub(r"\x1b\[[\d;]*m", "", run("--help").out)
    panels = re.findall(r"^╭─ (.+?) ─.*\n((?:│.*\n)+)", shown, re.MULTILINE)
    assert [(title, re.findall(r"^│ (\w+)", rows, re.MULTILINE)) for title, rows in panels] == [
        ("Options", []),
        ("Start here", ["demo", "inspect"]),
        ("Make vectors", ["embed", "transform", "prepare"]),
        ("Judge vectors and methods", ["check", "evaluate", "report", "bench"]),
        ("Ask the vectors", ["similar", "clusters", "labels", "links"]),
        ("Recommend from the graph", ["recommend"]),
    ]


def test_no_arguments_show_the_help(run):
    assert run().out == run("--help").out != ""


@pytest.mark.skipif(sys.platform == "win32", reason="needs control characters in a file name")
def test_users_text_is_neither_markup_nor_a_control_sequence(run, refused, trained):
    edges, column = "[bold]\x1b[2J\n.csv", "[/red]:smile:\x9b\u202e"
    Path(edges).write_text("source,target\na,b\nb,c\nc,d\n")
    rows = ["a,1.5,u", "b,2.5,u", "c,7.5,v", "d,0.5,v", "[/b]\x1b]0;x\x07,9.5,[i]\x1b[31m"]
    Path("nodes.csv").write_text("\n".join([f"id,{column},kind", *rows]), encoding="utf-8")
    graph = [edges, "--nodes", "nodes.csv", "--label", "kind"]
    inspected = run("inspect", *graph)
    embedded = run("embed", *graph, *trained, "-o", "[u]\x1b[H.csv")
    errors = [refused("inspect", "[/x]\x1b[2J"), refused("inspect", edges, "[/y]\x1b[2J")]
    text = "".join([*inspected[1:], *embedded[1:], *errors])
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]", text)
    for spelled in (
        r"[bold]\x1b[2J\n.csv",
        r"[/red]:smile:\x9b\u202e",
        r"[u]\x1b[H.csv",
        "[/b]",
        "[/x]",
        "[/y]",
    ):
        assert spelled in text


def test_text_that_the_stream_cannot_encode_is_escaped(start):
    Path("edges.csv").write_text("source,target\n東京,東京\na,b\n", encoding="utf-8")
    process = start("inspect", "edges.csv", env={"PYTHONIOENCODING": "ascii"})
    assert r"'\u6771\u4eac'" in process.communicate()[0]
    assert process.returncode == 0


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar_with_the_loss(start, tables, trained):
    screen, terminal = os.openpty()
    env = {"TERM": "xterm", "COLUMNS": "100", "PYTHONIOENCODING": "utf-8"}
    process = start("embed", *tables, *trained, "-o", "out.npz", stderr=terminal, env=env)
    os.close(terminal)
    drawn = b""
    with suppress(OSError):  # Linux ends a terminal's output with an error.
        while chunk := os.read(screen, 4096):
            drawn += chunk
    os.close(screen)
    text = drawn.decode()
    assert process.wait() == 0, text
    assert "Reading" in text
    assert re.search(r"Epoch 3/3, loss -?\d[^\n]*━", text)
    assert text.rindex("\x1b[?25h") > text.rindex("\x1b[?25l"), "the cursor stayed hidden"
    assert "\x1b" not in process.stdout.read()

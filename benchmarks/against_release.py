"""A fit, or the default's whole command, beside an earlier release's. They take turns, as speeds drift.

mkdir release && git archive 2514161 | tar -x -C release
python benchmarks/against_release.py release
python benchmarks/against_release.py release --method cca-ssg  # with each graph's recipe
python benchmarks/against_release.py release --commands  # on the files in CANONODE_DATA
"""

import compileall
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from planted import generate
from tables import PUBLISHED, parser_for, print_header, print_row, seconds_of

GRAPHS = [*PUBLISHED, "facebook", "blogcatalog", "actor", "pubmed_nofeatures", "planted"]
CORA_TABLES = "cora-tables"
HERE = Path(__file__).parents[1]
PLANTED_NODES = 200_000
# Only public names, which every release has.
FITTER = """
import functools, os, sys, time
import canonode as cn
from canonode.evaluation import load_dataset

@functools.lru_cache(1)
def load(name):
    if os.path.isdir(name):
        return cn.read_graph(f"{name}/edges.parquet", f"{name}/nodes.parquet")
    return load_dataset(name)

def fit(graph, name, **settings):
    if sys.argv[1] == "auto":
        cn.embed(graph, random_state=0)
    else:
        cn.CCASSG.from_recipe(name, random_state=0, **settings).fit_transform(graph)

warm = set()
for name in map(str.strip, sys.stdin):
    graph, start = load(name), time.perf_counter()
    fit(graph, name, **({} if name in warm else {"epochs": 2}))  # The first fit only warms up.
    warm.add(name)
    print(time.perf_counter() - start, flush=True)
"""


def environment_of(checkout: Path) -> dict[str, str]:
    return os.environ | {"PYTHONPATH": str(checkout / "src")}


def fitter_in(checkout: Path, method: str = "auto") -> subprocess.Popen:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return subprocess.Popen([sys.executable, "-c", FITTER, method], env=environment_of(checkout), **pipes)


def fit_seconds(fitter: subprocess.Popen, name: str) -> float:
    print(name, file=fitter.stdin)
    return float(fitter.stdout.readline())


def run_python(checkout: Path, *arguments: str | Path) -> None:
    subprocess.run(
        [sys.executable, *arguments], env=environment_of(checkout), capture_output=True, check=True
    )


def files_of(name: str) -> list[str | Path]:
    data = Path(os.environ["CANONODE_DATA"])
    if name == CORA_TABLES:
        return [data / "tables/cora/cora.cites", "--nodes", data / "tables/cora/cora.content", "--label=-1"]
    return [data / "graphs" / f"{name}.npz"]


def report_commands(names: list[str], release: Path, rounds: int, folder: Path) -> None:
    """`canonode embed` from the interpreter's start to its exit, and the fit alone in a warm process."""
    for checkout in release, HERE:
        compileall.compile_dir(checkout / "src", quiet=1)  # As an installer does.
    ratios = ("release over import", "now over import")
    print_header("input", "import torch, s", "release, s", "now, s", *ratios, "the fit now, s")
    with fitter_in(HERE) as fitter:
        for name in names:
            fits = [fit_seconds(fitter, name.removesuffix("-tables")) for _ in range(rounds + 1)]
            embed = ("-m", "canonode", "embed", *files_of(name), "-o", folder / "vectors.parquet")
            turns = [(HERE, "-c", "import torch"), (release, *embed), (HERE, *embed)]
            bare, *whole = np.transpose([[seconds_of(run_python, *t) for t in turns] for _ in range(rounds)])
            columns = (bare, *whole, *(whole / bare), fits[1:])
            print_row(name, *(f"{np.median(values):.2f}" for values in columns))


def report_fits(names: list[str], release: Path, rounds: int, folder: Path, method: str) -> None:
    print_header("graph", "release, s", "now, s", "median ratio")
    with fitter_in(release, method) as old, fitter_in(HERE, method) as new:
        for name in names:
            if name == "planted":
                generate(folder, PLANTED_NODES, 10 * PLANTED_NODES)
            source = str(folder) if name == "planted" else name
            # The first round warms up.
            seconds = [[fit_seconds(one, source) for one in (old, new)] for _ in range(rounds + 1)]
            before, after = np.transpose(seconds[1:])
            print_row(name, *(f"{np.median(values):.2f}" for values in (before, after, after / before)))


def main() -> None:
    parser = parser_for(__doc__, ())
    parser.add_argument("release", type=Path, help="The folder of the other checkout.")
    parser.add_argument("--rounds", type=int, default=5)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--method", choices=["auto", "cca-ssg"], default="auto")
    what.add_argument("--commands", action="store_true", help="Time whole commands, beside `import torch`.")
    options = parser.parse_args()
    report = report_commands if options.commands else partial(report_fits, method=options.method)
    names = (
        [CORA_TABLES, *PUBLISHED]
        if options.commands
        else GRAPHS
        if options.method == "auto"
        else [*PUBLISHED]
    )
    with tempfile.TemporaryDirectory() as folder:
        report(options.datasets or names, options.release, options.rounds, Path(folder))


if __name__ == "__main__":
    main()

"""The default's fit over that of an earlier release. They take turns, as a machine's speed drifts.

mkdir release && git archive 2514161 | tar -x -C release
python benchmarks/against_release.py release
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from planted import generate
from tables import PUBLISHED, parser_for, print_header, print_row

GRAPHS = [*PUBLISHED, "pubmed", "facebook", "blogcatalog", "actor", "pubmed_nofeatures", "planted"]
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

for line in sys.stdin:
    graph, start = load(line.strip()), time.perf_counter()
    cn.embed(graph, random_state=0)
    print(time.perf_counter() - start, flush=True)
"""


def fitter_in(checkout: Path) -> subprocess.Popen:
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    return subprocess.Popen([sys.executable, "-c", FITTER], env=environment, **pipes)


def seconds_of(fitter: subprocess.Popen, name: str) -> float:
    print(name, file=fitter.stdin)
    return float(fitter.stdout.readline())


def main() -> None:
    parser = parser_for(__doc__, GRAPHS)
    parser.add_argument("release", type=Path, help="The folder of the other checkout.")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    print_header("graph", "release, s", "now, s", "median ratio")
    with (
        tempfile.TemporaryDirectory() as folder,
        fitter_in(options.release) as old,
        fitter_in(Path(__file__).parents[1]) as new,
    ):
        for name in options.datasets:
            if name == "planted":
                generate(Path(folder), PLANTED_NODES, 10 * PLANTED_NODES)
            source = folder if name == "planted" else name
            # The first round warms up.
            rounds = [[seconds_of(one, source) for one in (old, new)] for _ in range(options.rounds + 1)]
            before, after = np.transpose(rounds[1:])
            print_row(name, *(f"{np.median(values):.2f}" for values in (before, after, after / before)))


if __name__ == "__main__":
    main()

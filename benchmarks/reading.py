"""Time `read_graph` on a large CSV of text ids, against pyarrow parsing and dictionary-encoding it.

Each measurement runs in a fresh process, so that its peak memory is its own. Exits 1 on a missed target.

    python benchmarks/reading.py [--edges N] [--nodes N] [--repeats N]
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from canonode.bench.peak_memory import peak_bytes

MAX_RATIO = 3.0
MAX_GIGABYTES = 1.5


def write_edges(path, n_edges, n_nodes):
    rng = np.random.default_rng(0)
    numbers = pa.array(rng.choice(10**9, n_nodes, replace=False)).cast(pa.string())
    ids = pc.binary_join_element_wise("user", numbers, "_")
    plain = csv.WriteOptions(include_header=False, quoting_style="none")
    with path.open("wb") as file:
        file.write(b"source,target\n")
        for start in range(0, n_edges, 500_000):
            ends = rng.integers(n_nodes, size=(2, min(500_000, n_edges - start)))
            csv.write_csv(pa.table({"source": ids.take(ends[0]), "target": ids.take(ends[1])}), file, plain)


def parse_and_encode(path):
    return [column.dictionary_encode() for column in csv.read_csv(path).columns]


def measure(reader, path):
    from canonode.reading.graph_reader import read_graph

    start = time.perf_counter()
    result = read_graph(path) if reader == "canonode" else parse_and_encode(path)
    seconds = time.perf_counter() - start
    gigabytes = peak_bytes() / 1e9
    print(json.dumps({"seconds": seconds, "gigabytes": gigabytes, "edges": getattr(result, "n_edges", None)}))


def in_fresh_process(reader, path):
    command = [sys.executable, __file__, "--measure", reader, str(path)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(*arguments.measure)
        return 0
    runs = {"pyarrow": [], "canonode": []}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "edges.csv"
        write_edges(path, arguments.edges, arguments.nodes)
        print(f"{arguments.edges:,} rows, {arguments.nodes:,} ids, {path.stat().st_size / 1e6:.0f} MB")
        for _ in range(arguments.repeats):
            for reader, results in runs.items():
                results.append(in_fresh_process(reader, path))
    seconds = {reader: np.median([run["seconds"] for run in results]) for reader, results in runs.items()}
    peaks = {reader: max(run["gigabytes"] for run in results) for reader, results in runs.items()}
    for reader in runs:
        print(f"{reader:9} median {seconds[reader]:.2f} s, peak {peaks[reader]:.2f} GB")
    ratio = seconds["canonode"] / seconds["pyarrow"]
    print(f"{runs['canonode'][0]['edges']:,} edges read in {ratio:.2f} times pyarrow's time")
    print(f"targets: {MAX_RATIO} times, {MAX_GIGABYTES} GB")
    return int(ratio > MAX_RATIO or peaks["canonode"] > MAX_GIGABYTES)


if __name__ == "__main__":
    sys.exit(main())

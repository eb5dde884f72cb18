"""Time `read_graph` on a large CSV of text ids, against pyarrow parsing and dictionary-encoding it.

Each measurement runs in a fresh process, so that its peak memory is its own. Then a wide table of categories
is timed from file to features, against one of numbers. Exits 1 on a missed target.

    python benchmarks/reading.py [--edges N] [--nodes N] [--columns N] [--repeats N] [--only long|wide]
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

MAX_RATIO = 1.5
MAX_GIGABYTES = 1.5
MAX_WIDE_RATIO = 2.0
WIDE_ROWS = 300
# The columns take these in turn. "{}" is the column's number, so that those spellings are its own.
LEVELS = (
    ("a", "b", "c", "d", "e"),
    ("AA", "AB", "BB", ""),
    ("Red", "Dark green", "Light blue", "N/A"),
    ("yes", "no", "maybe"),
    ("18-24", "25-34", "35-49", "50+"),
    tuple(f"q{{}}_level_{level}" for level in range(8)),
)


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


def write_wide(path, columns):
    ids = [f"n{row}" for row in range(WIDE_ROWS)]
    table = pa.table({"id": ids} | {f"c{at}": cells for at, cells in enumerate(columns)})
    csv.write_csv(table, path, csv.WriteOptions(quoting_style="none"))
    return path


def misses_wide_target(n_columns, repeats):
    from canonode.features.featurizer import Featurizer
    from canonode.reading.graph_reader import read_graph

    rng, edges = np.random.default_rng(0), [(f"n{row - 1}", f"n{row}") for row in range(1, WIDE_ROWS)]
    levels = ([level.format(at) for level in LEVELS[at % len(LEVELS)]] for at in range(n_columns))
    tables = {
        "numbers": rng.normal(size=(n_columns, WIDE_ROWS)).round(4),
        "categories": [rng.choice(own, WIDE_ROWS) for own in levels],
    }
    runs, summaries = {kind: [] for kind in tables}, {}
    with tempfile.TemporaryDirectory() as folder:
        paths = {kind: write_wide(Path(folder) / f"{kind}.csv", cells) for kind, cells in tables.items()}
        # The first round also pays for imports, and is not counted.
        for _ in range(repeats + 1):
            for kind, path in paths.items():
                start = time.process_time()
                summaries[kind] = Featurizer.fit(read_graph(edges, path))[0].summary
                runs[kind].append(time.process_time() - start)
    seconds = {kind: np.median(times[1:]) for kind, times in runs.items()}
    for kind in runs:
        print(f"{WIDE_ROWS} rows of {kind:10} median {seconds[kind]:.2f} s of CPU: {summaries[kind]}")
    ratio = seconds["categories"] / seconds["numbers"]
    print(f"categories take {ratio:.2f} times as long; target: {MAX_WIDE_RATIO} times")
    return ratio > MAX_WIDE_RATIO


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--edges", type=int, default=10_000_000)
    parser.add_argument("--nodes", type=int, default=1_000_000)
    parser.add_argument("--columns", type=int, default=5000)
    parser.add_argument("--only", choices=("long", "wide"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        measure(*arguments.measure)
        return 0
    missed = arguments.only != "wide" and misses_long_target(arguments)
    missed |= arguments.only != "long" and misses_wide_target(arguments.columns, arguments.repeats)
    return int(missed)


def misses_long_target(arguments):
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
    return ratio > MAX_RATIO or peaks["canonode"] > MAX_GIGABYTES


if __name__ == "__main__":
    sys.exit(main())

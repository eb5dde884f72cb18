"""Whether commands keep to --memory, on inputs that are hard to plan for. Linux only.

python benchmarks/memory.py [WORD...]

With words, it runs only the cases whose names have one. It exits with 1 if a limit is exceeded, or if work
is refused that should fit.
"""

import argparse
import shutil
import sqlite3
import tempfile
from collections.abc import Callable
from contextlib import chdir, closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from large import measure
from pyarrow import csv, parquet
from scipy import sparse
from tables import print_header, print_row

Random = np.random.Generator


def random_edges(rng: Random, n_nodes: int, n_edges: int, **columns: Any) -> pa.Table:
    return pa.table({end: rng.integers(n_nodes, size=n_edges) for end in ("source", "target")} | columns)


def write_csv(table: pa.Table, name: str) -> None:
    with pa.output_stream(name) as file:
        csv.write_csv(table, file, csv.WriteOptions(quoting_style="none"))


def texts(rng: Random, vocabulary: list[str], gap: str, lengths: Any) -> list[str]:
    terms = np.array(vocabulary, object)
    return [gap.join(terms[rng.integers(len(terms), size=length)]) for length in lengths]


def words(rng: Random, first_letter: str, count: int) -> list[str]:
    return texts(rng, [chr(ord(first_letter) + at) for at in range(26)], "", [6] * count)


def with_nodes(rng: Random, name: str, **columns: Any) -> None:
    nodes = pa.table(columns)
    nodes = nodes.add_column(0, "id", [np.arange(len(nodes))])
    (parquet.write_table if name.endswith(".parquet") else write_csv)(nodes, name)
    write_csv(random_edges(rng, len(nodes), 5 * len(nodes)), "edges.csv")


def grid(rng: Random) -> None:
    nodes = np.arange(700 * 700).reshape(700, 700)
    sources = np.concatenate([nodes[:, :-1].ravel(), nodes[:-1].ravel()])
    targets = np.concatenate([nodes[:, 1:].ravel(), nodes[1:].ravel()])
    write_csv(pa.table({"source": sources, "target": targets}).sort_by("source"), "edges.csv")


def shuffled(rng: Random) -> None:
    parquet.write_table(random_edges(rng, 150_000, 1_500_000), "edges.parquet")


def long_edges(rng: Random) -> None:
    edges = random_edges(rng, 500_000, 6_000_000, weight=rng.integers(1, 9, 6_000_000))
    parquet.write_table(edges, "edges.parquet")


def text_parts(rng: Random) -> None:
    """Sorted, so that the first rows have few ids and compress best."""
    names = pa.array([f"customer-{number:012d}" for number in range(400_000)])
    edges = random_edges(rng, len(names), 3_000_000).sort_by("source")
    edges = pa.table({end: names.take(edges[end]) for end in edges.column_names})
    Path("edges").mkdir()
    for number in range(3):
        write_csv(edges.slice(number * 10**6, 10**6), f"edges/part-{number}.csv.zst")


def chinese(rng: Random) -> None:
    with_nodes(rng, "nodes.csv", text=texts(rng, list(map(chr, range(0x4E00, 0x59B8))), "", [250] * 40_000))


def late_russian(rng: Random) -> None:
    """The first rows show nothing of the long texts."""
    lengths = np.where(np.arange(60_000) < 55_000, 3, 1500)
    with_nodes(rng, "nodes.parquet", text=texts(rng, words(rng, "\u0430", 30_000), " ", lengths))


def tags(rng: Random) -> None:
    with_nodes(rng, "nodes.csv", tags=texts(rng, words(rng, "a", 20_000), "|", [100] * 50_000))


def wide_matrix(rng: Random) -> None:
    arrays = {}
    for name, width, per_row in (("adj", 30_000, 5), ("attr", 50_000, 100)):
        entries = np.arange(30_000).repeat(per_row), rng.integers(width, size=30_000 * per_row)
        matrix = sparse.csr_array((np.ones(30_000 * per_row, np.float32), entries), (30_000, width))
        arrays |= {f"{name}_{part}": getattr(matrix, part) for part in ("data", "indices", "indptr", "shape")}
    np.savez_compressed("graph.npz", **arrays)


def one_hot(rng: Random) -> None:
    with_nodes(rng, "nodes.csv.gz", **{f"w{at}": (rng.random(20_000) < 0.01) * 1 for at in range(1500)})


def relations(rng: Random) -> None:
    kinds = pa.array(["pays", "calls", "follows", "blocks"]).take(rng.integers(4, size=1_500_000))
    details = {"kind": kinds, "day": rng.integers(1000, size=len(kinds)), "amount": rng.random(len(kinds))}
    parquet.write_table(random_edges(rng, 50_000, len(kinds), **details), "edges.parquet")


def database(rng: Random) -> None:
    schema = """
        CREATE TABLE users (id INTEGER PRIMARY KEY, age);
        CREATE TABLE items (id INTEGER PRIMARY KEY, price);
        CREATE TABLE orders (id INTEGER PRIMARY KEY, amount, user REFERENCES users, item REFERENCES items);
    """
    with closing(sqlite3.connect("shop.sqlite")) as shop, shop:
        shop.executescript(schema)
        for name, n_rows, width in (("users", 10_000, 2), ("items", 10_000, 2), ("orders", 60_000, 4)):
            rows = np.column_stack([np.arange(n_rows), rng.integers(10_000, size=(n_rows, width - 1))])
            shop.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * width)})", rows.tolist())


def lists(rng: Random) -> None:
    rows = rng.integers(200_000, size=(200_000, 40)).tolist()
    Path("lists.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


class Case(NamedTuple):
    """Each run is a command and its limit in MB. A limit below 0 is one that may be refused."""

    name: str
    generate: Callable[[Random], None]
    inputs: str
    runs: dict[str, int]


EDGE_OPTIONS = "--directed --relation kind --time day --edge-column amount"
CASES = [
    Case("sorted: a 700×700 grid, CSV", grid, "edges.csv", {"embed": 1500}),
    Case(
        "shuffled: 150,000 nodes without features, Parquet",
        shuffled,
        "edges.parquet",
        {"embed --save-model model": 900, "transform model": 900},
    ),
    Case("6 million weighted edges, Parquet", long_edges, "edges.parquet", {"prepare": 450}),
    Case("3 million sorted edges with text ids, zstd parts", text_parts, "edges", {"prepare": 450}),
    Case(
        "40,000 texts of 250 Chinese characters",
        chinese,
        "edges.csv --nodes nodes.csv",
        {"embed --save-model model": 1000, "transform model": 1000, "prepare": 600},
    ),
    Case(
        "Russian texts, the long ones last", late_russian, "edges.csv --nodes nodes.parquet", {"prepare": 600}
    ),
    Case(
        "50,000 lists of 100 tags",
        tags,
        "edges.csv --nodes nodes.csv",
        {"embed --method cca-ssg --dim 128 --set epochs=2": 900},
    ),
    Case("50,000 sparse features, npz", wide_matrix, "graph.npz", {"embed": 1900, "prepare": 350}),
    Case("1,500 one-hot columns, gzip", one_hot, "edges.csv --nodes nodes.csv.gz", {"embed": 800}),
    Case(
        "4 relations with times and amounts",
        relations,
        f"edges.parquet {EDGE_OPTIONS}",
        {"embed": 1000, "prepare": 400},
    ),
    Case("a SQLite database of 80,000 rows", database, "shop.sqlite", {"embed": 1000}),
    Case("adjacency lists of 8 million edges", lists, "lists.txt --layout lists", {"prepare": -450}),
]


def keeps_to(case: Case, command: str, limit: int) -> bool:
    output = Path("store" if command == "prepare" else "vectors.parquet")
    arguments = [*command.split(), *case.inputs.split(), "-o", output, f"--memory={abs(limit)}MB"]
    usage = measure("-m", "canonode", *arguments, may_refuse=True)
    is_done, is_within = output.exists(), usage.own_bytes <= abs(limit) * 10**6
    outcome = ("done" if is_done else "refused") + ", EXCEEDED" * (not is_within)
    name = command.split()[0] + " with CCA-SSG" * ("cca-ssg" in command)
    print_row(
        case.name,
        name,
        abs(limit),
        f"{usage.own_bytes / 1e6:.0f}",
        outcome if is_done else f"{outcome} after {usage.seconds:.0f} s",
    )
    shutil.rmtree(output) if output.is_dir() else output.unlink(missing_ok=True)
    return is_within and (is_done or limit < 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("words", nargs="*", default=[""])
    parser.add_argument("--folder", default=tempfile.gettempdir(), help="on a disk, not in memory")
    options, results = parser.parse_args(), []
    print_header("input", "command", "limit, MB", "own memory, MB", "outcome")
    for case in (case for case in CASES if any(word in case.name for word in options.words)):
        with tempfile.TemporaryDirectory(dir=options.folder) as folder, chdir(folder):
            case.generate(np.random.default_rng(0))
            results += [keeps_to(case, *run) for run in case.runs.items()]
    raise SystemExit(not all(results))


if __name__ == "__main__":
    main()

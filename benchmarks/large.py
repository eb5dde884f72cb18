"""Time, memory and recovery of planted groups on large generated graphs. Linux only.

python benchmarks/large.py growth [--nodes N...] [--memory SIZE] [--rounds N] [--cleora] [--release FOLDER]
python benchmarks/large.py ranks [--nodes N...] [--method NAME] [--rounds N]
"""

import argparse
import compileall
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from planted import N_FEATURES, N_GROUPS, generate, groups_of
from pyarrow import parquet
from scipy import sparse
from tables import print_header, print_row

import canonode
from canonode import Graph
from canonode.evaluation import standard_probe

EDGES_A_NODE = 10
SCORED_NODES = 50_000
# The tables, the store, the panels and the vectors.
DISK_BYTES_A_NODE = 4500
CLEORA = """
import sys, numpy as np, pyarrow as pa, pyarrow.compute as pc, pycleora
from pyarrow import parquet
edges, output, iterations = sys.argv[1:]
lines = (
    line
    for batch in parquet.ParquetFile(edges).iter_batches()
    for line in pc.binary_join_element_wise(*(ends.cast("string") for ends in batch.columns), " ").to_pylist()
)
graph = pycleora.SparseMatrix.from_iterator(lines, "complex::reflexive::node")
options = {} if iterations == "default" else {"num_iterations": int(iterations), "whiten": False}
vectors = np.asarray(pycleora.embed(graph, feature_dim=128, **options), np.float32)
vector = pa.FixedSizeListArray.from_arrays(vectors.ravel(), 128)
table = pa.table({"id": pa.array(graph.entity_ids).cast("int64"), "vector": vector})
parquet.write_table(table, output, use_dictionary=False, compression="none", write_statistics=False)
"""
BY_MESSAGES = """
import runpy, sys
from canonode.cli.process import importing, own_process
with own_process(), importing():
    from canonode.scale.distributed import shared_panels
shared_panels.FEWEST_ROWS = sys.maxsize
runpy.run_module("canonode", run_name="__main__")
"""


class Usage(NamedTuple):
    """Own memory is anonymous and shared pages, read 50 times a second. Resident adds mapped page cache."""

    seconds: float
    own_bytes: int
    resident_bytes: int


def measure(
    *arguments: object, threads: int | None = None, checkout: Path | None = None, may_refuse: bool = False
) -> Usage:
    environment = os.environ | ({"OMP_NUM_THREADS": str(threads)} if threads else {})
    environment |= {"PYTHONPATH": str(checkout.resolve() / "src")} if checkout else {}
    start, own, resident = time.perf_counter(), 0, 0
    process = subprocess.Popen([sys.executable, *map(str, arguments)], env=environment, stdout=sys.stderr)
    while process.poll() is None:
        with suppress(OSError, KeyError):
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            sizes = {line.split(":")[0]: 1024 * int(line.split()[1]) for line in lines if line.endswith("kB")}
            own, resident = max(own, sizes["RssAnon"] + sizes["RssShmem"]), sizes["VmHWM"]
        time.sleep(0.02)
    if process.returncode not in (0, 2 * may_refuse):
        raise SystemExit(f"The run failed with exit code {process.returncode}.")
    return Usage(time.perf_counter() - start, own, resident)


def recovery(path: Path, n_nodes: int) -> str:
    """The standard probe's accuracy on the groups of the lowest ids, which are a random sample of nodes."""
    table = parquet.read_table(path, filters=[("id", "<", min(SCORED_NODES, n_nodes))]).sort_by("id")
    columns = [column.combine_chunks() for column in table.columns[1:]]
    vectors = (
        np.column_stack(columns) if len(columns) > 1 else np.reshape(columns[0].flatten(), (len(table), -1))
    )
    graph = Graph.from_arrays(sparse.csr_array((len(table), len(table))))
    labelled = replace(graph, labels=groups_of(table["id"].to_numpy()), classes=np.arange(N_GROUPS))
    return f"{100 * standard_probe(vectors, labelled).test:.1f}"


def growth(folder: Path, n_nodes: int, options: argparse.Namespace) -> None:
    edges, nodes, output = (folder / f"{name}.parquet" for name in ("edges", "nodes", "vectors"))
    ours = ["-m", "canonode", "embed", edges, "--nodes", nodes, "--dim", N_FEATURES, "-o", output]
    runs = {"default": ours}
    if options.memory:
        runs = {f"--memory {options.memory}": [*ours, "--memory", options.memory]}
    if options.release:
        runs["the release"] = next(iter(runs.values()))
    if options.cleora:
        runs["pycleora, its defaults"] = ["-c", CLEORA, edges, output, "default"]
        runs["pycleora, 4 steps without whitening"] = ["-c", CLEORA, edges, output, 4]
    usages, scores = {name: [] for name in runs}, {}
    for _ in range(options.rounds):
        for name, command in runs.items():
            usages[name].append(
                measure(*command, checkout=options.release if name == "the release" else None)
            )
            scores[name] = scores.get(name) or recovery(output, n_nodes)
            output.unlink()
    for name in runs:
        seconds, *sizes = np.median(usages[name], 0)
        print_row(f"{n_nodes:,}", name, f"{seconds:.1f}", *(f"{s / 1e9:.2f}" for s in sizes), scores[name])
    print_row(f"{n_nodes:,}", "features alone", "", "", "", recovery(nodes, n_nodes))


def ranks(folder: Path, n_nodes: int, options: argparse.Namespace) -> None:
    """The ceiling is what the machine gives two lone ranks, each doing the whole job at the same time.

    By messages, the ranks send their rows over loopback, as those on two machines would over the network.
    """
    compileall.compile_dir(Path(canonode.__file__).parent, quiet=1)  # As an installer does.
    tables, store = [folder / "edges.parquet", "--nodes", folder / "nodes.parquet"], folder / "store"
    measure("-m", "canonode", "prepare", *tables, "-o", store)
    torchrun = (
        "-m torch.distributed.run --rdzv-backend=c10d --rdzv-endpoint=127.0.0.1:0 --local-addr=127.0.0.1"
    )
    embed = ["embed", store, f"--method={options.method}", f"--dim={N_FEATURES}", "--device=cpu", "-o"]

    def seconds(n_ranks: int, name: str, program: Sequence[str] = ("-m", "canonode")) -> float:
        launch = [*torchrun.split(), f"--nproc-per-node={n_ranks}", *program]
        return measure(*launch, *embed, folder / f"{name}.parquet", threads=1).seconds

    def one_round() -> tuple[float, ...]:
        for path in set(folder.glob("*.parquet")) - {*tables}:
            path.unlink()
        os.sync()
        one, two = seconds(1, "one"), seconds(2, "two")
        by_messages = seconds(2, "sent", ("--no-python", sys.executable, "-c", BY_MESSAGES))
        with ThreadPoolExecutor(2) as pool:
            ceiling = 2 * one / max(pool.map(seconds, (1, 1), ("first", "second")))
        return one, two, one / two, one / by_messages, ceiling

    figures = np.median([one_round() for _ in range(options.rounds)], 0)
    scores = " and ".join(recovery(folder / f"{name}.parquet", n_nodes) for name in ("one", "two"))
    print_row(f"{n_nodes:,}", options.method, *(f"{figure:.2f}" for figure in figures), scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("case", choices=["growth", "ranks"])
    parser.add_argument("--nodes", type=int, nargs="+", default=[10**6])
    parser.add_argument("--memory")
    parser.add_argument("--rounds", type=int, default=1, help="let the runs take turns, and give medians")
    parser.add_argument("--cleora", action="store_true", help="also run pycleora, which must be installed")
    parser.add_argument("--release", type=Path, help="also run the earlier checkout in this folder")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--folder", default=tempfile.gettempdir(), help="on a disk, not in memory")
    options = parser.parse_args()
    need, free = DISK_BYTES_A_NODE * max(options.nodes), shutil.disk_usage(options.folder).free
    if need > free:
        raise SystemExit(
            f"This needs {need / 1e9:.0f} GB, and {options.folder} has {free / 1e9:.0f} GB free."
        )
    if options.case == "growth":
        print_header("nodes", "run", "seconds", "own GB", "resident GB", "groups recovered, %")
    else:
        figures = ("one rank, s", "two ranks, s", "speed-up", "by messages", "ceiling")
        print_header("nodes", "method", *figures, "groups recovered, %")
    for n_nodes in options.nodes:
        with tempfile.TemporaryDirectory(dir=options.folder) as folder:
            generate(Path(folder), n_nodes, EDGES_A_NODE * n_nodes)
            os.sync()
            {"growth": growth, "ranks": ranks}[options.case](Path(folder), n_nodes, options)


if __name__ == "__main__":
    main()

"""The paper's graphs, and the timing and printing that the benchmarks share."""

import argparse
import time
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import torch

PUBLISHED = {
    "cora": 84.2,
    "citeseer": 73.1,
    "pubmed": 81.6,
    "computers": 88.74,
    "photo": 93.14,
    "cs": 93.31,
    "physics": 95.38,
}


def parser_for(description: str | None, datasets: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--datasets", nargs="+", default=list(datasets))
    return parser


def print_header(*cells: str) -> None:
    # A virtual machine may name only the brand, and then the instruction set tells the generations apart.
    processor = f"{torch.cpu.get_capabilities()['cpu_name']} with {torch.backends.cpu.get_cpu_capability()}"
    print(f"{processor}, torch {torch.__version__} on {torch.get_num_threads()} threads\n")
    print_row(*cells)
    print_row(*["---"] * len(cells))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def percent(accuracies: Sequence[float]) -> str:
    """Mean ± standard deviation."""
    return f"{100 * np.mean(accuracies):.2f} ± {100 * np.std(accuracies):.2f}"


def seconds_of(work: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start

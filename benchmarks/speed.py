"""Whole fits of CCA-SSG and of the default method, against plain PyTorch Geometric training.

The three take turns on each graph, and each figure is a median over the rounds. The baseline's time is
estimated from a few epochs. Run it while nothing else does.
"""

import math
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from statistics import geometric_mean, median

import numpy as np
import torch
from tables import PUBLISHED, parser_for, print_header, print_row, seconds_of
from torch.utils.flop_counter import FlopCounterMode

from canonode import CCASSG, Graph, GraphCCA
from canonode.bench.peak_memory import peak_bytes
from canonode.evaluation import load_dataset
from canonode.kernels.dense import matmul, uses_blas
from canonode.kernels.hardware import has_bfloat16


def product_rate(dtype: torch.dtype) -> float:
    """The best operations a second of a 4096×512×512 product."""
    left, right = torch.randn(4096, 512).to(dtype), torch.randn(512, 512).to(dtype)
    out = torch.empty_like(left)
    return 2 * 4096 * 512 * 512 / min(seconds_of(lambda: matmul(left, right, out=out)) for _ in range(100))


def operations_per_epoch(graph: Graph, name: str, precision: str) -> int:
    """What the dense products of one epoch really execute. Sparse products are not counted."""

    def of_added_product(_: object, left: torch.Size, right: torch.Size, **__: object) -> int:
        return 2 * math.prod(left) * right[-1]

    # The counter cannot see oneDNN's float32 products, which are the same as those in bfloat16.
    counted = precision if uses_blas(torch.empty(0)) else "bfloat16"
    in_place = dict.fromkeys([torch.ops.aten.addmm_, torch.ops.aten.baddbmm_], of_added_product)
    totals = []
    with FlopCounterMode(display=False, custom_mapping=in_place) as counter:
        model = CCASSG.from_recipe(name, epochs=1, precision=counted, device="cpu", random_state=0)
        model.fit(graph, on_epoch=lambda *_: totals.append(counter.get_total_flops()))
    return totals[0]


def time_training(graph: Graph, name: str, precision: str) -> tuple[float, float]:
    """The seconds of a whole fit with its inference, and of its median epoch."""
    ends = []
    model = CCASSG.from_recipe(name, precision=precision, device="cpu", random_state=0)
    whole = seconds_of(
        lambda: model.fit_transform(graph, on_epoch=lambda *_: ends.append(time.perf_counter()))
    )
    return whole, float(np.median(np.diff(ends)))


def peak_gigabytes(name: str, precision: str) -> float:
    """Over ten epochs and inference. Later epochs reuse the first ones' buffers."""
    model = CCASSG.from_recipe(name, epochs=10, precision=precision, device="cpu", random_state=0)
    model.fit_transform(load_dataset(name))
    return peak_bytes() / 1e9


def report_memory(names: list[str], precisions: list[str]) -> None:
    print_header("graph", *(f"{precision}, peak GB" for precision in precisions))
    fresh = multiprocessing.get_context("spawn")
    for name in names:
        with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
            print_row(name, *(f"{pool.submit(peak_gigabytes, name, p).result():.2f}" for p in precisions))


def report_speed(names: list[str], precisions: list[str], rounds: int) -> None:
    from plain_baseline import estimate_training_seconds  # Kept out of the memory measurement.

    shares = [f"{precision} share of product rate" for precision in precisions]
    print_header("graph", "baseline", *precisions, "default method", *shares)
    rates = {precision: product_rate(getattr(torch, precision)) for precision in precisions}
    speedups = []
    for name in names:
        graph, runs, epochs = load_dataset(name), [], []
        default = GraphCCA(device="cpu", random_state=0)
        for _ in range(rounds):
            baseline = estimate_training_seconds(graph, name)
            wholes, per_epoch = zip(*(time_training(graph, name, p) for p in precisions), strict=True)
            closed_form = median(seconds_of(default.fit_transform, graph) for _ in range(3))
            runs.append([baseline, *wholes, closed_form])
            epochs.append(per_epoch)
        baseline, *ours = np.median(runs, 0)
        speedups.append(baseline / np.array(ours))
        achieved = [operations_per_epoch(graph, name, p) for p in precisions] / np.median(epochs, 0)
        print_row(
            name,
            f"{baseline:.1f} s",
            *(f"{seconds:.2f} s, {baseline / seconds:.1f}×" for seconds in ours),
            *(f"{rate / rates[p]:.0%}" for rate, p in zip(achieved, precisions, strict=True)),
        )
    print_row("geometric mean", "", *(f"{geometric_mean(column):.1f}×" for column in np.transpose(speedups)))
    print("\nProduct rates:", ", ".join(f"{p} {rate / 1e9:.0f} GFLOP/s" for p, rate in rates.items()))


def main() -> None:
    parser = parser_for(__doc__, PUBLISHED)
    parser.add_argument("--rounds", type=int, default=1)
    parser.add_argument("--memory", action="store_true", help="measure peak memory in place of time")
    options = parser.parse_args()
    precisions = ["bfloat16", "float32"] if has_bfloat16(torch.device("cpu")) else ["float32"]
    if options.memory:
        report_memory(options.datasets, precisions)
    else:
        report_speed(options.datasets, precisions, options.rounds)


if __name__ == "__main__":
    main()

"""Blocks side by side on threads."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from canonode.threads import in_order

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_SHARING = threading.Lock()


def in_parallel(
    work: Callable[[_Item], _Result], items: Sequence[_Item], n_workers: int
) -> Iterator[_Result]:
    """The results in order, of which few wait at a time. There are no gradients.

    Torch's own threads meet after every small operation, which wastes much of their time, and nearly
    all of it on a busy machine. They also leave copies and files to one core.
    """
    work = torch.no_grad()(work)
    if min(n_workers, len(items)) < 2:
        yield from map(work, items)
        return
    with ThreadPoolExecutor(n_workers) as pool:
        _share_threads(pool, n_workers)
        yield from in_order(pool, work, items, 2 * n_workers)


def _share_threads(pool: ThreadPoolExecutor, n_workers: int) -> None:
    """A worker's count of torch threads also becomes that of every new thread, so it is put back at once."""
    everyone = threading.Barrier(n_workers)

    def take_a_share(n_threads: int) -> None:
        torch.get_num_threads()  # A thread's first call sets its count, and would undo ours.
        torch.set_num_threads(max(n_threads // n_workers, 1))
        everyone.wait()

    with _SHARING:
        n_threads = torch.get_num_threads()
        try:
            list(pool.map(take_a_share, [n_threads] * n_workers))
        finally:
            everyone.abort()
            torch.set_num_threads(n_threads)

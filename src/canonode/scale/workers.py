"""Blocks side by side on threads."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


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
    n_threads, waiting = torch.get_num_threads(), deque[Future[_Result]]()

    def take_a_share_of_the_threads() -> None:
        torch.get_num_threads()  # A thread's first call sets its count, and would undo ours.
        torch.set_num_threads(max(n_threads // n_workers, 1))

    try:
        with ThreadPoolExecutor(n_workers, initializer=take_a_share_of_the_threads) as pool:
            for item in items:
                waiting.append(pool.submit(work, item))
                if len(waiting) > 2 * n_workers:
                    yield waiting.popleft().result()
            while waiting:
                yield waiting.popleft().result()
    finally:
        # The workers' setting also became that of every later thread.
        torch.set_num_threads(n_threads)

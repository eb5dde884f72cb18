"""The processes of one run, and what they say to each other."""

from __future__ import annotations

import os
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cache
from itertools import count
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch import distributed as dist

from canonode.errors import InputError, LostRankError
from canonode.scale.distributed.heartbeat import watching
from canonode.scale.distributed.launch import rank_and_count

# A rank may rightly wait this long for a busy one. The heartbeat is what finds a dead one.
_LONGEST_WAIT = timedelta(hours=24)
_LONGEST_START = timedelta(minutes=10)
# The dense work on a row costs about as much as propagating over this many edges.
_ROW_COST = 8


@dataclass(frozen=True)
class Ranks:
    """`Ranks()` is a lone process. All ranks must make the same calls in the same order.

    Tensors may be on any device. None of these calls has a gradient.
    """

    rank: int = 0
    size: int = 1
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))

    def sum_(self, tensor: Tensor) -> Tensor:
        return self._in_place(tensor, dist.all_reduce)

    def broadcast_(self, tensor: Tensor, source: int = 0) -> Tensor:
        return self._in_place(tensor, lambda carried: dist.broadcast(carried, source))

    def gather(self, *values: int) -> Tensor:
        """A row for each rank, with the integers that it gave."""
        table = torch.zeros((self.size, len(values)), dtype=torch.int64)
        table[self.rank] = torch.tensor(values)
        return self.sum_(table)

    def barrier(self) -> None:
        self.gather(0)

    def swap(self, outgoing: Tensor | None, target: int, incoming: Tensor | None, source: int) -> None:
        """Send to one rank while receiving from one. Both tensors are contiguous and on `device`."""
        steps = ((dist.irecv, incoming, source), (dist.isend, outgoing, target))
        transfers = [
            dist.P2POp(act, part, peer) for act, part, peer in steps if part is not None and len(part)
        ]
        with _in_contact():
            for request in dist.batch_isend_irecv(transfers) if transfers else ():
                request.wait()

    def shares(self, starts: NDArray[Any]) -> list[int]:
        """Where each rank's rows begin, and the last one's end, so that all have like work."""
        n_rows = len(starts) - 1
        if n_rows < self.size:
            raise InputError(f"There are {self.size:,} ranks for {n_rows:,} nodes. Start fewer ranks.")

        def work_before(row: int) -> int:
            return int(starts[row]) + _ROW_COST * row

        bounds = [0]
        for rank in range(1, self.size):
            even = bisect_left(range(n_rows), work_before(n_rows) * rank / self.size, key=work_before)
            bounds.append(min(max(even, bounds[-1] + 1), n_rows - (self.size - rank)))
        return [*bounds, n_rows]

    def _in_place(self, tensor: Tensor, collective: Callable[[Tensor], Any]) -> Tensor:
        if self.size > 1:
            carried = tensor.detach().to(self.device).contiguous()
            with _in_contact():
                collective(carried)
            tensor.detach().copy_(carried)
        return tensor


@contextmanager
def joined(
    device: torch.device, on_silence: Callable[[LostRankError], None] | None = None
) -> Iterator[Ranks]:
    """Join the ranks that torchrun's environment names, if it names any.

    `on_silence` is called from another thread when a rank has stopped answering. It must end the
    process, since the main thread may be in a wait that nothing interrupts.
    """
    if rank_and_count()[1] == 1:
        yield Ranks(device=device)
        return
    if dist.is_initialized():
        raise InputError(
            "This process is in a process group already, and Canonode makes its own. Call "
            "torch.distributed.destroy_process_group() first, or unset WORLD_SIZE to work alone."
        )
    (rank, size), excepthook = rank_and_count(), sys.excepthook
    try:
        meeting, calls = _meeting(os.environ["MASTER_ADDR"], os.environ.get("MASTER_PORT"))
        # The table of keys outlives a call, and torchrun keeps it when it restarts the ranks.
        prefix = f"canonode/{os.environ.get('TORCHELASTIC_RESTART_COUNT', '0')}/{next(calls)}"
        dist.init_process_group(
            "nccl" if device.type == "cuda" else "gloo",
            store=dist.PrefixStore(prefix, meeting),  # type: ignore[attr-defined]
            rank=rank,
            world_size=size,
            timeout=_LONGEST_WAIT,
            device_id=device if device.type == "cuda" else None,
        )
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, but the ranks could not meet ({_gist(error)}). "
            "Start them all with torchrun, or unset WORLD_SIZE."
        ) from error

    def report(symptom: str) -> None:
        if on_silence is not None:
            on_silence(LostRankError(symptom))

    ranks = Ranks(rank, size, device)
    try:
        with watching(f"{prefix}/pulse", rank, size, report):
            yield ranks
            ranks.barrier()
    finally:
        dist.destroy_process_group()
        sys.excepthook = excepthook  # Torch has put its own there.


@cache
def _meeting(*address: str | None) -> tuple[Any, Iterator[int]]:
    """The ranks' table of keys, and a counter of its uses. Rank 0 must not close it between two calls."""
    return next(dist.rendezvous("env://", timeout=_LONGEST_START))[0], count()  # type: ignore[attr-defined]


@contextmanager
def _in_contact() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise LostRankError(_gist(error)) from error


def _gist(error: Exception) -> str:
    """The first sentence, without the place in torch's source that gloo puts before it."""
    first = str(error).partition("\n")[0]
    return (first.partition("] ")[2] if first.startswith("[") else first).partition(". ")[0][:200]

"""The processes of one run, and what they say to each other."""

from __future__ import annotations

import os
import sys
from bisect import bisect_left
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch import distributed as dist

from canonode.errors import InputError, LostRankError
from canonode.kernels.hardware import auto_meaning, resolve_device
from canonode.scale.distributed.heartbeat import watching
from canonode.scale.distributed.launch import rank_and_count
from canonode.scale.distributed.meeting import Meeting, Offer, meet
from canonode.wording import listed

# A rank may rightly wait this long for a busy one. The heartbeat is what finds a dead one.
_LONGEST_WAIT = timedelta(hours=24)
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

    def told(self, text: str) -> str:
        """The text that rank 0 gave."""
        own = list(os.fsencode(text))
        length = int(self.gather(len(own))[0])
        codes = torch.zeros(length, dtype=torch.uint8) if self.rank else torch.tensor(own, dtype=torch.uint8)
        return os.fsdecode(bytes(self.broadcast_(codes).tolist())) if length else ""

    def barrier(self) -> None:
        self.gather(0)

    @contextmanager
    def refusing_together(self) -> Iterator[None]:
        """If the block raises an `InputError` on any rank, it does on all. It must not call the others."""
        own = None
        try:
            yield
        except InputError as error:
            own = error
        text = list(b"" if own is None else os.fsencode(str(own)))
        if longest := int(self.gather(len(text)).max()):
            texts = (
                bytes(row).rstrip(b"\0") for row in self.gather(*text, *[0] * (longest - len(text))).tolist()
            )
            raise own or InputError(os.fsdecode(next(filter(None, texts))))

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
    device: str,
    on_silence: Callable[[LostRankError], None] | None = None,
    on_note: Callable[[str], None] | None = None,
) -> Iterator[Ranks]:
    """Join the ranks that torchrun's environment names, if it names any.

    They work on a GPU each, or else all on the CPU, and meanwhile "auto" means this rank's device.

    `on_silence` is called from another thread when a rank has stopped answering. It must end the
    process, since the main thread may be in a wait that nothing interrupts.
    """
    rank, size = rank_and_count()
    if size == 1:
        with _made_current(own := resolve_device(device)):
            yield Ranks(device=own)
        return
    if dist.is_initialized():
        raise InputError(
            "This process is in a process group already, and Canonode makes its own. Call "
            "torch.distributed.destroy_process_group() first, or unset WORLD_SIZE to work alone."
        )
    offer = Offer.of(device)
    with _coming_together():
        meeting = meet(rank, size, offer)
    gpus = meeting.gpus()
    lacking = [other for other, gpu in enumerate(gpus) if gpu is None]
    ranks = Ranks(rank, size, torch.device("cpu" if lacking else f"cuda:{gpus[rank]}"))

    def report(symptom: str) -> None:
        if on_silence is not None:
            on_silence(LostRankError(symptom))

    # Forming the group has the long wait too, so the heartbeat begins first.
    with (
        watching(f"{meeting.prefix}/pulse", rank, size, report),
        _made_current(ranks.device),
        auto_meaning(str(ranks.device)),
        _process_group(meeting, ranks),
    ):
        lack = f"No GPU is left for rank {listed(lacking)}"
        if lacking and any(offer.insists for offer in meeting.offers):
            # Only now may rank 0 leave, and take the table with it.
            ranks.barrier()
            raise InputError(
                f"{lack}, and each rank needs its own. Start one rank for each GPU, or give all the device "
                "'auto' or 'cpu'."
            )
        if 0 < len(lacking) < size and on_note is not None:
            on_note(f"{lack}, so all ranks work on the CPU.")
        yield ranks
        ranks.barrier()


def _made_current(device: torch.device) -> AbstractContextManager[Any]:
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


@contextmanager
def _process_group(meeting: Meeting, ranks: Ranks) -> Iterator[None]:
    excepthook, is_gpu = sys.excepthook, ranks.device.type == "cuda"
    with _coming_together():
        dist.init_process_group(
            "nccl" if is_gpu else "gloo",
            store=dist.PrefixStore(meeting.prefix, meeting.table),  # type: ignore[attr-defined]
            rank=ranks.rank,
            world_size=ranks.size,
            timeout=_LONGEST_WAIT,
            device_id=ranks.device if is_gpu else None,
        )
    try:
        yield
    finally:
        dist.destroy_process_group()
        sys.excepthook = excepthook  # Torch has put its own there.


@contextmanager
def _coming_together() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, TimeoutError, ValueError) as error:
        raise InputError(
            f"WORLD_SIZE is {os.environ['WORLD_SIZE']}, but the ranks could not meet ({_gist(error)}). "
            "The output of the others may say why. Start them all with torchrun, or unset WORLD_SIZE."
        ) from error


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

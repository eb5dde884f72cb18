"""How the ranks find each other, and agree on their devices, before they form a process group."""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import time
from datetime import timedelta
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import distributed as dist

from canonode.kernels.hardware import resolve_device, usable_gpus
from canonode.scale.distributed.launch import local_rank
from canonode.wording import listed

LONGEST_START = 600.0
_FIRST_PAUSE, _LONGEST_PAUSE = 0.01, 0.5


class Offer(NamedTuple):
    """The GPUs that a rank could take, best first, by their UUIDs, which are the same in every process.

    A rank that `insists` was told to use one.
    """

    gpus: dict[str, int]
    insists: bool

    @classmethod
    def of(cls, device: str) -> Offer:
        if device in ("auto", "cuda"):
            indices = sorted(usable_gpus(), key=lambda index: index != local_rank())
        else:
            indices = [] if device == "cpu" else [resolve_device(device).index]
        gpus = {str(torch.cuda.get_device_properties(index).uuid): index for index in indices}
        return cls(gpus, device not in ("auto", "cpu"))


class Meeting(NamedTuple):
    """`prefix` starts the keys of this one meeting in the `table`. There is an offer from each rank."""

    table: Any
    prefix: str
    offers: list[Offer]

    def gpus(self) -> list[int | None]:
        """Each rank's GPU, if one is left for it. NCCL refuses two ranks on one."""
        taken: set[str | None] = set()
        found: dict[int, int | None] = {}
        # Those with the least choice go first.
        for rank, (gpus, _) in sorted(enumerate(self.offers), key=lambda pair: len(pair[1].gpus)):
            free = next((name for name in gpus if name not in taken), None)
            taken.add(free)
            found[rank] = None if free is None else gpus[free]
        return [found[rank] for rank in range(len(found))]


def meet(rank: int, size: int, offer: Offer) -> Meeting:
    """Wait until every rank has read the present offers of all.

    The table outlives a call, and torchrun keeps it when it restarts the ranks, so it may hold the keys of
    dead ones. No count of restarts tells them apart, since each machine has its own. So each rank draws a
    token, and confirms under a hash of all tokens, which no earlier rank can have known.
    """
    deadline, pause = time.monotonic() + LONGEST_START, _FIRST_PAUSE
    table = _table(os.environ["MASTER_ADDR"], os.environ.get("MASTER_PORT"))
    keys = [f"canonode/offer/{other}" for other in range(size)]
    table.set(keys[rank], json.dumps([secrets.token_hex(), *offer]))
    while True:
        awaited = keys
        if table.check(keys):
            entries = table.multi_get(keys)
            prefix = f"canonode/{hashlib.sha256(b''.join(entries)).hexdigest()}"
            awaited = [f"{prefix}/here/{other}" for other in range(size)]
            table.set(awaited[rank], "")
            if table.check(awaited):
                return Meeting(table, prefix, [Offer(*json.loads(entry)[1:]) for entry in entries])
        is_late = time.monotonic() > deadline
        if is_late and (missing := [other for other, key in enumerate(awaited) if not table.check([key])]):
            raise TimeoutError(f"rank {listed(missing)} did not come within {LONGEST_START:g} s")
        time.sleep(pause)
        pause = min(1.2 * pause, _LONGEST_PAUSE)


@cache
def _table(*address: str | None) -> Any:
    """Rank 0 must not close it between two calls. Under torchrun this returns without waiting for a rank."""
    return next(dist.rendezvous("env://", timeout=timedelta(seconds=LONGEST_START)))[0]  # type: ignore[attr-defined]

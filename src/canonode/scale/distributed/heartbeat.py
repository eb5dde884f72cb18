"""Noticing a rank that has gone silent. A machine that loses power closes no connection."""

import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta

from torch import distributed as dist

LONGEST_SILENCE = 50.0
_BEATS_IN_A_SILENCE = 25


@contextmanager
def watching(prefix: str, rank: int, size: int, on_silence: Callable[[str], None]) -> Iterator[None]:
    """Count up in the ranks' shared table, and call `on_silence` when another's count stands still."""
    counts, heard = [0] * size, [time.monotonic()] * size
    is_over, pause = threading.Event(), LONGEST_SILENCE / _BEATS_IN_A_SILENCE

    def beat() -> None:
        # Losing the table is silence too.
        with suppress(RuntimeError):
            address = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
            table = dist.TCPStore(*address, timeout=timedelta(seconds=LONGEST_SILENCE))  # type: ignore[attr-defined]
            while not is_over.wait(pause):
                for other in range(size):
                    count = table.add(f"{prefix}/{other}", int(other == rank))
                    if count != counts[other]:
                        counts[other], heard[other] = count, time.monotonic()

    # A thread of its own, because the other blocks if the table's machine is the silent one.
    def listen() -> None:
        while not is_over.wait(pause):
            quietest = min((other for other in range(size) if other != rank), key=heard.__getitem__)
            if time.monotonic() - heard[quietest] > LONGEST_SILENCE:
                on_silence(f"nothing was heard from rank {quietest} for {LONGEST_SILENCE:g} s")
                return

    threads = [threading.Thread(target=job, daemon=True) for job in (beat, listen)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        is_over.set()
        for thread in threads:
            thread.join(pause)

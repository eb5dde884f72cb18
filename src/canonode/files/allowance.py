"""A limit on the process's memory. Each large step counts what it needs, and asks for it before it starts."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from typing import NamedTuple

from canonode.errors import InputError, warn
from canonode.files.resources import own_memory, shown_size

# Of what the process held before the call, this much is taken for libraries. The rest is the caller's data.
_LIBRARY_BYTES = 250_000_000
# For the steps that are too small to ask.
_SPARE_BYTES = 40_000_000
_WATCH_SECONDS = 0.02


class NoRoomError(InputError):
    """Raised before the step has taken anything, so that the caller may try a leaner plan."""


class _Limit(NamedTuple):
    size: int
    is_given: bool
    at_start: int

    def in_use(self) -> int:
        import pyarrow as pa

        if not self.at_start:
            return _LIBRARY_BYTES + int(pa.total_allocated_bytes())
        return min(self.at_start, _LIBRARY_BYTES) + max(own_memory() - self.at_start, 0)


_limit: ContextVar[_Limit | None] = ContextVar("limit", default=None)


@contextmanager
def keeping_to(size: int, is_given: bool = True) -> Iterator[None]:
    """Within another such block, the outer one holds."""
    outer = _limit.get()
    token = _limit.set(limit := outer or _Limit(size, is_given, own_memory()))
    try:
        with _watching(limit) if is_given and not outer and limit.at_start else nullcontext():
            yield
    finally:
        _limit.reset(token)


@contextmanager
def _watching(limit: _Limit) -> Iterator[None]:
    """Some work cannot be counted beforehand. Its result is good, so it is not thrown away."""

    def watch() -> int:
        peak = 0
        while not done.wait(_WATCH_SECONDS):
            peak = max(peak, limit.in_use())
        return max(peak, limit.in_use())

    done = threading.Event()
    with ThreadPoolExecutor(1) as pool:
        try:
            watched = pool.submit(watch)
            yield
        finally:
            done.set()
    if (peak := watched.result()) > limit.size:
        warn(
            f"This run took {shown_size(peak)} of memory, more than the {shown_size(limit.size)} allowed. "
            "Pipes, Python objects, text models and the baselines cannot be counted beforehand. Next time "
            "raise --memory (memory= in Python)."
        )


def in_use() -> int:
    """What counts towards the limit now, by measurement."""
    if (limit := _limit.get()) is None:
        return 0
    _give_back_what_is_free()
    return limit.in_use()


def room() -> int:
    limit = _limit.get()
    assert limit is not None
    return limit.size - in_use() - min(_SPARE_BYTES, limit.size // 8)


def require_room(
    size: float, work: str, remedy: str = "leave out columns or rows that you can spare"
) -> None:
    """Outside `keeping_to`, anything goes."""
    # Memory that `room` gives back is slow to take again, so it is asked only near the limit.
    if (limit := _limit.get()) is None or 2 * (size + limit.in_use()) < limit.size:
        return
    if (lack := size - room()) > 0:
        raise too_little(limit.size + lack, limit.size, limit.is_given, work, remedy)


def require_room_for_ids(count: int, n_bytes: int) -> None:
    """For hashing, matching or sorting them."""
    require_room(70 * count + 4 * n_bytes, f"Holding up to {count:,} ids", "use integer ids")


def too_little(needed: float, size: int, is_given: bool, work: str, remedy: str) -> NoRoomError:
    there, more = "available", "Free some memory"
    if is_given:
        there, more = "allowed", "Raise --memory (memory= in Python)"
    return NoRoomError(
        f"{work} needs at least {shown_size(needed)} of memory, more than the {shown_size(size)} {there}. "
        f"{more}, or {remedy}."
    )


def _give_back_what_is_free() -> None:
    import pyarrow as pa

    pa.default_memory_pool().release_unused()
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has it.
            ctypes.CDLL(None).malloc_trim(0)

"""The stated limits that make a damaged or hostile file a quick refusal."""

from __future__ import annotations

import errno
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from canonode.errors import CanonodeError, InputError
from canonode.files.resources import available_memory, shown_size

FREE_EXPANSION_BYTES = 128 * 2**20
MAX_EXPANSION_RATIO = 200
MAX_EXPANDED_MEMORY = 8 * 10**9
# Bytes of memory for a byte of text in short cells, which is what compresses so well.
TEXT_GROWTH = 8
FREE_NODES = 1_000_000
MAX_NODES_PER_ENTRY = 100
MAX_FEATURES = 2**24
MAX_COLUMNS = 100_000
MAX_SHEET_CELLS = 50_000_000
_DAMAGE = (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
# PyTorch, Arrow's codecs and threads, zlib and expat report a failed allocation under other types.
_NO_MEMORY = re.compile(
    r"out of memory|not enough memory|can(no|')t allocate memory|bad_alloc|ALLOC_FAILED|alloc of size"
    r"|Error -4 while|Failed to launch worker thread|can't start new thread",
    re.IGNORECASE,
)


class ReadingMemoryError(CanonodeError, MemoryError):
    """The memory ran out, through no fault of the file."""


def is_out_of_memory(error: BaseException | None) -> bool:
    """Also where a refusal was raised from such an error."""
    if isinstance(error, MemoryError) or getattr(error, "errno", None) == errno.ENOMEM:
        return True
    if isinstance(error, CanonodeError):
        return is_out_of_memory(error.__cause__)
    return error is not None and bool(_NO_MEMORY.search(str(error)))


@contextmanager
def blaming_memory(origin: object) -> Iterator[None]:
    """Keep a lack of memory from being reported as a fault of the input."""
    try:
        yield
    except Exception as error:
        if isinstance(error, ReadingMemoryError) or not is_out_of_memory(error):
            raise
        raise ReadingMemoryError(
            f"Out of memory while reading {origin}. Allow more memory, or for large tables make a store with "
            "`canonode prepare --memory SIZE`, which reads them in pieces."
        ) from error


@contextmanager
def refusing_damage(origin: str, state: str, remedy: str, *others: type[Exception]) -> Iterator[None]:
    """Turn what parsers raise on a damaged file, and the `others`, into a refusal."""
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *others)
    try:
        with blaming_memory(origin):
            yield
    except CanonodeError:
        raise
    except damage as error:
        raise InputError(f"{origin} is {state} ({str(error).strip()}). {remedy}") from error


def check_expansion(origin: str, packed: int, unpacked: int, growth: int = 4) -> None:
    """Reading takes about `growth` bytes of memory for each unpacked one."""
    if unpacked <= max(FREE_EXPANSION_BYTES, MAX_EXPANSION_RATIO * packed):
        return
    if growth * unpacked > (limit := min(available_memory() // 2, MAX_EXPANDED_MEMORY)):
        raise InputError(
            f"{origin}: its {shown_size(packed)} expand to about {shown_size(unpacked)}, which would take "
            f"{shown_size(growth * unpacked)} of memory to read. The limit is {MAX_EXPANSION_RATIO} times "
            f"the stored size, or else {shown_size(limit)} of memory (half of what is free, and at most "
            f"{shown_size(MAX_EXPANDED_MEMORY)}). If the file is genuine, store it as CSV or npz without "
            "compression."
        )


def check_room(origin: str, unpacked: int) -> None:
    """For what is about to be held whole."""
    if unpacked > FREE_EXPANSION_BYTES and unpacked > (free := available_memory()):
        raise InputError(
            f"{origin} takes about {shown_size(unpacked)} in memory, past the limit of the "
            f"{shown_size(free)} that are free. Allow more memory, or make a store with `canonode prepare`, "
            "which reads CSV, Parquet and Arrow in pieces."
        )


def check_archive(origin: str, archive: zipfile.ZipFile, growth: int = TEXT_GROWTH) -> None:
    members = archive.infolist()
    packed = sum(member.compress_size for member in members)
    check_expansion(origin, packed, sum(member.file_size for member in members), growth)


def check_claimed_nodes(origin: str, n_nodes: int, n_entries: int) -> None:
    """A matrix's shape costs nothing to claim, so it has to be backed by entries."""
    limit = max(FREE_NODES, MAX_NODES_PER_ENTRY * n_entries)
    if n_nodes > limit:
        raise InputError(
            f"{origin} claims {n_nodes:,} nodes but holds {n_entries:,} entries. The limit for it is "
            f"{limit:,} nodes ({FREE_NODES:,}, or {MAX_NODES_PER_ENTRY} for each entry). Correct its shape, "
            "or give the edges as a table."
        )


def check_count(origin: str, count: int, limit: int, things: str) -> None:
    if count > limit:
        raise InputError(
            f"{origin} has {count:,} {things}, past the limit of {limit:,}. Check that it is the right file, "
            "and remove those that are empty or not needed."
        )

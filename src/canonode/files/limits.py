"""The stated limits that make a damaged or hostile file a quick refusal."""

from __future__ import annotations

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

from canonode.errors import InputError

FREE_EXPANSION_BYTES = 128 * 2**20
MAX_EXPANSION_RATIO = 200
FREE_NODES = 1_000_000
MAX_NODES_PER_ENTRY = 100
MAX_FEATURES = 2**24
MAX_COLUMNS = 100_000
MAX_SHEET_CELLS = 50_000_000
_DAMAGE = (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)


@contextmanager
def refusing_damage(origin: str, state: str, remedy: str, *others: type[Exception]) -> Iterator[None]:
    """Turn what parsers raise on a damaged file, and the `others`, into a refusal."""
    damage: tuple[type[Exception], ...] = (*_DAMAGE, *others)
    try:
        yield
    except InputError:
        raise
    except damage as error:
        raise InputError(f"{origin} is {state} ({str(error).strip()}). {remedy}") from error


def check_expansion(origin: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_EXPANSION_BYTES, MAX_EXPANSION_RATIO * packed):
        raise InputError(
            f"{origin}: {packed:,} bytes of it expand to {unpacked:,}. Past {FREE_EXPANSION_BYTES // 2**20} "
            f"MiB, the limit is {MAX_EXPANSION_RATIO} times the stored size. If the file is genuine, store "
            "it without compression."
        )


def check_archive(origin: str, archive: zipfile.ZipFile) -> None:
    members = archive.infolist()
    packed = sum(member.compress_size for member in members)
    check_expansion(origin, packed, sum(member.file_size for member in members))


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

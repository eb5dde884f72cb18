"""One Parquet file of vectors, in which each rank writes its own rows.

Each has a stretch of the file with a little room to spare, and rank 0 adds a footer that lists the row groups
of all. Readers follow the footer's offsets, and never see the gaps.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import TrainingError
from canonode.files.atomic import atomic_output
from canonode.files.stretch import Stretch
from canonode.scale.distributed.ranks import Ranks
from canonode.vectors.vector_blocks import write_parquet

# No two machines may cache the same page of the file.
_ALIGNMENT = 1 << 16
# Parquet's marks of where a row begins, the headers of its pages, and the entries of a row group.
_SPARE_A_ROW, _SPARE_SHARE, _SPARE_A_BLOCK = 8, 0.002, 2048


class _IncompleteError(Exception):
    """Leaves `atomic_output` without a result."""


def write_jointly(
    ranks: Ranks,
    path: str | None,
    keys: pa.Table,
    blocks: Iterator[NDArray[Any]],
    n_blocks: int,
    space: str | None,
) -> bool:
    """Write this rank's `keys` and `blocks` into the `path` of rank 0, and say whether all could.

    If not, nothing is left, and rank 0 should write alone. It then meets any real fault, and reports it.
    """
    is_whole = False
    with suppress(_IncompleteError), ExitStack() as stack:
        own = stack.enter_context(atomic_output(path)) if path and not ranks.rank else ""
        name = ranks.told(str(own))
        if name and ranks.gather(os.access(name, os.W_OK)).all():
            ends = _write_parts(ranks, Path(name), keys, blocks, n_blocks, space)
            is_whole = all(ends) and (ranks.rank > 0 or _add_footer(Path(name), ends))
        if not is_whole:
            raise _IncompleteError
    return bool(ranks.gather(is_whole).all())


def _write_parts(
    ranks: Ranks, path: Path, keys: pa.Table, blocks: Iterator[NDArray[Any]], n_blocks: int, space: str | None
) -> list[int]:
    """Gives the end of each rank's part, which is 0 if it failed."""
    first, end = None, 0
    with suppress(TrainingError):
        first = next(blocks)
    size = keys.nbytes + len(keys) * (0 if first is None else first[0].nbytes)
    room = int(size * (1 + _SPARE_SHARE)) + _SPARE_A_ROW * len(keys) + _SPARE_A_BLOCK * n_blocks
    rooms = ranks.gather(room + -room % _ALIGNMENT)
    start, stop = int(rooms[: ranks.rank].sum()), int(rooms[: ranks.rank + 1].sum())
    if first is not None:
        with suppress(OSError, TrainingError):
            with path.open("r+b") as file:
                stretch = Stretch(file, start, stop)
                write_parquet(stretch, keys, chain([first], blocks), first.shape[1], space)
                file.flush()
                os.fsync(file.fileno())
            end = stretch.tell() if stretch.tell() <= stop else 0
    return [int(one) for one in ranks.gather(end)]


def _add_footer(path: Path, ends: list[int]) -> bool:
    """False if a part is missing, as on a file system where the last to close a file replaces all of it."""
    with path.open("r+b") as file:
        try:
            whole, *others = (_footer(file, end) for end in ends)
        except pa.ArrowInvalid:
            return False
        for other in others:
            whole.append_row_groups(other)
        whole.write_metadata_file(file)
    return True


def _footer(file: BinaryIO, end: int) -> Any:
    """A part ends on its footer, the footer's length in four bytes, and four more that name the format."""
    from pyarrow import parquet

    file.seek(end - 8)
    length = int.from_bytes(file.read(4), "little") + 8
    file.seek(end - length)
    return parquet.read_metadata(pa.BufferReader(file.read(length)))

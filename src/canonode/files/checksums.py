"""CRC-32 of pieces of files, and of JSON documents that carry their own."""

from __future__ import annotations

import json
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pyarrow as pa

# Each piece of a file has its own checksum, so that threads and ranks can share the work.
_PIECE_BYTES = 2**24
# Small enough to stay in the cache between the read and the sum.
_READ_BYTES = 2**18


def checksums_of(file: Path, size: int, share: slice = slice(None)) -> list[int]:
    """One for each piece of the first `size` bytes, or for a share of those pieces."""

    def checksum_from(start: int) -> int:
        checksum, stop = 0, min(start + _PIECE_BYTES, size)
        # Read and not mapped, so that a bad sector is an error and not a crash.
        with file.open("rb") as content:
            content.seek(start)
            for at in range(start, stop, _READ_BYTES):
                checksum = zlib.crc32(content.read(min(_READ_BYTES, stop - at)), checksum)
        return checksum

    starts = range(0, size, _PIECE_BYTES)[share]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return list((pool.map if len(starts) > 1 else map)(checksum_from, starts))


def sealed(document: dict[str, Any]) -> dict[str, Any]:
    """The document with the "checksum" of all else in it. One that is intact equals its sealed form."""
    rest = {key: value for key, value in document.items() if key != "checksum"}
    return rest | {"checksum": zlib.crc32(json.dumps(rest).encode())}

"""A store's manifest, and the checksums, the digest and the median weight in it."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import CanonodeError, InputError
from canonode.files.checksums import checksums_of, sealed
from canonode.files.limits import blaming_memory
from canonode.files.model_file import check_version

# A store without listed edges or gap words is written as version 1.
FORMAT_VERSION = 2
MANIFEST = "canonode-store.json"
# The files that `identity_of` takes whole.
DIGESTED = ("starts.", "neighbours.", "weights.", "features.", "listed.")
_AT_ONCE = 2**20
_UNREADABLE = (AttributeError, EOFError, LookupError, OSError, SyntaxError, TokenError, TypeError, ValueError)


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    sizes = {file.name: file.stat().st_size for file in sorted(folder.iterdir()) if file.is_file()}
    (folder / MANIFEST).write_text(json.dumps(manifest | {"files": sizes}, indent=1))


def add_checksums(folder: Path) -> None:
    manifest = json.loads((folder / MANIFEST).read_bytes())
    checksums = {name: checksums_of(folder / name, size) for name, size in manifest["files"].items()}
    (folder / MANIFEST).write_text(json.dumps(sealed(manifest | {"checksums": checksums}), indent=1))


def read_manifest(folder: Path) -> dict[str, Any]:
    """Checks the manifest itself, and that each file is there at its size."""
    if not os.path.isfile(folder / MANIFEST):  # noqa: PTH113 (it never raises)
        raise InputError(f"{folder} is not a store: it has no {MANIFEST}. Make one with `canonode prepare`.")
    with reading_part(folder, MANIFEST):
        manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
        check_version(f"The store {folder} ({MANIFEST})", manifest, FORMAT_VERSION)
        # The first release wrote neither key, and one fault cannot take both away.
        if (
            manifest.keys() & {"checksum", "checksums"}
            and manifest.get("checksum") != sealed(manifest)["checksum"]
        ):
            raise damaged(folder, f"{MANIFEST} does not match its checksum")
        for name, size in manifest["files"].items():
            if not (folder / name).is_file():
                raise damaged(folder, f"{name} is missing, though {MANIFEST} lists it")
            if (found := (folder / name).stat().st_size) != size:
                raise damaged(folder, f"{name} has {found:,} bytes, and {MANIFEST} says {size:,}")
    return manifest


def verify_checksums(folder: Path, manifest: dict[str, Any], rank: int, n_ranks: int) -> None:
    """A rank takes one run of each file, which is about the rows that it will read."""
    for name, expected in manifest["checksums"].items():
        own = slice(*(-(-len(expected) * at // n_ranks) for at in (rank, rank + 1)))
        with reading_part(folder, name):
            if checksums_of(folder / name, manifest["files"][name], own) != expected[own]:
                raise damaged(folder, f"{name} does not match its checksum")


def identity_of(files: Iterable[Path], keys: pa.Table, listed: dict[str, Any] | None) -> str:
    """Stores of the first release are checked by this, so it must not change."""
    digest = hashlib.sha256(json.dumps({"listed": listed}).encode() if listed else b"")
    for column in keys.columns:
        digest.update(str(column.type).encode())
        for start in range(0, len(column), _AT_ONCE):
            cells = pa.concat_arrays(column[start : start + _AT_ONCE].chunks)
            if pa.types.is_integer(cells.type):
                digest.update(cells.to_numpy().data)
            else:
                offsets = np.frombuffer(cells.buffers()[1], np.int64, len(cells) + 1)
                digest.update(offsets.data)
                digest.update(cells.buffers()[2][: offsets[-1]])
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        for part in pool.map(_digest, sorted(file for file in files if file.name.startswith(DIGESTED))):
            digest.update(part)
    return digest.hexdigest()


def _digest(file: Path) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").digest()


def median_weight(weights: NDArray[np.float32]) -> float:
    """`np.median` without a copy. Positive floats sort as their bits do, so two histograms find a rank."""
    bits = weights.view(np.uint32)
    blocks = [bits[start : start + _AT_ONCE] for start in range(0, len(bits), _AT_ONCE)]
    upper = np.cumsum(sum(np.bincount(block >> 16, minlength=2**16) for block in blocks))
    middle = []
    for rank in ((len(bits) - 1) // 2, len(bits) // 2):
        high = int(np.searchsorted(upper, rank, side="right"))
        lower = sum(np.bincount(block[block >> 16 == high] & 0xFFFF, minlength=2**16) for block in blocks)
        within = rank - (upper[high - 1] if high else 0)
        middle.append(high << 16 | int(np.searchsorted(np.cumsum(lower), within, side="right")))
    return float(np.median(np.array(middle, np.uint32).view(np.float32)))


@contextmanager
def reading_part(folder: Path, name: str) -> Iterator[None]:
    """Blame this file of the store for what the block raises."""
    try:
        with blaming_memory(folder):
            yield
    except CanonodeError:
        raise
    except PermissionError as error:
        raise InputError(
            f"Cannot read the store {folder}: {error.strerror}. Check its permissions."
        ) from error
    except (pa.ArrowException, *_UNREADABLE) as error:
        raise damaged(folder, f"{name}: {type(error).__name__}: {str(error)[:200]}") from error


def damaged(folder: Path, reason: str) -> InputError:
    return InputError(f"The store {folder} is truncated or damaged ({reason}). Copy or prepare it again.")

"""From a path to the bytes that it stands for, compressed or not."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import sys
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

import pyarrow as pa

from canonode.errors import InputError
from canonode.files.limits import (
    FREE_EXPANSION_BYTES,
    TEXT_GROWTH,
    blaming_memory,
    check_archive,
    check_expansion,
    refusing_damage,
)

_PACKED_ENDINGS = {".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip"}
# How the files of each start, and what opens them.
_COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", lambda stream: pa.input_stream(stream, compression="zstd")),
}
ZIP_SIGNATURE = b"PK\x03\x04"
STANDARD_INPUT = "-"
MODEL_START = rb'(?s).{8}\{"__metadata__":\{"canonode"'
_AS_FILE = "which is read only from a plain file that is given as the graph"
# What is often taken for a table, by how it starts.
_NOT_TEXT = {
    MODEL_START: "a Canonode model, which holds no table. Where a model is wanted, give it as a file",
    rb"SQLite format 3\x00": f"a SQLite database, {_AS_FILE}",
    rb"(?s).{8}DUCK.\x00": f"a DuckDB database, {_AS_FILE}",
    rb"(?s).{257}ustar *\x00|7z\xbc\xaf|Rar!\x1a": "an archive. Unpack it first",
    rb"ORC[\x00-\x08\x0b-\x0c\x0e-\x1f]|ORC\n.\n|Obj\x01": "an ORC or Avro file. Save it as Parquet",
    rb"\x04\x22\x4d\x18|\xff\x06\x00\x00sNaPpY": "compressed with LZ4 or Snappy. Unpack it first",
    rb"version https://git-lfs": "a Git LFS pointer, and not the data. Fetch that with `git lfs pull`",
}


class EmptyFileError(InputError):
    """Among part files, an empty one is usual."""


@dataclass
class Unpacked:
    path: Path
    origin: str
    data: bytes
    ending: str
    compression: str | None

    def take(self) -> bytes:
        """Hand the bytes over, so that the taker can free them."""
        data, self.data = self.data, b""
        return data


def read_content(path: str | os.PathLike[str]) -> Unpacked:
    """Read a whole file. Compression is recognised by the content, since names often lie."""
    with blaming_memory(_origin(path)), _opened(path) as file:
        data = file.read()
    with _unpacking(path, io.BytesIO(data)) as (content, read):
        if content.compression is not None:
            unpacked = io.BytesIO()
            while block := read(2**22):
                unpacked.write(block)
            data = unpacked.getvalue()
    if not data:
        raise empty_file(content.origin)
    return replace(content, data=data)


def read_blocks(path: str | os.PathLike[str], size: int) -> Generator[tuple[Unpacked, int], None, None]:
    """Read a regular file in blocks. With each comes the number of stored bytes used so far."""
    with _opened(path) as file, _unpacking(path, file) as (content, read):
        while block := read(size):
            yield replace(content, data=block), file.tell()


def empty_file(origin: str) -> InputError:
    if origin == _origin(STANDARD_INPUT):
        return InputError(f"{origin} is empty, or was read already. What is needed twice must be a file.")
    remedy = "Check that it is the right file, and that it was written in full."
    return EmptyFileError(f"{origin} is empty. {remedy}")


def refuse_other_files(origin: str, start: bytes) -> None:
    """Name what would otherwise be refused as text in a wrong encoding."""
    for signature, what in _NOT_TEXT.items():
        if re.match(signature, start):
            raise InputError(f"{origin} is {what}.")


def _origin(path: str | os.PathLike[str]) -> str:
    return "standard input" if path == STANDARD_INPUT else os.fspath(path)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    origin = _origin(path)
    try:
        if path != STANDARD_INPUT:
            with Path(path).expanduser().open("rb") as file:
                yield file
        else:
            yield sys.stdin.buffer if sys.stdin else io.BytesIO()
    except InputError:
        raise
    except IsADirectoryError as error:
        raise InputError(f"{origin} is a folder. Give a single file.") from error
    except FileNotFoundError as error:
        remedy = "Download it first." if "://" in origin else "Check the name and the folder."
        raise InputError(f"The file {origin} does not exist. {remedy}") from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {origin}: {reason}. Check the path and its permissions.") from error


@contextmanager
def _unpacking(
    path: str | os.PathLike[str], packed: BinaryIO
) -> Iterator[tuple[Unpacked, Callable[[int], bytes]]]:
    """Give content without data, and a function that reads the unpacked bytes."""
    origin, file = _origin(path), Path(os.devnull if path == STANDARD_INPUT else path).expanduser()
    name: PurePath = PurePath(file.stem) if file.suffix.lower() in _PACKED_ENDINGS else file
    start, stream, total = packed.read(16), packed, 0
    stored = packed.seek(0, os.SEEK_END)
    packed.seek(0)
    compression = next((kind for kind, (mark, _) in _COMPRESSIONS.items() if re.match(mark, start)), None)

    def read(size: int) -> bytes:
        nonlocal total
        block = stream.read(size)
        total += len(block)
        if compression != "zip" and total > FREE_EXPANSION_BYTES:
            # The rest is taken to expand as this much did, which makes the refusal quick.
            check_expansion(origin, stored, total * stored // packed.tell(), TEXT_GROWTH)
        return block

    with refusing_damage(origin, "truncated or damaged", "Copy or download it again."), ExitStack() as stack:
        if compression:
            stream = stack.enter_context(_COMPRESSIONS[compression][1](packed))
        elif start.startswith(ZIP_SIGNATURE) and file.suffix.lower() == ".zip":
            archive = stack.enter_context(zipfile.ZipFile(packed))
            member = _only_member(origin, archive)
            name, compression = PurePath(member), "zip"
            stream = cast(BinaryIO, stack.enter_context(archive.open(member)))
        yield Unpacked(file, origin, b"", name.suffix.lower(), compression), read


def _only_member(origin: str, archive: zipfile.ZipFile) -> str:
    check_archive(origin, archive)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)]
    if len(names) != 1:
        raise InputError(
            f"{origin} holds {len(names)} files ({', '.join(names[:5])}). Unpack it and give the one "
            "you mean."
        )
    return names[0]

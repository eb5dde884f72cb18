"""From a path to the bytes that it stands for, compressed or not."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import Any, BinaryIO, cast

import pyarrow as pa

from canonode.errors import InputError
from canonode.files.limits import check_archive, check_expansion, refusing_damage

_PACKED_ENDINGS = {".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip"}
# How the files of each start, and what opens them.
_COMPRESSIONS: dict[str, tuple[bytes, Any]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh[1-9]1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\x00", lzma.open),
    "zstd": (rb"\x28\xb5\x2f\xfd", lambda stream: pa.input_stream(stream, compression="zstd")),
}
ZIP_SIGNATURE = b"PK\x03\x04"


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
    with _opened(path) as file:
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
    return InputError(f"{origin} is empty. Check that it is the right file, and that it was written in full.")


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    origin = os.fspath(path)
    try:
        with Path(path).expanduser().open("rb") as file:
            yield file
    except InputError:
        raise
    except IsADirectoryError as error:
        raise InputError(f"{origin} is a folder. Give one of the files in it.") from error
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
    origin, file = os.fspath(path), Path(path).expanduser()
    name: PurePath = PurePath(file.stem) if file.suffix.lower() in _PACKED_ENDINGS else file
    start, stream, total = packed.read(16), packed, 0
    packed.seek(0)
    compression = next((kind for kind, (mark, _) in _COMPRESSIONS.items() if re.match(mark, start)), None)

    def read(size: int) -> bytes:
        nonlocal total
        block = stream.read(size)
        total += len(block)
        if compression != "zip":
            check_expansion(origin, packed.tell(), total)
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

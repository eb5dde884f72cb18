"""From a path to the bytes that it stands for, compressed or not."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import re
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import pyarrow as pa

from canonode.errors import InputError
from canonode.io.limits import check_archive, check_expansion

_PACKED_ENDINGS = {".gz", ".gzip", ".bz2", ".xz", ".zst", ".zip"}
_SIGNATURES = {
    "gzip": rb"\x1f\x8b",
    "bzip2": rb"BZh[1-9]1AY&SY",
    "xz": rb"\xfd7zXZ\x00",
    "zstd": rb"\x28\xb5\x2f\xfd",
}
ZIP_SIGNATURE = b"PK\x03\x04"


@dataclass
class Content:
    path: Path
    origin: str
    data: bytes
    ending: str
    compression: str | None

    def take(self) -> bytes:
        """Hand the bytes over, so that the taker can free them."""
        data, self.data = self.data, b""
        return data


def read_content(path: str | os.PathLike[str]) -> Content:
    """Read a whole file. Compression is recognised by the content, since names often lie."""
    origin, file = os.fspath(path), Path(path).expanduser()
    try:
        data = file.read_bytes()
    except IsADirectoryError as error:
        raise InputError(f"{origin} is a folder. Give one of the files in it.") from error
    except FileNotFoundError as error:
        remedy = "Download it first." if "://" in origin else "Check the name and the folder."
        raise InputError(f"The file {origin} does not exist. {remedy}") from error
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"Cannot read {origin}: {reason}. Check the path and its permissions.") from error
    name: PurePath = PurePath(file.stem) if file.suffix.lower() in _PACKED_ENDINGS else file
    compression = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data)), None)
    try:
        if compression:
            data = _decompress(origin, data, compression)
        elif data.startswith(ZIP_SIGNATURE) and file.suffix.lower() == ".zip":
            name, data = _only_member(origin, data)
            compression = "zip"
    except InputError:
        raise
    except (
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
        lzma.LZMAError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"{origin} is truncated or damaged ({error}). Copy or download it again.") from error
    if not data:
        raise empty_file(origin)
    return Content(file, origin, data, name.suffix.lower(), compression)


def empty_file(origin: str) -> InputError:
    return InputError(f"{origin} is empty. Check that it is the right file, and that it was written in full.")


def _decompress(origin: str, data: bytes, compression: str) -> bytes:
    packed, unpacked = io.BytesIO(data), io.BytesIO()
    openers: dict[str, Any] = {
        "gzip": gzip.open,
        "bzip2": bz2.open,
        "xz": lzma.open,
        "zstd": lambda stream: pa.input_stream(stream, compression="zstd"),
    }
    with openers[compression](packed) as stream:
        while block := stream.read(2**22):
            unpacked.write(block)
            check_expansion(origin, packed.tell(), unpacked.tell())
    return unpacked.getvalue()


def _only_member(origin: str, data: bytes) -> tuple[PurePath, bytes]:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        check_archive(origin, archive)
        names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|\.DS_Store$", name)]
        if len(names) != 1:
            raise InputError(
                f"{origin} holds {len(names)} files ({', '.join(names[:5])}). Unpack it and give the one "
                "you mean."
            )
        with archive.open(names[0]) as member:
            return PurePath(names[0]), member.read(archive.getinfo(names[0]).file_size)

"""NumPy archives, opened without pickles and without trusting the sizes that they claim."""

from __future__ import annotations

import math
import zipfile
from pathlib import Path
from tokenize import TokenError
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.files.limits import check_archive, check_room, refusing_damage


class Archive(NamedTuple):
    arrays: dict[str, NDArray[Any]]
    pickled: list[str]
    comment: bytes


def read_archive(origin: str, file: Path | IO[bytes]) -> Archive:
    """Load every plain array of an npz file. Pickled ones are only named."""
    arrays, pickled = {}, []
    state = "truncated, damaged or not an npz file"
    with (
        refusing_damage(origin, state, "Copy or write it again.", TokenError),
        zipfile.ZipFile(file) as archive,
    ):
        check_archive(origin, archive, growth=2)
        check_room(origin, sum(member.file_size for member in archive.infolist()))
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            # Opening compares the member's two copies of its name.
            with archive.open(member) as stream:
                if name == member.filename:
                    continue
                shape, dtype = _claim(stream)
                if dtype.hasobject:
                    pickled.append(name)
                    continue
                if math.prod(shape) * max(dtype.itemsize, 1) > member.file_size:
                    raise InputError(
                        f"{origin}: the array {name!r} claims the shape {shape}, past the limit of the "
                        f"{member.file_size:,} bytes that it holds. The file is damaged: write it again."
                    )
                stream.seek(0)
                array = np.lib.format.read_array(stream, allow_pickle=False)
                # The CRC is compared at the member's end, which a damaged shape may stop short of.
                stream.read()
            arrays[name] = array.astype(dtype.newbyteorder("="), copy=False)
        return Archive(arrays, pickled, archive.comment)


def _claim(stream: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(stream) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read_header(stream)
    return shape, dtype

"""Writing a file of vectors as its rows arrive, in Parquet, CSV, TSV or npz."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from canonode.errors import InputError
from canonode.files.atomic import atomic_output
from canonode.tables.cells import is_text
from canonode.tables.ids import as_keys, escape_formulas

FORMAT_VERSION = 1
VERSION_KEY = b"canonode.vectors"
DELIMITERS = {".csv": ",", ".tsv": "\t"}
TABLE_ENDINGS = (".parquet", *DELIMITERS)
_ENDINGS = (*TABLE_ENDINGS, ".npz")
_VALUES_AT_ONCE = 1 << 22
_KEYS_AT_ONCE = 1 << 16
_CHARACTERS_IN_A_NUMBER = 13
_NEEDS_QUOTES = r'[,;\t"\r\n]|^\s|\s$|^$|^[#%]'


@dataclass(frozen=True)
class _KeyedRows:
    n_rows: int
    width: int
    keys: Callable[[slice], dict[str, pa.Array]]
    blocks: Iterable[NDArray[np.float32]]

    def all_keys(self) -> Iterator[dict[str, pa.Array]]:
        return (self.keys(slice(at, at + _KEYS_AT_ONCE)) for at in range(0, self.n_rows, _KEYS_AT_ONCE))

    def keyed_blocks(self) -> Iterator[tuple[dict[str, pa.Array], NDArray[np.float32]]]:
        start, step = 0, max(_VALUES_AT_ONCE // self.width, 1)
        for block in self.blocks:
            for part in (block[at : at + step] for at in range(0, len(block), step)):
                yield self.keys(slice(start, start + len(part))), part
                start += len(part)


def checked_ending(path: str | os.PathLike[str], endings: Sequence[str] = _ENDINGS) -> str:
    if (ending := Path(path).suffix.lower()) not in endings:
        raise InputError(f"The ending of {path} picks the format. End it with one of {', '.join(endings)}.")
    return ending


def bytes_for_a_number(path: str | os.PathLike[str]) -> int:
    return _CHARACTERS_IN_A_NUMBER if Path(path).suffix.lower() in DELIMITERS else 4


def dimension_names(count: int) -> list[str]:
    return [f"v{dimension}" for dimension in range(count)]


def text_style(ending: str, texts: Iterable[pa.Array]) -> csv.WriteOptions:
    """Without a header, and with quotes only if one of the `texts` needs them."""
    # Semicolons count too: where they are the local delimiter, a spreadsheet starts a new cell after one.
    is_quoted = any(pc.any(pc.match_substring_regex(cells, _NEEDS_QUOTES)).as_py() for cells in texts)
    quoting = "needed" if is_quoted else "none"
    return csv.WriteOptions(include_header=False, delimiter=DELIMITERS[ending], quoting_style=quoting)


def write_blocks(
    path: str | os.PathLike[str],
    n_rows: int,
    keys: Callable[[slice], dict[str, pa.Array]],
    blocks: Iterable[NDArray[np.float32]],
) -> None:
    """Write C-contiguous blocks that make `n_rows` in all. `keys` gives some rows' "id", and maybe "side"."""
    ending, blocks = checked_ending(path), iter(blocks)
    first = next(blocks)
    rows = _KeyedRows(n_rows, first.shape[1], keys, chain([first], blocks))
    with atomic_output(path) as temporary:
        if ending == ".parquet":
            _write_parquet(temporary, rows)
        elif ending == ".npz":
            _write_npz(temporary, rows)
        else:
            _write_text(temporary, rows, ending)


def _write_parquet(path: Path, rows: _KeyedRows) -> None:
    from pyarrow import parquet

    keys = rows.keys(slice(0, 1))
    types = {name: pa.string() if is_text(column) else column.type for name, column in keys.items()}
    schema = pa.schema(
        types | {"vector": pa.list_(pa.float32(), rows.width)}, {VERSION_KEY: str(FORMAT_VERSION)}
    )
    # Floats neither shrink nor have useful statistics, and trying costs most of the time.
    options = {"compression": dict.fromkeys(keys, "snappy"), "write_statistics": list(keys)}
    with (
        path.open("wb") as file,
        parquet.ParquetWriter(file, schema, use_dictionary=["side"], **options) as writer,
    ):
        for keys, block in rows.keyed_blocks():
            vector = pa.FixedSizeListArray.from_arrays(pa.array(block.ravel()), rows.width)
            writer.write_table(pa.table([*keys.values(), vector], schema=schema))


def _write_npz(path: Path, rows: _KeyedRows) -> None:
    def write(name: str, dtype: np.dtype[Any], shape: tuple[int, ...], parts: Iterable[NDArray[Any]]) -> None:
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(member, header)
            for part in parts:
                member.write(np.ascontiguousarray(part, dtype).view(np.uint8).data.cast("B"))

    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = b"%s %d" % (VERSION_KEY, FORMAT_VERSION)
        for name, column in rows.keys(slice(0, 1)).items():
            dtype = column.to_numpy(zero_copy_only=False).dtype
            if is_text(column):  # An object array would be pickled.
                longest = max(pc.max(pc.utf8_length(keys[name])).as_py() for keys in rows.all_keys())
                dtype = np.dtype(f"U{longest or 1}")
            parts = (keys[name].to_numpy(zero_copy_only=False) for keys in rows.all_keys())
            write(f"{name}s", dtype, (rows.n_rows,), parts)
        write("vectors", np.dtype(np.float32), (rows.n_rows, rows.width), rows.blocks)


def _write_text(path: Path, rows: _KeyedRows, ending: str) -> None:
    def as_text(keys: dict[str, pa.Array]) -> list[pa.Array]:
        return [escape_formulas(as_keys(column)) for column in keys.values()]

    names = [*rows.keys(slice(0, 1)), *dimension_names(rows.width)]
    style = text_style(ending, (cells for keys in rows.all_keys() for cells in as_text(keys)))
    with path.open("wb") as file:
        file.write(f"{style.delimiter.join(names)}\n".encode())
        for keys, block in rows.keyed_blocks():
            columns = [*as_text(keys), *np.ascontiguousarray(block.T)]
            csv.write_csv(pa.table(columns, names=names), file, style)

"""Writing a file of vectors as its rows arrive, in Parquet, CSV, TSV or npz."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterable, Iterator, Sequence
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
from canonode.files.stretch import Stretch
from canonode.tables.cells import is_text
from canonode.tables.ids import as_keys, escape_formulas

FORMAT_VERSION = 1
VERSION_KEY, SPACE_KEY = b"canonode.vectors", b"canonode.space"
DELIMITERS = {".csv": ",", ".tsv": "\t"}
TABLE_ENDINGS = (".parquet", *DELIMITERS)
_ENDINGS = (*TABLE_ENDINGS, ".npz")
_VALUES_AT_ONCE = 1 << 22
_KEYS_AT_ONCE = 1 << 16
_SKIPPED_AT_ONCE = 1 << 24
_CHARACTERS_IN_A_NUMBER = 13
_NEEDS_QUOTES = r'[,;\t"\r\n]|^\s|\s$|^$|^[#%]'
_Blocks = Iterable[NDArray[np.float32]]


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


def write_blocks(path: str | os.PathLike[str], keys: pa.Table, blocks: _Blocks, space: str | None) -> None:
    """Write C-contiguous blocks that have, in all, a row for each of the `keys`: "id", and maybe "side"."""
    ending, blocks = checked_ending(path), iter(blocks)
    first = next(blocks)
    width, blocks = first.shape[1], chain([first], blocks)
    with atomic_output(path) as temporary:
        if ending == ".parquet":
            with temporary.open("wb") as file:
                write_parquet(Stretch(file), keys, blocks, width, space)
        elif ending == ".npz":
            _write_npz(temporary, keys, blocks, width, _facts(space))
        else:
            _write_text(temporary, keys, blocks, width, ending)


def _facts(space: str | None) -> dict[bytes, bytes]:
    # The version comes last, as release 1 takes the whole rest of an npz file's comment for it.
    return ({} if space is None else {SPACE_KEY: space.encode()}) | {VERSION_KEY: b"%d" % FORMAT_VERSION}


def _keyed(keys: pa.Table, blocks: _Blocks) -> Iterator[tuple[pa.Table, NDArray[np.float32]]]:
    start = 0
    for block in blocks:
        step = max(_VALUES_AT_ONCE // block.shape[1], 1)
        for part in (block[at : at + step] for at in range(0, len(block), step)):
            yield keys.slice(start, len(part)), part
            start += len(part)


def write_parquet(stretch: Stretch, keys: pa.Table, blocks: _Blocks, width: int, space: str | None) -> None:
    """Row groups from the start of the `stretch` on, and then their footer."""
    from pyarrow import parquet

    types = {name: pa.string() if is_text(keys[name]) else keys[name].type for name in keys.column_names}
    schema = pa.schema(types | {"vector": pa.list_(pa.float32(), width)}, _facts(space))
    # Floats neither shrink nor have useful statistics, and trying costs most of the time.
    options: dict[str, Any] = {"compression": dict.fromkeys(types, "snappy"), "write_statistics": list(types)}
    # A page that stays in the processor's cache is encoded, summed and written a quarter faster.
    options |= {"write_batch_size": 2**14, "data_page_size": 2**17}
    sink = pa.PythonFile(stretch, "w")
    with parquet.ParquetWriter(
        sink, schema, use_dictionary=["side"], write_page_checksum=True, **options
    ) as writer:
        # The footer's offsets count the bytes that passed the sink, which cannot seek.
        while (gap := stretch.start - sink.tell()) > 0:
            sink.write(np.empty(min(gap, _SKIPPED_AT_ONCE), np.uint8))
        for own, block in _keyed(keys, blocks):
            vector = pa.FixedSizeListArray.from_arrays(pa.array(block.ravel()), width)
            writer.write_table(pa.table([*own.columns, vector], schema=schema))


def _write_npz(path: Path, keys: pa.Table, blocks: _Blocks, width: int, facts: dict[bytes, bytes]) -> None:
    def write(name: str, dtype: np.dtype[Any], shape: tuple[int, ...], parts: Iterable[NDArray[Any]]) -> None:
        with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
            header = {"descr": dtype.str, "fortran_order": False, "shape": shape}
            np.lib.format.write_array_header_1_0(member, header)
            for part in parts:
                member.write(np.ascontiguousarray(part, dtype).view(np.uint8).data.cast("B"))

    with zipfile.ZipFile(path, "w") as archive:
        archive.comment = b"\n".join(map(b" ".join, facts.items()))
        for name in keys.column_names:
            parts = [batch[name] for batch in keys.to_batches(_KEYS_AT_ONCE)]
            dtype = keys[name][:1].to_numpy().dtype
            if is_text(keys[name]):  # An object array would be pickled.
                dtype = np.dtype(f"U{max(pc.max(pc.utf8_length(part)).as_py() or 1 for part in parts)}")
            write(f"{name}s", dtype, (len(keys),), (part.to_numpy(zero_copy_only=False) for part in parts))
        write("vectors", np.dtype(np.float32), (len(keys), width), blocks)


def _write_text(path: Path, keys: pa.Table, blocks: _Blocks, width: int, ending: str) -> None:
    def as_text(some: pa.Table | pa.RecordBatch) -> list[pa.Array]:
        return [escape_formulas(as_keys(column)) for column in some.columns]

    names = [*keys.column_names, *dimension_names(width)]
    style = text_style(ending, chain.from_iterable(map(as_text, keys.to_batches(_KEYS_AT_ONCE))))
    with path.open("wb") as file:
        file.write(f"{style.delimiter.join(names)}\n".encode())
        for own, block in _keyed(keys, blocks):
            columns = [*as_text(own), *np.ascontiguousarray(block.T)]
            csv.write_csv(pa.table(columns, names=names), file, style)

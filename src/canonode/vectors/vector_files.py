"""Vectors to and from Parquet, CSV, TSV and npz files."""

from __future__ import annotations

import io
import os
import re
import warnings
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv

from canonode.errors import CanonodeWarning, InputError, MissingExtraError
from canonode.files.npz_archive import read_archive
from canonode.files.unpacking import Unpacked, read_content
from canonode.graph.arrays import checked_features
from canonode.graph.record import Graph, arrow_nodes, key_columns
from canonode.reading.formats.recognition import format_of, load
from canonode.tables.cells import is_text, plain
from canonode.tables.frames import is_instance, load_parquet, stored_table
from canonode.tables.ids import as_keys, as_numpy, id_column, unescape_formulas
from canonode.tables.numbers import is_numeric, parse_numbers
from canonode.tables.options import Options
from canonode.tables.table import Sheet, Table, columns_named
from canonode.tables.text.decoding import decode
from canonode.tables.text.delimited import parse_text, text_sheet
from canonode.tables.text.dialect import Dialect
from canonode.tables.totals import without_totals
from canonode.tables.vocabulary import names_id
from canonode.vectors.vector_blocks import FORMAT_VERSION, VERSION_KEY, dimension_names, write_blocks
from canonode.vectors.vector_columns import (
    dimension_positions,
    holds_lists,
    id_position,
    refuse_a_dimension_as_ids,
)
from canonode.vectors.word2vec import refuse_binary_word2vec, word2vec_table
from canonode.wording import shown

_WITHOUT_IDS = (".npy", ".pt", ".pth", ".pkl", ".pickle", ".model", ".kv", ".mat")


class Vectors(NamedTuple):
    """Vectors with their ids, as `read_vectors` gives them.

    Attributes:
        ids: An id for each row.
        vectors: A float32 matrix, whose row i belongs to `ids[i]`.
        sides: In a bipartite graph or a database, the side of each row, and else None.

    Examples:
        >>> cn.similar(cn.Vectors(graph.ids, vectors), "P1001", k=3).num_rows
        3
    """

    ids: NDArray[Any]
    vectors: NDArray[np.float32]
    sides: NDArray[Any] | None = None


def write_vectors(
    path: str | os.PathLike[str], graph: Graph, vectors: NDArray[Any], *, space: str | None = None
) -> None:
    """Write a vector for each of the graph's nodes, with its id.

    Args:
        path: The file, whose ending picks the format: .parquet, .csv, .tsv or .npz.
        graph: The graph whose `ids` name the rows.
        vectors: A matrix with a row for each node.
        space: The `space_` of the model that gave them, which a Parquet or npz file keeps for `read_space`.

    Examples:
        >>> cn.write_vectors("out.csv", graph, vectors)
        >>> cn.read_vectors("out.csv").vectors.shape
        (480, 32)
    """
    if space is not None and not (isinstance(space, str) and re.fullmatch(r"\w{1,64}", space, re.ASCII)):
        raise InputError(f"space is {space!r}. Give a fitted model's space_, or None.")
    write_blocks(path, key_columns(arrow_nodes(graph)), [_checked(graph, vectors)], space)


def to_frame(graph: Graph, vectors: NDArray[Any], *, ids: type[int] | type[str] | None = None) -> Any:
    """The vectors as a pandas data frame indexed by id, or by side and id for a bipartite graph.

    Args:
        graph: The graph whose `ids` name the rows.
        vectors: A matrix with a row for each node.
        ids: `int` or `str`: the type that the ids have in the frame to join with, since pandas never matches
            7 with "7". None keeps the graph's own, and warns if that is text which looks like integers.

    Examples:
        >>> frame = cn.to_frame(graph, vectors)
        >>> frame.index[0], frame.columns[:3].tolist()
        ('P1001', ['v0', 'v1', 'v2'])
    """
    try:
        import pandas as pd
    except ImportError as error:
        raise MissingExtraError("A data frame of vectors", "pandas") from error
    matrix = _checked(graph, vectors)
    index = pd.Index(_typed_ids(graph, ids), name="id")
    if graph.sides is not None:
        index = pd.MultiIndex.from_arrays([graph.sides, index], names=["side", "id"])
    return pd.DataFrame(matrix, index=index, columns=dimension_names(matrix.shape[1]))


def _typed_ids(graph: Graph, kind: type | None) -> NDArray[Any]:
    """With sides, `int` converts each side whose ids are all integers."""
    if not any(kind is choice for choice in (None, int, str)):
        raise InputError(f"ids is {shown(kind)}. Give int or str, the type of the ids to join with.")
    if graph.ids.dtype != object:
        return graph.ids.astype(str).astype(object) if kind is str else graph.ids
    if kind is str:
        return graph.ids
    # Whatever pandas would read from a CSV file as a whole number.
    digits = pc.extract_regex(pa.array(graph.ids), r"^\s*(?P<digits>[-+]?[0-9]{1,40})(?:\.0*)?\s*$")
    is_whole = np.asarray(digits.is_valid())
    sides = np.zeros(graph.n_nodes) if graph.sides is None else graph.sides
    converts = ~np.isin(sides, list(set(sides[~is_whole].tolist())))
    if kind is None:
        if converts.any():
            warnings.warn(
                f"The ids are text, such as {shown(graph.ids[converts.argmax()])}, so a join with integer "
                "ids would match nothing. Give to_frame ids=int for integers, or ids=str to keep the text.",
                CanonodeWarning,
                stacklevel=3,
            )
        return graph.ids
    if not converts.any():
        raise InputError(
            f"The id {shown(graph.ids[is_whole.argmin()])} is not an integer. Pass ids=str, and convert the "
            "other frame's ids with astype(str)."
        )
    typed = graph.ids.copy()
    typed[converts] = [int(text) for text in digits.field(0).filter(converts).to_pylist()]
    spellings: dict[tuple[Any, Any], str] = {}
    for side, number, text in zip(sides.tolist(), typed, graph.ids, strict=True):
        if (first := spellings.setdefault((side, number), text)) != text:
            raise InputError(
                f"The ids {shown(first)} and {shown(text)} are two nodes, but one integer. Pass ids=str, and "
                "read the other frame's ids as text."
            )
    with suppress(OverflowError):
        return typed.astype(np.int64) if converts.all() else typed
    return typed


def _checked(graph: Graph, vectors: NDArray[Any]) -> NDArray[np.float32]:
    matrix = np.ascontiguousarray(vectors, dtype=np.float32)
    if matrix.ndim != 2 or len(matrix) != graph.n_nodes or not matrix.shape[1]:
        raise InputError(
            f"The vectors have the shape {matrix.shape}, but the graph has {graph.n_nodes:,} nodes. Give a "
            "matrix with a row for each node."
        )
    return matrix


def brings_ids(given: Any) -> bool:
    """Whether it is for `read_vectors`. A data frame of floats, with pandas' own row numbers, is a matrix."""
    if is_instance(given, "pandas", "DataFrame"):
        is_counter = given.index.name is None and np.array_equal(given.index, np.arange(len(given)))
        return not (is_counter and all(kind.kind == "f" for kind in given.dtypes))
    return isinstance(given, str | os.PathLike | pa.Table) or is_instance(given, "polars", "DataFrame")


def read_vectors(path: Any) -> Vectors:
    """Read vectors with their ids. Ids from text are text.

    Args:
        path: What `write_vectors` wrote, word2vec text, or any file or data frame of ids and numbers.

    Examples:
        >>> ids, matrix, sides = cn.read_vectors("vectors.parquet")
        >>> ids[0], len(matrix), sides
        ('P1001', 480, None)
    """
    if not isinstance(path, str | os.PathLike):
        return _from_table(_loaded(path), escaped=False)
    content = read_content(path)
    origin = content.origin
    if content.ending in _WITHOUT_IDS:
        raise InputError(
            f"{origin} is a bare array or a pickle, not a table with ids. Save it with "
            "numpy.savez(file, ids=ids, vectors=vectors), or as CSV, Parquet or word2vec text."
        )
    kind = format_of(content)
    if kind == "npz":
        archive = read_archive(origin, io.BytesIO(content.take()))
        _check_version(origin, archive.comment.partition(VERSION_KEY)[2])
        arrays = archive.arrays
        if "ids" not in arrays or "vectors" not in arrays:
            raise InputError(
                f"{origin} lacks the plain arrays 'ids' and 'vectors'. Give a file of vectors, or copy a "
                "damaged one again."
            )
        keys = [plain(pa.array(arrays[name].ravel())) for name in ("ids", "sides") if name in arrays]
        table = Table(origin=origin, description="npz", names=["id", "side"][: len(keys)], columns=keys)
        return _vectors(table, 0, 1 if "sides" in arrays else None, arrays["vectors"])
    if kind in ("Parquet", "Arrow"):
        arrow = load_parquet(origin, content.take())
        _check_version(origin, (arrow.schema.metadata or {}).get(VERSION_KEY, b""))
        return _from_table(stored_table(origin, kind, arrow), escaped=False)
    if kind is not None:
        return _from_table(_loaded(path), escaped=False)
    if own := _own_text(content):
        return _from_table(own, escaped=True)
    refuse_binary_word2vec(content)
    content.data, encoding = decode(origin, content.take(), None)
    if encoding.guessed:
        message = f"{origin} is not UTF-8; guessed {encoding.name}. If its ids look wrong, save it as UTF-8."
        warnings.warn(message, CanonodeWarning, stacklevel=2)
    if words := word2vec_table(content):
        return _from_table(words, escaped=False)
    sheet = text_sheet(origin, parse_text(content, Options()), encoding, Options())
    return _from_table(_settled(sheet), escaped=True)


def _check_version(origin: str, version: bytes) -> None:
    if version.strip() not in (b"", b"%d" % FORMAT_VERSION):
        raise InputError(
            f"{origin} has the format version {version.decode(errors='replace').strip()}, from a newer "
            f"Canonode; this one reads {FORMAT_VERSION}. Upgrade Canonode, or copy a damaged file again."
        )


def _own_text(content: Unpacked) -> Table | None:
    """Parse a file as it was written, which keeps every space in an id and is quick."""
    header = re.match(rb"id([,\t])(?:side\1)?v0(?:\1v\d+)*\n", content.data)
    if header is None:
        return None
    delimiter = header[1].decode()
    names = header[0].decode().strip().split(delimiter)
    types = {name: pa.string() if name in ("id", "side") else pa.float32() for name in names}

    def place(row: int) -> str:
        return f"line {next(islice(Dialect(delimiter).records(content.data.decode()), row + 1, None)).line}"

    with suppress(pa.ArrowInvalid):
        arrow = csv.read_csv(
            pa.BufferReader(content.data),
            csv.ReadOptions(block_size=2**24),
            csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            csv.ConvertOptions(column_types=types),
        )
        if not any(column.null_count for column in arrow.columns):
            return Table(
                origin=content.origin, description="text", names=names, columns=arrow.columns, place=place
            )
    return None


def _loaded(given: Any) -> Table:
    loaded = load(given, Options(), "the table of vectors", False)
    if not isinstance(loaded, Table | Sheet):
        raise InputError(f"{loaded.origin} holds a graph, not vectors. Make them with: canonode embed")
    return loaded if isinstance(loaded, Table) else _settled(loaded)


def _settled(sheet: Sheet) -> Table:
    """The first row is a header if it names the dimensions, or numbers them as pandas and R do."""
    first = sheet.rows[0]
    numbers = [cell for cell in first if is_numeric(cell)]
    starts = () if is_numeric(first[0]) else (0, 1) if not first[0] or names_id(first[0]) else (0,)
    is_numbered = any(numbers == [str(start + i) for i in range(len(numbers))] for start in starts)
    if first[-1].startswith("["):
        return sheet.build(False)
    table = sheet.build(is_numbered or not any(map(is_numeric, first[1:])))
    n_rows = table.n_rows
    if without_totals(table, lambda _: set()).n_rows < n_rows:
        warnings.warn(table.notes[-1], CanonodeWarning, stacklevel=3)
    return table


def _from_table(table: Table, escaped: bool) -> Vectors:
    position = id_position(table)
    side = next((position for _, position in columns_named([table], "side")), None)
    rest = dimension_positions(table, (position, side))
    if not rest or not table.n_rows or table.names[position] in ("v0", "vector"):
        raise InputError(
            f"{table.origin} is empty, or lacks the ids or the vectors. Give a table of an id and then "
            "numbers in each row."
        )
    matrix = np.column_stack([_numbers(table, other) for other in rest])
    refuse_a_dimension_as_ids(table, position, matrix)
    if escaped:
        for key in [position] if side is None else [position, side]:
            table.columns[key] = pa.chunked_array([unescape_formulas(as_keys(table.columns[key]))])
    return _vectors(table, position, side, matrix)


def _numbers(table: Table, position: int) -> NDArray[Any]:
    cells, width = table.columns[position].combine_chunks(), 1
    if is_text(cells) and holds_lists(cells):
        cells = pc.split_pattern_regex(pc.utf8_trim(cells, "[] \n"), r"[\s,]+")
    if hasattr(cells, "value_lengths"):
        lengths = np.asarray(pc.list_value_length(cells).fill_null(0))
        cells, width = cells.flatten(), int(lengths[0])
        if len(uneven := np.flatnonzero((lengths != width) | (lengths == 0))):
            raise InputError(
                f"{table.at(int(uneven[0]))}: the vector has {lengths[uneven[0]]} numbers, and the first "
                f"has {width}. Give every node a vector of one length."
            )
    numbers = cells if cells.type == pa.float32() else parse_numbers(cells, table.decimals.get(position))
    values = numbers.to_numpy(zero_copy_only=False)
    if len(bad := np.flatnonzero(~np.isfinite(values))):
        raise InputError(
            f"{table.at(int(bad[0]) // width)}: {table.title(position)} holds "
            f"{shown(cells[bad[0]].as_py())}, not a finite number. Give a file of vectors, with an id and "
            "then numbers in each row."
        )
    return np.asarray(values).reshape(-1, width)


def _vectors(table: Table, position: int, side: int | None, values: NDArray[Any]) -> Vectors:
    ids = id_column(table.columns[position], table.at)
    matrix = checked_features(values, f"The vectors of {table.origin}")
    if matrix is None or len(matrix) != len(ids) or len(table.columns[-1]) != len(ids):
        raise InputError(
            f"{table.origin} has {len(ids):,} ids for vectors of the shape {values.shape}. Write it again."
        )
    keys = as_keys(ids)
    if side is not None:
        keys = pc.binary_join_element_wise(as_keys(table.columns[side]), keys, pa.scalar("\x1f", keys.type))
    is_bad = (pc.index_in(keys, keys).to_numpy() != np.arange(len(keys))) | np.asarray(pc.is_null(keys))
    if is_bad.any():
        row = int(np.argmax(is_bad))
        raise InputError(
            f"{table.at(row)}: the id {shown(ids[row].as_py())} is blank or repeated. Give each row its own."
        )
    return Vectors(as_numpy(ids), matrix, None if side is None else as_numpy(as_keys(table.columns[side])))

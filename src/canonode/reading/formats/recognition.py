"""Recognises an input's format, by its content before its name, and calls that reader."""

from __future__ import annotations

import io
import os
import re
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from canonode.errors import InputError
from canonode.files.limits import blaming_memory
from canonode.files.part_files import part_files
from canonode.files.unpacking import STANDARD_INPUT, ZIP_SIGNATURE, Unpacked, read_blocks, read_content
from canonode.reading.formats.json_files import adjacency_lists, read_json
from canonode.reading.formats.matrix_market import read_matrix_market
from canonode.reading.formats.npz import parse_npz
from canonode.reading.formats.objects import parse_object
from canonode.reading.formats.pajek import read_pajek
from canonode.reading.formats.through_libraries import read_gml, read_h5ad
from canonode.reading.formats.xml_graphs import read_xml
from canonode.reading.parsed_graph import ParsedGraph
from canonode.tables.excel import read_excel
from canonode.tables.frames import load_parquet, stored_table, table_from_object
from canonode.tables.options import Options
from canonode.tables.stacking import join_parts
from canonode.tables.table import Sheet, Table
from canonode.tables.text.decoding import decode
from canonode.tables.text.delimited import read_delimited

# Takes an input, its options, its name in messages, and whether it holds the edges.
Loader = Callable[[Any, Options, str, bool], ParsedGraph | Table | Sheet]

_BY_ENDING = {
    **dict.fromkeys((".parquet", ".pq"), "Parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".ods"), "Excel"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "JSON"),
    ".npz": "npz",
    **dict.fromkeys((".graphml", ".gexf"), "XML"),
    ".gml": "GML",
    ".h5ad": "HDF5",
    ".mtx": "Matrix Market",
}
_BY_START = {
    "Parquet": rb"PAR1[\x00-\x1f]",
    "Arrow": rb"(?s)ARROW1\x00|\xff{4}...\x00",
    "Excel": rb"\xd0\xcf\x11\xe0",
    "Matrix Market": rb"(?i)\s*%%?MatrixMarket",
    "HDF5": rb"\x89HDF\r\n",
    "XML": rb"(?i)\s*<(\?xml|graphml|gexf|!doctype|!--|html)",
    "GML": rb'(\s*(#.*|Creator\s+"[^"]*"|Version\s.*))*+\s*graph\s*\[\s*[\w#]+[\s\[]',
    "Pajek": rb"(?i)(\s*[%#].*)*+\s*\*(vertices\s+\d|network\s)",
    "JSON": rb'\s*(\{\s*"[^"\n]*"\s*:|\[\s*(\{\s*"|\[\s*["\d]))',
}
_DOT = rb'\s*(strict\s+)?(di)?graph(\s+("[^"]*"|\w+))?\s*\{(?!\'|\})'
_NOT_READ = {
    **dict.fromkeys((".pkl", ".pickle", ".gpickle", ".pt", ".pth"), "a pickle, which is unsafe to load"),
    **dict.fromkeys((".dot", ".gv"), "Graphviz DOT, which is not read (its gv2gml converts it to GML)"),
    **dict.fromkeys((".npy", ".mat"), "in a format not read directly"),
}
_BINARY_READERS = {"npz": parse_npz, "HDF5": read_h5ad}
_TEXT_READERS = {"XML": read_xml, "GML": read_gml, "Pajek": read_pajek, "Matrix Market": read_matrix_market}


def load_file(given: Any, options: Options, name: str, as_edges: bool) -> ParsedGraph | Table | Sheet:
    """Open a path, or convert an object that messages will call `name`."""
    if as_edges and _lists_neighbours(given):
        return adjacency_lists(name, given, options)
    if not isinstance(given, str | os.PathLike):
        loaded = (parse_object(given, options) if as_edges else None) or table_from_object(name, given)
        if loaded is None:
            kinds = "a path, a pandas, Polars or Arrow table"
            kinds += ", a SciPy matrix, a NetworkX graph, PyTorch Geometric Data or AnnData" * as_edges
            raise InputError(f"Cannot read {type(given).__name__} as {name}. Give {kinds}.")
        return loaded
    if os.path.isfile(origin := os.fspath(given)) and plain_format(given) == "Parquet":  # noqa: PTH113
        return stored_table(origin, "Parquet", load_parquet(origin, Path(given)))
    content = read_content(given)
    origin, kind = content.origin, format_of(content)
    if kind in ("Parquet", "Arrow"):
        return stored_table(origin, kind, load_parquet(origin, content.take()))
    if kind == "Excel":
        return read_excel(origin, content.take(), options, as_edges)
    if kind in _BINARY_READERS:
        return _BINARY_READERS[kind](origin, content.take(), options)
    if kind is None:
        return read_delimited(content, options)
    # XML may declare any encoding, and the detector heeds that where the bytes bear it out.
    anything: dict[str, Any] = {"candidates": None} if kind == "XML" else {}
    data, encoding = decode(origin, content.take(), options.encoding, **anything)
    reader = _TEXT_READERS.get(kind)
    found = reader(origin, data, options) if reader else read_json(origin, data, options, as_edges)
    if isinstance(found, Table):
        found.notes += encoding.notes(origin)
    else:
        found.note(*encoding.notes(origin))
    return found


def load(
    given: Any, options: Options, name: str, as_edges: bool, load_file: Loader = load_file
) -> ParsedGraph | Table | Sheet:
    """As `load_file`, but a folder, a pattern or a list of paths is one table in parts."""
    origin = os.fspath(given) if isinstance(given, str | os.PathLike) else name
    with blaming_memory(origin):
        if (files := part_files(given)) is None:
            return load_file(given, options, name, as_edges)
        return join_parts(origin, files, lambda path: load_file(path, options, name, as_edges), options)


def load_table(given: Any, options: Options, name: str, remedy: str, load: Loader = load) -> Table | Sheet:
    """The `remedy` is for an input that turns out to be a graph."""
    if isinstance(loaded := load(given, options, name, False), ParsedGraph):
        raise InputError(f"{loaded.origin} holds a graph, not a node table. {remedy}.")
    return loaded


def _lists_neighbours(given: Any) -> bool:
    """Whether a dict maps each id to its neighbours, rather than each header to its column."""
    if not isinstance(given, dict) or not all(isinstance(cells, list | dict) for cells in given.values()):
        return False
    lengths = set(map(len, given.values()))
    is_table = len(lengths) == 1 and max(lengths) >= len(given)
    cells = (cell for cells in given.values() for cell in cells)
    return not is_table and any(isinstance(cell, str | int) and cell in given for cell in cells)


def plain_format(path: str | os.PathLike[str]) -> str | None:
    """None for a pipe or a packed file too, in which no reader can jump about."""
    if path == STANDARD_INPUT or Path(path).expanduser().is_fifo():
        return None
    content = next(iter(read_blocks(path, 2**14)), [None])[0]
    return None if content is None or content.compression else format_of(content)


def format_of(content: Unpacked) -> str | None:
    """None stands for delimited text."""
    ending = ".dot" if re.match(_DOT, content.data[:1024]) else content.ending
    if ending in _NOT_READ and not re.match(rb"\s*\w+[,;\t ]\w+\s*\n(?!\s*\{)", content.data[:200]):
        raise InputError(
            f"{content.origin} is {_NOT_READ[ending]}. Save it as CSV, Parquet or GraphML, or load "
            "it in Python and pass the object to read_graph."
        )
    if content.data.startswith(ZIP_SIGNATURE):
        with (
            suppress(zipfile.BadZipFile, RuntimeError, ValueError),
            zipfile.ZipFile(io.BytesIO(content.data)) as archive,
        ):
            return "npz" if any(name.endswith(".npy") for name in archive.namelist()) else "Excel"
        return "npz" if content.ending == ".npz" else "Excel"
    head = content.data[: 2**14]
    # From its first ASCII character on and without zeros, a text format starts alike in any encoding.
    text = re.sub(rb"^[^\x01-\x7f]+|\x00", b"", head)
    by_start = (kind for kind, start in _BY_START.items() if re.match(start, head) or re.match(start, text))
    return next(by_start, _BY_ENDING.get(content.ending))

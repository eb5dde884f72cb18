"""The tables of a database file, a folder or a dict, with the keys that they declare."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.files.allowance import require_room
from canonode.files.limits import blaming_memory
from canonode.files.part_files import is_part_folder
from canonode.graph.node_columns import take_cells
from canonode.reading.formats.recognition import load_table
from canonode.reading.node_ids import spread_rows
from canonode.reading.node_tables import settle_nodes
from canonode.store.stored_graph import is_store
from canonode.tables.cells import column_of, is_text
from canonode.tables.frames import is_instance, table_from_arrow
from canonode.tables.options import Options, option
from canonode.tables.table import Table, folded

_TABLE_ENDINGS = {
    *(".csv", ".tsv", ".dat", ".tbl", ".parquet", ".pq", ".arrow", ".feather", ".jsonl", ".ndjson", ".xlsx")
}
_PACKED_ENDINGS = {".gz", ".bz2", ".xz", ".zst"}
_SAMPLE_ROWS = 1000
_BATCH_ROWS = 2**14
LEAVE_TABLES_OUT = f"leave its largest tables out with {option('ignore')}, since a database is read whole"


class ForeignKey(NamedTuple):
    """`columns` hold values of `targets` in `table`. No targets means that table's key."""

    columns: tuple[str, ...]
    table: str
    targets: tuple[str, ...] = ()


@dataclass(eq=False)
class NamedTable:
    """A table with its keys.

    Attributes:
        matrices: The cells of the columns that are sparse matrices, for which `table` holds only nulls.
        n_unread: How many more rows the source has.
        read_keys: What `key_values` has worked out.
    """

    name: str
    table: Table
    key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)
    matrices: dict[str, sparse.csr_array] = field(default_factory=dict)
    n_unread: int = 0
    read_keys: dict[tuple[Any, ...], pa.DictionaryArray] = field(default_factory=dict)

    def cells(self, column: str) -> pa.ChunkedArray:
        return self.table.columns[self.table.names.index(column)]

    def links(self) -> list[ForeignKey]:
        """The foreign keys in the order of their columns."""
        return sorted(self.foreign_keys, key=lambda key: self.table.names.index(key.columns[0]))

    def take(self, rows: NDArray[np.int64]) -> NamedTable:
        columns, place = [take_cells(cells, rows) for cells in self.table.columns], self.table.place
        table = replace(self.table, columns=columns, index=None, place=lambda row: place(int(rows[row])))
        return NamedTable(self.name, table)

    @cached_property
    def sample(self) -> NamedTable:
        """Rows from all over the table, on which most guesses already fail."""
        return self.take(spread_rows(self.table.n_rows, _SAMPLE_ROWS))


def is_hetero_data(given: Any) -> bool:
    return is_instance(given, "torch_geometric.data", "HeteroData")


def is_database(given: Any) -> bool:
    """Whether this is `HeteroData`, or the path of a database file or of a folder with several tables."""
    if not isinstance(given, str | os.PathLike) or is_store(given):
        return is_hetero_data(given)
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(given).expanduser()
        if not path.is_dir():
            return _engine_of(path) is not None
        return len(table_files(path)) > 1 and not (is_part_folder(path) or any(path.glob("part[-.][0-9]*")))
    return False


def table_files(given: Any) -> list[tuple[str, Path]]:
    """The name and the file or part folder of each table in a folder, and none for anything else."""
    if not isinstance(given, str | os.PathLike) or not (folder := Path(given).expanduser()).is_dir():
        return []
    shown = (file for file in sorted(folder.iterdir()) if file.name[0] not in "._~")
    return [(_unpacked(file).stem, file) for file in shown if _is_table(file)]


def _is_table(path: Path) -> bool:
    if os.access(path, os.R_OK) and path.is_dir():
        return is_part_folder(path, by_tool=True)
    return path.is_file() and _unpacked(path).suffix.lower() in _TABLE_ENDINGS


def is_ignored(name: str, options: Options) -> bool:
    return folded(name) in (folded(str(ignored)) for ignored in options.ignore)


def read_catalogue(given: Any, options: Options, most_rows: int | None = None) -> list[NamedTable]:
    """Tables that are ignored come without rows, and those of a database file with `most_rows` at most."""
    if isinstance(given, Mapping):
        return [_named_table(str(name), table, options) for name, table in given.items()]
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"Cannot read {type(given).__name__} as a database. Give a SQLite or DuckDB file, a folder of "
            "tables, a dict of name to table, or PyTorch Geometric HeteroData."
        )
    path = Path(given).expanduser()
    try:
        if path.is_dir():
            return [_named_table(name, file, options) for name, file in table_files(path)]
        engine = _engine_of(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {given}: {error.strerror}. Check the path and its permissions."
        ) from error
    if engine is None:
        if path.is_file() and not path.stat().st_size:
            raise InputError(f"{given} is empty. Check that it is the right database.")
        raise InputError(
            f"{given} is no SQLite or DuckDB file, and no folder. Check the name, or for a table of edges "
            "use read_graph."
        )
    for name in ("header", "delimiter", "encoding"):
        if getattr(options, name) is not None:
            raise InputError(f"{given} is a {engine} file, and no text. Drop {option(name)}.")
    with blaming_memory(given):
        tables = (_read_sqlite if engine == "SQLite" else _read_duckdb)(path, options, most_rows)
    for named in tables:
        settle_nodes(named.table, options, pa.nulls(0))
    return tables


def _unpacked(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() in _PACKED_ENDINGS else file


def _engine_of(path: Path) -> str | None:
    # Reading from a pipe would take its first bytes away.
    if not path.is_file() and path.exists():
        return None
    with path.open("rb") as file:
        start = file.read(16)
    return "SQLite" if start == b"SQLite format 3\0" else "DuckDB" if start[8:12] == b"DUCK" else None


def _named_table(name: str, given: Any, options: Options) -> NamedTable:
    origin, shared = f"the table {name!r}", ("header", "delimiter", "encoding", "decimal")
    dialect = Options(**{setting: getattr(options, setting) for setting in shared})
    if is_ignored(name, options):
        return NamedTable(name, Table(origin=origin, description="", names=[], columns=[]))
    loaded = load_table(given, dialect, origin, "Read it alone, with read_graph")
    table = settle_nodes(loaded, dialect, pa.nulls(0))
    if table.index is not None and is_text(table.index) and "id" not in map(folded, table.names):
        table.names, table.columns = [*table.names, "id"], [*table.columns, table.index]
    return NamedTable(name, table)


def _selection(source: str, name: str, options: Options, most_rows: int | None) -> str:
    limit = 0 if is_ignored(name, options) else most_rows
    return f"SELECT * FROM {source}" + ("" if limit is None else f" LIMIT {limit}")


def _count_unread(database: Any, source: str, named: NamedTable, most_rows: int | None) -> NamedTable:
    if named.table.n_rows == most_rows:
        named.n_unread = database.execute(f"SELECT count(*) FROM {source}").fetchone()[0] - most_rows
    return named


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _read_sqlite(path: Path, options: Options, most_rows: int | None) -> list[NamedTable]:
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    file, before = path.resolve(), path.stat()
    with file.open("rb") as stream:
        is_wal = stream.read(19)[18:] == b"\2"
    # A reader of a closed WAL database would leave two files beside it, and fail where it cannot write.
    is_closed = is_wal and not Path(f"{file}-wal").exists()
    address = f"{file.as_uri()}?mode=ro&immutable={is_closed:d}"
    try:
        with closing(sqlite3.connect(address, uri=True, timeout=1)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            # One transaction, so that all tables are of the same moment.
            database.execute("BEGIN")
            names = sorted(name for (name,) in database.execute(listing) if not name.startswith("sqlite_"))
            # SQLite reads the lost end of a last page as zeros.
            page, n_pages = database.execute("SELECT * FROM pragma_page_size, pragma_page_count").fetchone()
            if page * (n_pages - 1) < before.st_size < page * n_pages:
                raise sqlite3.DatabaseError("the file is cut short")
            tables = [_sqlite_table(database, path, name, options, most_rows) for name in names]
            if is_closed and file.stat().st_mtime_ns != before.st_mtime_ns:
                raise sqlite3.OperationalError("it changed while it was read without a lock")
            return tables
    except sqlite3.Error as error:
        raise _unreadable(path, error) from error


def _sqlite_table(
    database: sqlite3.Connection, path: Path, name: str, options: Options, most_rows: int | None
) -> NamedTable:
    cursor = database.execute(_selection(_quoted(name), name, options, most_rows))
    headers = [column[0] for column in cursor.description]
    # Python's values take several times the memory of Arrow's, so few are held at once.
    parts = []
    while rows := cursor.fetchmany(_BATCH_ROWS):
        parts.append(list(map(_sqlite_cells, zip(*rows, strict=True))))
        require_room(4 * sum(cells.nbytes for cells in parts[-1]), f"Reading {path}", LEAVE_TABLES_OUT)
    columns = [_one_column([part[at] for part in parts]) for at in range(len(headers))]
    key = database.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (name,))
    links = database.execute(
        'SELECT id, "from", "table", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq', (name,)
    )
    foreign_keys = []
    for _, link in groupby(links, lambda part: part[0]):
        _, own, (other, *_), targets = zip(*link, strict=True)
        foreign_keys.append(ForeignKey(own, other, tuple(filter(None, targets))))
    table = Table(origin=f"{path}, table {name!r}", description="SQLite", names=headers, columns=columns)
    named = NamedTable(name, table, tuple(column for (column,) in key), foreign_keys)
    return _count_unread(database, _quoted(name), named, most_rows)


def _sqlite_cells(values: tuple[Any, ...]) -> pa.Array:
    """SQLite lets each cell have a type of its own."""
    kinds = set(map(type, values)) - {type(None)}
    return pa.array(values) if len(kinds) < 2 and bytes not in kinds else column_of(values).combine_chunks()


def _one_column(parts: list[pa.Array]) -> pa.ChunkedArray:
    if len(kinds := {part.type for part in parts} - {pa.null()}) != 1:
        return column_of(value for part in parts for value in part.to_pylist())
    return pa.chunked_array([part.cast(next(iter(kinds))) for part in parts])


def _read_duckdb(path: Path, options: Options, most_rows: int | None) -> list[NamedTable]:
    import duckdb

    settings: dict[str, Any] = {"enable_external_access": False, "autoload_known_extensions": False}
    listing = "SELECT schema_name, table_name FROM duckdb_tables()"
    constraints = (
        "SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names "
        "FROM duckdb_constraints() WHERE schema_name = ? AND table_name = ? ORDER BY constraint_index"
    )
    tables = []
    try:
        with duckdb.connect(path, read_only=True, config=settings) as database:
            for schema, name in database.sql(listing).fetchall():
                source = f"{_quoted(schema)}.{_quoted(name)}"
                rows, batches = database.sql(_selection(source, name, options, most_rows)), []
                for batch in (reader := rows.to_arrow_reader(_BATCH_ROWS)):
                    batches.append(batch)
                    require_room(4 * batch.nbytes, f"Reading {path}", LEAVE_TABLES_OUT)
                cells = pa.Table.from_batches(batches, reader.schema)
                named = NamedTable(name, table_from_arrow(f"{path}, table {name!r}", "DuckDB", cells))
                for kind, own, other, targets in database.execute(constraints, [schema, name]).fetchall():
                    if kind == "PRIMARY KEY":
                        named.key = tuple(own)
                    elif kind == "FOREIGN KEY":
                        named.foreign_keys.append(ForeignKey(tuple(own), other, tuple(targets)))
                tables.append(_count_unread(database, source, named, most_rows))
    except duckdb.Error as error:
        raise _unreadable(path, error) from error
    return tables


def _unreadable(path: Path, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    is_locked = "lock" in reason.lower().replace("block", "") or "different configuration" in reason
    remedy = (
        "Close the program that writes to it, or read a copy" if is_locked else "Restore it from a backup"
    )
    return InputError(f"Cannot read the database {path}: {reason.rstrip('.')}. {remedy}.")

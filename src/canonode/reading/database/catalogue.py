"""The tables of a database file, a folder or a dict, with the keys that they declare."""

from __future__ import annotations

import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from canonode.errors import InputError
from canonode.reading.formats.recognition import load
from canonode.reading.parsed_graph import ParsedGraph
from canonode.store.stored_graph import is_store
from canonode.tables.cells import column_of, is_text
from canonode.tables.frames import table_from_arrow
from canonode.tables.header import node_table
from canonode.tables.options import Options
from canonode.tables.table import Table, folded

_TABLE_ENDINGS = {
    ".csv",
    ".tsv",
    ".dat",
    ".parquet",
    ".pq",
    ".arrow",
    ".feather",
    ".jsonl",
    ".ndjson",
    ".xlsx",
}
_PACKED_ENDINGS = {".gz", ".bz2", ".xz", ".zst"}


class ForeignKey(NamedTuple):
    """`columns` hold values of `targets` in `table`. No targets means that table's key."""

    columns: tuple[str, ...]
    table: str
    targets: tuple[str, ...] = ()


@dataclass
class NamedTable:
    name: str
    table: Table
    key: tuple[str, ...] = ()
    foreign_keys: list[ForeignKey] = field(default_factory=list)


def is_database(given: Any) -> bool:
    """Whether this is the path of a database file, or of a folder with several tables."""
    if not isinstance(given, str | os.PathLike) or is_store(given):
        return False
    with suppress(OSError, RuntimeError, ValueError):
        path = Path(given).expanduser()
        return len(table_files(path)) > 1 if path.is_dir() else _engine_of(path) is not None
    return False


def table_files(folder: Path) -> list[Path]:
    files = sorted(file for file in folder.iterdir() if file.is_file() and file.name[0] not in "._~")
    return [file for file in files if _unpacked(file).suffix.lower() in _TABLE_ENDINGS]


def read_catalogue(given: Any, options: Options) -> list[NamedTable]:
    if isinstance(given, Mapping):
        return [_loaded(str(name), table, options) for name, table in given.items()]
    if not isinstance(given, str | os.PathLike):
        raise InputError(
            f"Cannot read {type(given).__name__} as a database. Give a SQLite or DuckDB file, a folder of "
            "tables, or a dict of name to table."
        )
    path = Path(given).expanduser()
    try:
        if path.is_dir():
            return [_loaded(_unpacked(file).stem, file, options) for file in table_files(path)]
        engine = _engine_of(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {given}: {error.strerror}. Check the path and its permissions."
        ) from error
    if engine is None:
        raise InputError(
            f"{given} is no SQLite or DuckDB file, and no folder. Check the name, or for a table of edges "
            "use read_graph."
        )
    return _read_sqlite(path) if engine == "SQLite" else _read_duckdb(path)


def _unpacked(file: Path) -> Path:
    return file.with_suffix("") if file.suffix.lower() in _PACKED_ENDINGS else file


def _engine_of(path: Path) -> str | None:
    # Reading from a pipe would take its first bytes away.
    if not path.is_file() and path.exists():
        return None
    with path.open("rb") as file:
        start = file.read(16)
    return "SQLite" if start == b"SQLite format 3\0" else "DuckDB" if start[8:12] == b"DUCK" else None


def _loaded(name: str, given: Any, options: Options) -> NamedTable:
    sheet = load(given, options, f"the table {name!r}", False)
    if isinstance(sheet, ParsedGraph):
        raise InputError(f"{sheet.origin} holds a graph, not a table. Read it alone, with read_graph.")
    table = node_table(sheet, options, lambda _: set())
    if table.index is not None and is_text(table.index) and "id" not in map(folded, table.names):
        table.names, table.columns = [*table.names, "id"], [*table.columns, table.index]
    if options.decimal:
        table.decimals = dict.fromkeys(range(len(table.names)), options.decimal)
    return NamedTable(name, table)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _read_sqlite(path: Path) -> list[NamedTable]:
    listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND sql NOT LIKE 'CREATE VIRTUAL%'"
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True, timeout=1)) as database:
            database.text_factory = lambda data: data.decode(errors="replace")
            # One transaction, so that all tables are of the same moment.
            database.execute("BEGIN")
            names = sorted(name for (name,) in database.execute(listing) if not name.startswith("sqlite_"))
            return [_sqlite_table(database, path, name) for name in names]
    except sqlite3.Error as error:
        raise _unreadable(path, error) from error


def _sqlite_table(database: sqlite3.Connection, path: Path, name: str) -> NamedTable:
    cursor = database.execute(f"SELECT * FROM {_quoted(name)}")
    headers, rows = [column[0] for column in cursor.description], cursor.fetchall()
    columns = [column_of([row[at] for row in rows]) for at in range(len(headers))]
    key = database.execute("SELECT name FROM pragma_table_info(?) WHERE pk ORDER BY pk", (name,))
    links = database.execute(
        'SELECT id, "from", "table", "to" FROM pragma_foreign_key_list(?) ORDER BY id DESC, seq', (name,)
    )
    foreign_keys = []
    for _, parts in groupby(links, lambda part: part[0]):
        _, own, (other, *_), targets = zip(*parts, strict=True)
        foreign_keys.append(ForeignKey(own, other, tuple(filter(None, targets))))
    table = Table(origin=f"{path}, table {name!r}", description="SQLite", names=headers, columns=columns)
    return NamedTable(name, table, tuple(column for (column,) in key), foreign_keys)


def _read_duckdb(path: Path) -> list[NamedTable]:
    import duckdb

    settings: dict[str, Any] = {"enable_external_access": False, "autoload_known_extensions": False}
    constraints = (
        "SELECT constraint_type, constraint_column_names, referenced_table, referenced_column_names "
        "FROM duckdb_constraints() WHERE schema_name = ? AND table_name = ? ORDER BY constraint_index"
    )
    tables = []
    try:
        with duckdb.connect(path, read_only=True, config=settings) as database:
            for schema, name in database.sql(
                "SELECT schema_name, table_name FROM duckdb_tables()"
            ).fetchall():
                cells = database.sql(f"FROM {_quoted(schema)}.{_quoted(name)}").to_arrow_reader().read_all()
                named = NamedTable(name, table_from_arrow(f"{path}, table {name!r}", "DuckDB", cells))
                for kind, own, other, targets in database.execute(constraints, [schema, name]).fetchall():
                    if kind == "PRIMARY KEY":
                        named.key = tuple(own)
                    elif kind == "FOREIGN KEY":
                        named.foreign_keys.append(ForeignKey(tuple(own), other, tuple(targets)))
                tables.append(named)
    except duckdb.Error as error:
        raise _unreadable(path, error) from error
    return sorted(tables, key=lambda named: named.name)


def _unreadable(path: Path, error: Exception) -> InputError:
    reason = str(error).partition("\n")[0]
    is_locked = "lock" in reason.lower().replace("block", "") or "different configuration" in reason
    remedy = (
        "Close the program that writes to it, or read a copy" if is_locked else "Restore it from a backup"
    )
    return InputError(f"Cannot read the database {path}: {reason.rstrip('.')}. {remedy}.")

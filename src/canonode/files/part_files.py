"""Which files a folder, a pattern or a list stands for, where one table was written in parts."""

from __future__ import annotations

import glob
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from statistics import mode
from typing import Any, NamedTuple
from urllib.parse import unquote

from canonode.errors import InputError

# Markers, checksums, lock files and descriptions. A folder such as "_year=2024" does hold rows.
_NO_ROWS = re.compile(r"[._~][^=]*|(readme|licen[cs]e|manifest)(\.\w+)?|.*\.(crc|md)", re.IGNORECASE)
_PARTITION = re.compile(r"[^=]+=.*|[\d_-]+")
# What Spark, Hadoop, Hive, Dask, Arrow and DuckDB call their parts.
_TOOL_NAME = re.compile(r"part([-_.][mr])?[-_.]?\d|(data|chunk)[-_.]\d|\d{6}_\d|\d+\.part|[\da-f-]{32}")
# A counter that is set apart: "table1" and "table_2" are two tables, but "edges-1" and "edges-2" are one.
_COUNTER = re.compile(r"(?<![a-z\d])(?<!table_)(?<!sheet_)\d+", re.IGNORECASE)
_LOGGED = "a table whose log says which of its files count. Export it as plain Parquet"
_NOT_WHOLE = {
    "_temporary": "the output of a job that has not finished. Wait for it, or run it again",
    "_delta_log": _LOGGED,
    ".hoodie": _LOGGED,
}


class PartFile(NamedTuple):
    """A file, and the cells that folders such as "year=2024" hold for all its rows."""

    path: str
    cells: dict[str, str | None]


def is_part_folder(folder: Path, by_tool: bool = False) -> bool:
    """Whether its files are one table. With `by_tool`, names that differ in a number do not suffice."""
    entries = _entries(folder)
    if not entries or any(e.is_dir() and not _PARTITION.fullmatch(e.name) for e in entries):
        return False
    is_named = all("=" in e.name if e.is_dir() else _TOOL_NAME.match(e.name) for e in entries)
    is_marked = (folder / "_SUCCESS").exists() or folder.suffix.lower() in (".parquet", ".csv")
    if is_named or (is_marked and all(re.search(r"\d", entry.name) for entry in entries)):
        return True
    masked = {_COUNTER.sub("\0", file.name) for file in _below(entries)}
    return not by_tool and len(masked) == 1 and "\0" in masked.pop()


def part_files(given: Any) -> list[PartFile] | None:
    """The parts in the order of their numbers, or None for a single file and for an object."""
    if isinstance(given, list | tuple):
        if not given or not all(isinstance(item, str | os.PathLike) for item in given):
            return None
        return [part for item in given for part in part_files(item) or [PartFile(os.fspath(item), {})]]
    if not isinstance(given, str | os.PathLike):
        return None
    top, pattern = Path(os.path.expanduser(given)), os.fspath(given)  # noqa: PTH111
    try:
        if os.path.isdir(top):  # noqa: PTH112 (it never raises)
            entries = _entries(top)
            if not is_part_folder(top):
                ending = mode([entry.suffix for entry in entries if entry.suffix] or [".csv"])
                raise InputError(
                    f"{pattern} is a folder, and its {len(entries)} entries are not named as the parts of "
                    f"one table. Give the file that holds the whole table, or a pattern for all its parts, "
                    f"such as '{top / '*'}{ending}'."
                )
        elif re.search(r"[*?[]", pattern) and "://" not in pattern and not os.path.lexists(top):
            matches = list(map(Path, glob.glob(str(top), recursive=True)))  # noqa: PTH207
            top = next(parent for parent in top.parents if not re.search(r"[*?[]", str(parent)))
            entries = [m for m in matches if not any(map(_NO_ROWS.fullmatch, m.relative_to(top).parts))]
        else:
            return None
        files = sorted(set(_below(entries)), key=_by_number)
        for folder in sorted({parent for file in files for parent in file.relative_to(top).parents}):
            for marker, state in _NOT_WHOLE.items():
                if (top / folder / marker).is_dir():
                    raise InputError(f"{top / folder} holds {marker}, so it is {state}.")
    except OSError as error:
        raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check its permissions.") from error
    if not files:
        raise InputError(f"No file matches {pattern}. Check the name and the folder.")
    return [PartFile(str(file), _partition_cells(file.relative_to(top).parent)) for file in files]


def with_parts(inputs: Iterable[Any]) -> list[str | os.PathLike[str]]:
    """The paths among the inputs, and all their parts. What is wrong with one is left for reading to say."""
    paths = []
    for given in inputs:
        paths += [given] * isinstance(given, str | os.PathLike)
        with suppress(InputError):
            paths += [part.path for part in part_files(given) or ()]
    return paths


def _entries(folder: Path) -> list[Path]:
    return [entry for entry in folder.iterdir() if not _NO_ROWS.fullmatch(entry.name)]


def _below(entries: Iterable[Path]) -> Iterator[Path]:
    for entry in entries:
        yield from _below(_entries(entry)) if entry.is_dir() else [entry]


def _by_number(file: Path) -> tuple[list[str], Path]:
    return [run.zfill(20) for run in re.split(r"(\d+)", str(file))], file


def _partition_cells(folder: Path) -> dict[str, str | None]:
    pairs = (name.split("=", 1) for name in folder.parts if "=" in name)
    return {unquote(k): None if v in ("__HIVE_DEFAULT_PARTITION__", "") else unquote(v) for k, v in pairs}

"""Lines for the terminal, in which users' text is never markup or a control sequence."""

import json
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from canonode.display import aligned_lines, inert
from canonode.wording import reading_lines


def result(line: str = "") -> None:
    _write(line, sys.stdout)


def result_json(values: dict[str, Any]) -> None:
    for line in json.dumps(values, indent=2).splitlines():
        result(line)


def remark(line: str) -> None:
    """Progress, a note, a warning or an error."""
    _write(line, sys.stderr)


def remark_on_reading(sources: Sequence[str], notes: Sequence[str]) -> None:
    for line in reading_lines(sources, notes):
        remark(line)


def results_table(rows: list[tuple[str, ...]]) -> None:
    for line in aligned_lines(rows, _encoding(sys.stdout)):
        result(line)


def _encoding(stream: TextIO | None) -> str:
    return getattr(stream, "encoding", None) or "utf-8"


def _write(line: str, stream: TextIO | None) -> None:
    if stream is not None:
        print(inert(line, _encoding(stream)), file=stream, flush=True)

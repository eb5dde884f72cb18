"""Lines for the terminal, in which users' text is never markup or a control sequence."""

import json
import re
import sys
from collections.abc import Sequence
from typing import Any, TextIO

from canonode.wording import reading_lines

# Control characters, line separators, and the marks that reorder the text after them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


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
    """Print indented rows with their cells aligned. Nothing is cut or wrapped, so `grep` finds it."""
    from rich.cells import cell_len

    cells = [[_inert(cell, sys.stdout) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        result("  " + "  ".join(padded).rstrip())


def _inert(text: str, stream: TextIO | None) -> str:
    """Spell as an escape whatever a terminal would act on, or the stream cannot encode."""
    visible = _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return visible.encode(encoding, "backslashreplace").decode(encoding)


def _write(line: str, stream: TextIO | None) -> None:
    if stream is not None:
        print(_inert(line, stream), file=stream, flush=True)

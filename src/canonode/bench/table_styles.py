"""A table as lines of Markdown, CSV or LaTeX, in each of which a user's text stays text."""

import csv
import io
import re
from collections.abc import Callable, Sequence

import pyarrow as pa

from canonode.tables.ids import escape_formulas

TextRows = Sequence[Sequence[str]]

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "±": r"$\pm$",
    "²": r"$^2$",
    "-": "-{}",
} | {mark: "\\" + mark for mark in "&%$#_{}"}


def _markdown(rows: TextRows) -> list[str]:
    header, *body = ([re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", cell) for cell in row] for row in rows)
    widths = [max(3, *map(len, column)) for column in zip(header, *body, strict=True)]
    # The last column holds the notes, which would pad every line to their length.
    widths[-1] = 3
    return [
        "| " + " | ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)) + " |"
        for row in (header, ["-" * width for width in widths], *body)
    ]


def _csv(rows: TextRows) -> list[str]:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        escape_formulas(pa.array(row)).to_pylist() for row in rows
    )
    return text.getvalue().splitlines()


def _latex(rows: TextRows) -> list[str]:
    def line(row: Sequence[str]) -> str:
        cells = (re.sub(r"-(?=-)|[^\w\s-]|[_²]", lambda m: _LATEX.get(m[0], m[0]), cell) for cell in row)
        # After a line's end, a bracket or a star would be read as its option.
        return re.sub(r"^[\[*]", r"{}\g<0>", " & ".join(cells)) + r" \\"

    header, *body = map(line, rows)
    begin = r"\begin{tabular}{" + "l" * len(rows[0]) + "}"
    return [begin, r"\hline", header, r"\hline", *body, r"\hline", r"\end{tabular}"]


FORMATS: dict[str, Callable[[TextRows], list[str]]] = {"markdown": _markdown, "csv": _csv, "latex": _latex}


def table_lines(rows: TextRows, style: str) -> list[str]:
    """The first row is the header."""
    one_line = [[" ".join(cell.encode(errors="replace").decode().split()) for cell in row] for row in rows]
    return FORMATS[style](one_line)

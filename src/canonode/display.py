"""Sentences and tables as plain text or as a notebook's HTML, in which users' text is never markup."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Iterable, Sequence
from html import escape
from typing import TypeAlias

# A paragraph, or the rows of a table. A first row that starts with an empty cell holds the columns' titles.
Passage: TypeAlias = str | Sequence[tuple[str, ...]]

# Control characters, line separators, and the marks that reorder the text after them.
_ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WIDTH = 100


def inert(text: str, encoding: str = "utf-8") -> str:
    """Spell as an escape whatever a terminal would act on, or the encoding cannot hold."""
    visible = _ACTIVE.sub(lambda match: ascii(match[0])[1:-1], text)
    return visible.encode(encoding, "backslashreplace").decode(encoding)


def aligned_lines(rows: Sequence[tuple[str, ...]], encoding: str = "utf-8") -> list[str]:
    """Indented rows with their cells aligned. Nothing is cut or wrapped, so `grep` finds it."""
    from rich.cells import cell_len

    cells = [[inert(cell, encoding) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    padded = (
        (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        for row in cells
    )
    return ["  " + "  ".join(row).rstrip() for row in padded]


def plain_text(passages: Iterable[Passage]) -> str:
    return "\n\n".join(
        textwrap.fill(inert(passage), _WIDTH, break_long_words=False, break_on_hyphens=False)
        if isinstance(passage, str)
        else "\n".join(aligned_lines(passage))
        for passage in passages
        if passage
    )


def notebook_html(passages: Iterable[Passage]) -> str:
    body = "".join(
        f"<p>{escape(inert(passage))}</p>" if isinstance(passage, str) else _html_table(passage)
        for passage in passages
        if passage
    )
    # Without these classes, Jupyter takes the text between two dollar signs for a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore">{body}</div>'


def _html_table(rows: Sequence[tuple[str, ...]]) -> str:
    def cells(row: tuple[str, ...]) -> Iterable[str]:
        for position, cell in enumerate(row):
            tag = "td" if position and row[0] else "th"
            yield f'<{tag} style="text-align: left">{escape(inert(cell))}</{tag}>'

    return "<table>" + "".join(f"<tr>{''.join(cells(row))}</tr>" for row in rows) + "</table>"

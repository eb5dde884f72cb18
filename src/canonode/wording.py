"""Counts and values as notes and errors show them."""

from __future__ import annotations

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def shown(value: object) -> str:
    text = "blank" if value is None else repr(value)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def listed(values: Sequence[object], limit: int = 5) -> str:
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(shown(value) for value in values[:limit]) + more


def reading_lines(sources: Sequence[str], notes: Sequence[str]) -> list[str]:
    return [f"Read {source}" for source in sources] + [f"Note: {note}" for note in notes]

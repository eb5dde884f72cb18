"""Counts and values as notes and errors show them."""

from __future__ import annotations

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def numerals(values: Sequence[float], digits: int) -> list[str]:
    """Amounts of one kind, with fractions rounded. They get commas only if they are too large to be years."""
    comma = "," * (max(map(abs, values), default=0) >= 10_000)
    return [
        f"{value:{comma}}"
        if isinstance(value, int)
        else f"{value:{comma}.{max(digits, min(len(f'{abs(value):.0f}'), 15))}g}"
        for value in values
    ]


def shown(value: object) -> str:
    text = "blank" if value is None else repr(value)
    return text if len(text) <= 80 else f"{text[:76]}...{text[-1]}"


def listed(values: Sequence[object], limit: int = 5) -> str:
    more = f" and {len(values) - limit:,} more" if len(values) > limit else ""
    return ", ".join(shown(value) for value in values[:limit]) + more


def joined_phrases(phrases: Sequence[str], last_joint: str = " and ") -> str:
    return last_joint.join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))


def reading_lines(sources: Sequence[str], notes: Sequence[str]) -> list[str]:
    return [f"Read {source}" for source in sources] + [f"Note: {note}" for note in notes]

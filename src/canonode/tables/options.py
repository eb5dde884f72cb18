"""The reading options, checked once."""

from __future__ import annotations

import codecs
import shlex
from dataclasses import dataclass
from typing import Literal, TypeAlias

from canonode.errors import InputError

# A header, or a position from 0 as a number or as text.
ColumnKey: TypeAlias = str | int

_ROLES = ("number", "date", "category", "tags", "text", "vector")
_LAYOUTS = ("edges", "matrix", "lists", "baskets")
_CHOICES = {"header": (True, False), "decimal": (".", ","), "layout": _LAYOUTS}
_DELIMITER_WORDS = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "pipe": "|"}
_DELIMITER_WORDS |= {"space": " ", "whitespace": " "}


@dataclass(frozen=True, kw_only=True)
class Options:
    """How to read one input. None leaves a choice to the guess."""

    label: ColumnKey | None = None
    ignore: tuple[ColumnKey, ...] = ()
    roles: tuple[tuple[ColumnKey, str], ...] = ()
    source: ColumnKey | None = None
    target: ColumnKey | None = None
    weight: ColumnKey | Literal[False] | None = None
    node_id: ColumnKey | None = None
    # `node_id` as a graph's own node attribute. With node tables, it may be meant for them alone.
    own_id: str | None = None
    has_node_tables: bool = False
    header: bool | None = None
    delimiter: str | None = None
    encoding: str | None = None
    decimal: str | None = None
    sheet: str | int | None = None
    comments: bool = True
    gaps: tuple[str, ...] | None = None
    layout: str | None = None
    bipartite: bool = False
    directed: bool = False
    signed: bool = False
    time: ColumnKey | None = None
    relation: ColumnKey | None = None
    edge_columns: tuple[ColumnKey, ...] = ()
    # The options that come from a model and not from the user, and so give way where they cannot apply.
    remembered: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise InputError(f"{name} is {value!r}. Give {' or '.join(map(repr, choices))}.")
        for column, role in self.roles:
            if role not in _ROLES:
                raise InputError(
                    f"The role of {column!r} is {role!r}. Give one of: {', '.join(_ROLES)}. To leave a "
                    f"column out, pass {option('ignore')}."
                )
        if self.gaps is not None:
            object.__setattr__(self, "gaps", tuple(sorted({"", *(w.strip().lower() for w in self.gaps)})))
        if self.delimiter is not None:
            delimiter = _DELIMITER_WORDS.get(str(self.delimiter).lower(), self.delimiter)
            if not isinstance(delimiter, str) or not delimiter or set(delimiter) & set('"\r\n'):
                raise InputError(f"delimiter is {delimiter!r}. Give a mark such as ';', or 'tab' or 'space'.")
            object.__setattr__(self, "delimiter", delimiter)
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, TypeError) as error:
                raise InputError(
                    f"The encoding {self.encoding!r} is unknown. Give one such as utf-8, utf-16 or cp1252."
                ) from error

    @property
    def detail_columns(self) -> list[tuple[ColumnKey, str]]:
        """The edge columns that hold neither an end nor the weight, each with the option that names it."""
        given = [(self.time, "time"), (self.relation, "relation")]
        given += [(column, "edge_columns") for column in self.edge_columns]
        return [(column, name) for column, name in given if column is not None]

    @property
    def names_weights(self) -> bool:
        """Whether `weight` asks for a column, and neither for a guess nor for no weights."""
        return self.weight is not False and str(self.weight).lower() != "none"

    @property
    def is_ragged(self) -> bool:
        """Whether a text's rows are lists of any length."""
        return self.layout in ("lists", "baskets") and self.target is None

    @property
    def keeps_details(self) -> bool:
        return self.directed or self.signed or bool(self.detail_columns)

    @property
    def headers(self) -> list[str]:
        """The columns that were asked for by name."""
        given = (self.label, self.source, self.target, self.weight, self.node_id, *self.ignore)
        given += tuple(column for column, _ in (*self.roles, *self.detail_columns))
        return [name for name in given if isinstance(name, str) and not name.lstrip("+-").isdecimal()]


def option(name: str, value: object = None) -> str:
    """An option as a message spells it, for the command line and for Python."""
    flag = "--" + (name[:-1] if name in ("roles", "keys", "edge_columns", "gaps") else name).replace("_", "-")
    if value is None:
        return f"{flag} ({name}= in Python)"
    if isinstance(value, bool):
        return f"{flag if value else '--no-' + flag[2:]} ({name}={value} in Python)"
    return f"{flag} {shlex.quote(str(value))} ({name}={value!r} in Python)"


LISTS_ADVICE = (
    f"If each row is a node and then its neighbours, pass {option('layout', 'lists')}; if it is a basket of "
    "items, --layout baskets."
)

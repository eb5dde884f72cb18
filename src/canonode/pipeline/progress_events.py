"""How a long call tells what it is doing, without printing."""

import warnings
from collections.abc import Callable
from typing import Literal, TypeAlias

from canonode.errors import CanonodeWarning

EventKind: TypeAlias = Literal["stage", "remark", "result", "error"]
ProgressCallback: TypeAlias = Callable[[EventKind, str], None]


def unheard(kind: EventKind, text: str) -> None:
    """Stands in for no callback. An error here ends the process, which must not happen without a word."""
    if kind == "error":
        warnings.warn(text, CanonodeWarning, stacklevel=1)

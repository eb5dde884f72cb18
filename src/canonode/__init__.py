"""Canonode turns a graph's tables into one vector for each node, without labels."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from canonode._version import __version__
from canonode.errors import CanonodeError, CanonodeWarning, InputError, TrainingError

if TYPE_CHECKING:
    from canonode.graph import Graph

# Resolved on first use, so that `canonode --help` does not wait for torch.
_HOMES = {
    "Graph": "canonode.graph",
}

__all__ = ["CanonodeError", "CanonodeWarning", "Graph", "InputError", "TrainingError", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'canonode' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)

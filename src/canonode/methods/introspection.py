"""What other packages may ask of an estimator. As members, these would be public for ever."""

from __future__ import annotations

from canonode.methods.base import Embedder
from canonode.scale.memory_plan import Size


def method_name(model: Embedder | type[Embedder]) -> str:
    return model._method


def check_parameters(model: Embedder) -> None:
    """Refuse any value that is out of range."""
    model._check_parameters()


def require_libraries(model: Embedder) -> None:
    """Refuse to start a fit that lacks an optional package."""
    model._require_libraries()


def bytes_in_memory(model: Embedder, size: Size) -> int:
    """What working on a graph in memory takes, beside the graph."""
    return model._whole_bytes(size)

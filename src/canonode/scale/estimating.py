"""How large a graph is, judged without reading it."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


class Estimate(NamedTuple):
    n_nodes: int
    n_edges: int
    feature_bytes: int
    reading_bytes: int
    store_bytes: int


def estimate(arguments: dict[str, Any]) -> Estimate:
    nodes = arguments.get("nodes")
    sizes = []
    for given in [arguments["edges"], *(nodes if isinstance(nodes, list | tuple) else [nodes])]:
        sizes.append(0)
        with suppress(OSError, TypeError, ValueError):
            sizes[-1] = Path(given).stat().st_size
    return Estimate(sizes[0] // 100, sizes[0] // 10, sum(sizes[1:]), 4 * sum(sizes), 2 * sum(sizes))

import numpy as np
import pyarrow as pa
import pytest

import canonode as cn


@pytest.fixture
def on_a_circle():
    """Builds vectors whose cosines can be read off their angles in degrees."""

    def build(*degrees):
        return np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))]).astype(np.float32)

    return build


@pytest.fixture
def purchases(on_a_circle):
    """Users 1 and 2, items 1 to 3, and their vectors."""
    graph = cn.read_graph(pa.table({"user": [1, 2, 2], "item": [1, 2, 3]}), bipartite=True)
    degrees = {("user", 1): 0, ("user", 2): 80, ("item", 1): 10, ("item", 2): 60, ("item", 3): 30}
    return on_a_circle(*(degrees[node] for node in zip(graph.sides, graph.ids, strict=True))), graph

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from scipy import sparse

from canonode import Graph
from canonode.graph.record import listed_edges

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real graphs and tables. CI must have it; elsewhere its tests skip."""
    folder = Path(os.environ.get("CANONODE_DATA") or Path(__file__).parents[2] / "shared" / "data")
    if not (folder / "graphs").is_dir():
        if os.environ.get("CANONODE_REQUIRE_ALL_TESTS"):
            pytest.fail(f"No real data in {folder}. Set CANONODE_DATA.")
        pytest.skip("no real data: set CANONODE_DATA")
    return folder


@pytest.fixture
def named_data(real_data, monkeypatch):
    """Makes `load_dataset` find the real graphs."""
    monkeypatch.setenv("CANONODE_DATA", str(real_data))


@pytest.fixture(scope="session")
def planted():
    """Builds a labelled graph of 4 groups, whose words alone say little about the group."""

    def build(n_nodes=400, *, within=0.85, degree=8, signal=0.25, features=True, seed=0):
        rng = np.random.default_rng(seed)
        groups = np.arange(n_nodes) % 4
        sources = rng.integers(n_nodes, size=n_nodes * degree // 2)
        shift = np.where(rng.random(len(sources)) < within, 0, rng.integers(1, 4, len(sources)))
        targets = rng.integers(n_nodes // 4, size=len(sources)) * 4 + (groups[sources] + shift) % 4
        adjacency = sparse.coo_array((np.ones(len(sources), bool), (sources, targets)), (n_nodes, n_nodes))
        owners = np.repeat(np.arange(n_nodes), 8)
        topics = np.where(rng.random(len(owners)) < signal, groups[owners], rng.integers(4, size=len(owners)))
        words = topics * 25 + rng.integers(25, size=len(owners))
        counts = sparse.coo_array((np.ones(len(owners)), (owners, words)), shape=(n_nodes, 100))
        graph = Graph.from_arrays(adjacency, counts if features else None)
        return replace(graph, labels=groups, classes=np.arange(4))

    return build


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def write(content, name="edges.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture(scope="session")
def flip():
    """Changes one bit of a file in place. A second call changes it back."""

    def flip(path, at, bit=0):
        with path.open("r+b") as file:
            file.seek(at)
            byte = file.read(1)[0]
            file.seek(at)
            file.write(bytes([byte ^ 1 << bit]))

    return flip


@pytest.fixture(scope="session")
def edges_of():
    """A graph's weights by pair of ids, the ids as text and in order."""

    def edges_of(graph):
        upper = sparse.triu(graph.adjacency).tocoo()
        return {
            tuple(sorted((str(graph.ids[row]), str(graph.ids[column])))): float(weight)
            for row, column, weight in zip(upper.row, upper.col, upper.data, strict=True)
        }

    return edges_of


@pytest.fixture(scope="session")
def rows_of():
    """A graph's listed edges: the ends as text, then whichever of weight, time, relation and cells it has."""

    def rows_of(graph):
        edges = listed_edges(graph)
        parts = [graph.ids[ends].astype(str).tolist() for ends in (edges.sources, edges.targets)]
        for numbers in (edges.weights, edges.times):
            parts += [] if numbers is None else [[None if np.isnan(x) else x for x in numbers.tolist()]]
        parts += [] if edges.relations is None else [[edges.relation_names[i] for i in edges.relations]]
        parts += [] if edges.columns is None else edges.columns.to_pydict().values()
        return list(zip(*parts, strict=True))

    return rows_of

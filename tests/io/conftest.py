import pytest
from scipy import sparse


@pytest.fixture
def write(tmp_path):
    """Write text or bytes to a file, exactly as given."""

    def write(content, name="edges.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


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

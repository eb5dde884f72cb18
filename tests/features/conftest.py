import datetime

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from canonode.features import Featurizer
from canonode.graph.arrays import checked_features
from canonode.graph.record import Graph


@pytest.fixture(scope="session")
def graph_of():
    """Build an edgeless graph from a dict of columns or an Arrow table, a matrix, or both."""

    def build(columns=None, matrix=None):
        table = None if columns is None else pa.table(columns)
        n_nodes = table.num_rows if matrix is None else matrix.shape[0]
        return Graph(
            ids=np.arange(n_nodes),
            adjacency=sparse.csr_array((n_nodes, n_nodes), dtype=np.float32),
            columns=table,
            features=None if matrix is None else checked_features(matrix),
        )

    return build


@pytest.fixture(scope="session")
def features_of(graph_of):
    """The fitted features as a dense array."""

    def fit(columns=None, matrix=None, **options):
        features = Featurizer.fit(graph_of(columns, matrix), **options)[1]
        return features.toarray() if sparse.issparse(features) else features

    return fit


@pytest.fixture(scope="session")
def every_role():
    """A typed table with a column of each role, each with a gap."""
    rng = np.random.default_rng(0)
    n_rows = 200
    words = [f"word{n}" for n in range(300)]
    columns = {
        "Income": np.round(rng.lognormal(10, 1, n_rows), 2).tolist(),
        "age": rng.integers(18, 90, n_rows).tolist(),
        "member": (rng.random(n_rows) < 0.4).tolist(),
        "joined": [datetime.date(2020, 1, 1) + datetime.timedelta(int(n)) for n in rng.permutation(n_rows)],
        "colour": rng.choice(["red", "green", "navy blue"], n_rows).tolist(),
        "tags": [rng.choice(40, rng.integers(1, 5), replace=False).tolist() for _ in range(n_rows)],
        "place": np.round(rng.normal(size=(n_rows, 4)), 3).tolist(),
        "about": [" ".join(rng.choice(words, 12)) for _ in range(n_rows)],
        "account_id": (10**9 + rng.permutation(n_rows)).tolist(),
    }
    for at, values in enumerate(columns.values()):
        values[at + 5] = None
    return pa.table(columns)

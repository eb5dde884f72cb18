from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from scipy import sparse

from canonode import Graph, InputError
from canonode.features import Featurizer, describe_columns, samples

N_NODES = 4000


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    monkeypatch.setattr(samples, "WHOLE_NODES", 400)
    monkeypatch.setattr(samples, "_RARE_ROWS", 20)
    monkeypatch.setattr(samples, "_BLOCK_ROWS", (1500, 1500))


def graph_of(features=None, **columns):
    graph = Graph.from_arrays(sparse.csr_array((N_NODES, N_NODES)), features)
    return replace(graph, columns=pa.table(columns) if columns else None)


def test_the_sample_finds_periodic_late_and_rarely_filled_values():
    rows = np.arange(N_NODES)
    graph = graph_of(
        parity=np.where(rows % 2, "odd", "even"),
        era=np.where(rows < 3900, "old", "new"),
        rare=pa.array(rows * 1.5, mask=~np.isin(rows, (1001, 2002, 3003))),
    )
    featurizer, matrix = Featurizer.fit(graph)
    assert featurizer.summary == "1 number, robustly scaled; 2 categories"
    assert matrix.shape == (N_NODES, 5)
    assert "a sample of 40" in featurizer.notes[-1]
    assert all("in a sample" in column.detail for column in describe_columns(graph))


@pytest.mark.filterwarnings("ignore:The column .x3. has 1 cell")
@pytest.mark.parametrize("form", ["columns", "lists", "dense", "sparse"])
def test_blocks_give_what_one_pass_gives(form, monkeypatch):
    values = np.random.default_rng(0).normal(size=(N_NODES, 20)).astype(np.float32)
    with_gap = values.copy()
    with_gap[3500, 3] = np.inf
    graph = {
        "columns": lambda: graph_of(**{f"x{at}": column for at, column in enumerate(with_gap.T)}),
        "lists": lambda: graph_of(x=pa.FixedSizeListArray.from_arrays(with_gap.ravel(), 20)),
        "dense": lambda: graph_of(values),
        "sparse": lambda: graph_of(sparse.csr_array(values > 1.5)),
    }[form]()
    featurizer, matrix = Featurizer.fit(graph)
    monkeypatch.setattr(samples, "WHOLE_NODES", N_NODES)
    at_once, unsampled = featurizer.transform(graph), Featurizer.fit(graph)[1]
    assert sparse.issparse(matrix) == sparse.issparse(at_once) == (form == "sparse")
    assert (matrix != at_once).sum() == 0
    assert abs(matrix - unsampled).max() < 0.1


def test_a_cell_that_is_unlike_the_sample_is_refused_as_such():
    cells = np.random.default_rng(0).normal(size=(N_NODES, 3)).tolist()
    sampled = samples.NodeData.of(graph_of(x=cells)).sampled_nodes
    cells[np.setdiff1d(np.arange(N_NODES), sampled)[0]] = [0.5]
    with pytest.raises(InputError, match=r"on a sample .* 3 numbers .* 'x', but it has 1 .*--ignore"):
        Featurizer.fit(graph_of(x=cells))

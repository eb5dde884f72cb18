import anndata
import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from scipy import sparse
from torch_geometric.data import Data

from canonode import embed, make_model
from canonode.errors import CanonodeWarning, InputError
from canonode.reading.graph_reader import as_graph, read_graph

EDGES = {"source": [10, 2], "target": [2, 7], "weight": [0.5, 2.0]}
NODES = {"id": [7, 2, 10], "tags": [["x"], [], ["y", "z"]], "kind": ["a", None, "b"]}
MATRIX = np.array([[0, 0.5, 0], [0.5, 0, 2], [0, 2, 0]])


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pl.LazyFrame, pa.table, dict])
def test_tables(table, edges_of):
    graph = read_graph(table(EDGES), table(NODES))
    assert graph.ids.tolist() == [2, 7, 10]
    assert edges_of(graph) == {("10", "2"): 0.5, ("2", "7"): 2}
    assert graph.columns.to_pydict() == {"tags": [[], ["x"], ["y", "z"]], "kind": [None, "a", "b"]}


@pytest.mark.parametrize("rows", [[(10, 2), (2, 7), (7, 2)], np.array([[10, 2], [2, 7], [7, 2]])])
def test_pairs(rows, edges_of):
    assert edges_of(read_graph(rows)) == {("10", "2"): 1, ("2", "7"): 1}


@pytest.mark.parametrize("name", [None, "who"])
def test_a_pandas_index_may_be_the_id(name):
    columns = {"mixed": [1, "b", True], "kind": pd.Categorical(["u", "v", None]), "x": [1.5, np.nan, 2]}
    graph = read_graph(EDGES, pd.DataFrame(columns, index=pd.Index([2, 7, 10], name=name)))
    assert graph.columns.to_pydict() == {
        "mixed": ["1", "b", "True"],
        "kind": ["u", "v", None],
        "x": [1.5, None, 2],
    }


def test_run_end_encoded_columns_read_as_their_values():
    runs = pa.RunEndEncodedArray.from_arrays([2, 3], ["a", "b"])
    graph = read_graph(pa.table({"source": runs, "target": ["b", "c", "c"]}))
    assert (graph.ids.tolist(), graph.n_edges) == (["a", "b", "c"], 3)


def test_row_numbers_are_ids_only_without_an_id_column():
    assert read_graph([(1, 0), (1, 2)], pd.DataFrame({"x": list("abc")})).columns["x"].to_pylist() == list(
        "abc"
    )
    with pytest.raises(InputError, match="No id in"):
        read_graph([(1, 0), (1, 2)], pd.DataFrame({"id": list("abc")}))


@pytest.mark.parametrize("kind", [np.array, sparse.csr_matrix, sparse.coo_array, sparse.lil_array])
def test_matrices(kind):
    np.testing.assert_array_equal(read_graph(kind(np.triu(MATRIX))).adjacency.toarray(), MATRIX)


def test_an_adjacency_frame_and_an_edge_index(edges_of):
    frame = pd.DataFrame(MATRIX, index=list("cba"), columns=list("cba"))
    assert edges_of(read_graph(frame)) == {("b", "c"): 0.5, ("a", "b"): 2}
    assert read_graph(np.array([[0, 1, 2, 3], [1, 2, 3, 0]])).n_edges == 4


def test_an_oblong_matrix_is_bipartite_when_asked():
    graph = read_graph(sparse.csr_array([[1, 0, 3]]), bipartite=True)
    assert (graph.ids.tolist(), graph.sides.tolist()) == ([0, 0, 1, 2], ["row"] + ["column"] * 3)
    assert graph.adjacency.toarray()[0].tolist() == [0, 1, 0, 3]


def test_networkx_keeps_its_order():
    network = nx.MultiGraph()
    network.add_nodes_from([("z", {"club": "x", "age": np.int64(3)}), ((0, 1), {"club": "y"}), 5])
    network.add_edges_from([("z", 5, {"weight": 2}), (5, "z", {"weight": 3}), ((0, 1), 5)])
    graph = read_graph(network, pa.table({"id": ["a", "5"], "x": [1, 2]}), label="club")
    assert graph.ids.tolist() == ["z", "(0, 1)", "5", "a"]
    assert graph.adjacency.toarray()[2].tolist() == [5, 1, 0, 0]
    assert graph.columns.to_pydict() == {"age": [3, None, None, None], "x": [None, None, 2, 1]}
    assert graph.labels.tolist() == [0, 1, -1, -1]
    assert as_graph(nx.empty_graph(3)).ids.tolist() == [0, 1, 2]
    with pytest.raises(InputError, match=r"edge \(0, 1\).*-1"):
        as_graph(nx.Graph([(0, 1, {"weight": -1})]))


def test_geometric_data():
    masks = dict(zip(("train_mask", "val_mask", "test_mask"), torch.eye(3, dtype=torch.bool), strict=True))
    ends, weights = torch.tensor([[0, 1], [1, 2]]), torch.tensor([0.5, 2.0])
    x = torch.eye(3, requires_grad=True)
    graph = read_graph(Data(x=x, edge_index=ends, edge_weight=weights, y=torch.tensor([1, 0, -1]), **masks))
    np.testing.assert_array_equal(graph.adjacency.toarray(), MATRIX)
    np.testing.assert_array_equal(graph.features, np.eye(3))
    assert (graph.labels.tolist(), graph.split.test.tolist()) == ([1, 0, -1], [2])
    data = Data(x=torch.eye(3).to_sparse(), edge_index=ends, edge_attr=weights[:, None])
    assert "edge_attr" in read_graph(data).notes[0]
    np.testing.assert_array_equal(read_graph(data, weight="edge_attr").adjacency.toarray(), MATRIX)
    with pytest.raises(InputError, match="2 nodes and an edge_index"):
        as_graph(Data(x=torch.eye(2), edge_index=ends))


def test_anndata():
    obs = pd.DataFrame({"type": pd.Categorical(list("tbt")), "leiden": list("001")}, index=["z", "y", "x"])
    data = anndata.AnnData(sparse.csr_matrix(np.eye(3, 2)), obs=obs)
    with pytest.raises(InputError, match=r"scanpy\.pp\.neighbors"):
        as_graph(data)
    data.obsp["connectivities"] = sparse.csr_matrix(MATRIX)
    graph = read_graph(data, label="type")
    assert (graph.ids.tolist(), graph.labels.tolist(), graph.columns) == (["z", "y", "x"], [1, 0, 1], None)
    np.testing.assert_array_equal(graph.adjacency.toarray(), MATRIX)
    np.testing.assert_array_equal(graph.features.toarray(), np.eye(3, 2))
    assert read_graph(data, data.obs, label="type").columns.column_names == ["leiden"]


@pytest.mark.parametrize("given", ["edges.csv", pd.DataFrame(EDGES), [(1, 2)], None])
def test_as_graph_refuses_what_has_no_row_order(given):
    with pytest.raises(InputError, match="read_graph"):
        as_graph(given)


def test_as_graph_passes_a_graph_through():
    graph = read_graph(EDGES)
    assert as_graph(graph) is graph


RING = np.roll(np.eye(12), 1, axis=1)


def _data(matrix):
    return Data(x=torch.eye(12), edge_index=torch.tensor(np.array(matrix.nonzero())))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (sparse.csr_array(RING), "12 had one direction only"),
        (_data(RING), "12 had one direction only"),
        (nx.DiGraph(RING), "12 had one direction only"),
        (RING + 2 * RING.T, "keeping the larger weight"),
        (RING + RING.T + np.eye(12), "dropped 12 self-loops"),
    ],
)
def test_fitting_an_object_warns_the_caller_of_what_reading_changed(given, message):
    for call in (embed, make_model().fit):
        with pytest.warns(CanonodeWarning, match=message) as caught:
            call(given)
        assert [warning.filename for warning in caught if message in str(warning.message)] == [__file__]


@pytest.mark.filterwarnings("error::canonode.CanonodeWarning")
@pytest.mark.parametrize("kind", [np.array, sparse.csr_array, _data, nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("weight", [1, 0.3])
def test_a_clean_symmetric_object_raises_no_warning(kind, weight):
    assert as_graph(kind(weight * (RING + RING.T))).n_edges == 12

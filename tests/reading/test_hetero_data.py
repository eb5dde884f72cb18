import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric.data import HeteroData
from torch_geometric.transforms import ToUndirected

import canonode as cn
from canonode.graph.record import listed_edges

WRITES = ("author", "writes", "paper")


@pytest.fixture
def data():
    rng, data = np.random.default_rng(0), HeteroData()
    data["paper"].x = torch.tensor(rng.random((12, 100)) < 0.1).float()
    data["paper"].y = torch.arange(12) % 3 - 1
    data["paper"].year = torch.arange(12) // 6 + 2000
    data["author"].x = torch.tensor(rng.integers(9, size=(5, 3)))
    data["venue"].num_nodes = 2
    data[WRITES].edge_index = torch.tensor([[0, 0, 1, 2, 3], [0, 10, 2, 2, 9]])
    data[WRITES].edge_weight = torch.tensor([1.0, 2, 3, 4, 5])
    data[WRITES].time = torch.tensor([5, 6, 7, 8, 9])
    data[WRITES].edge_attr = torch.arange(10.0).reshape(5, 2)
    data["paper", "cites", "paper"].edge_index = torch.tensor([[1], [3]])
    return data


def test_each_type_is_a_kind_or_a_relation_and_keeps_its_order(data):
    graph = cn.read_database(data)
    assert graph.sides.tolist() == ["paper"] * 12 + ["author"] * 5 + ["venue"] * 2
    assert graph.ids.tolist() == [*range(12), *range(5), 0, 1]
    assert sparse.issparse(graph.features)
    np.testing.assert_array_equal(graph.features.toarray(), np.pad(data["paper"].x, ((0, 7), (0, 0))))
    assert graph.columns.to_pydict() == {"author.x": [None] * 12 + data["author"].x.tolist() + [None] * 2}
    assert graph.labels.tolist() == [-1, 0, 1] * 4 + [-1] * 7
    edges = listed_edges(graph)
    assert edges.relation_names == ("author__writes__paper", "paper__cites__paper")
    assert (edges.sources.tolist(), edges.targets.tolist()) == ([12, 12, 13, 14, 15, 1], [0, 10, 2, 2, 9, 3])
    np.testing.assert_array_equal([edges.weights, edges.times], [[1, 2, 3, 4, 5, 1], [5, 6, 7, 8, 9, np.nan]])
    assert edges.columns.to_pydict() == {
        "author__writes__paper.edge_attr": [*data[WRITES].edge_attr.tolist(), None]
    }


def test_an_estimator_takes_it_and_sees_neither_labels_nor_the_layout_of_x(data):
    vectors = cn.embed(data, random_state=0)
    data["paper"].y, data["paper"].year = data["paper"].y.flip(0), data["paper"].year.flip(0)
    data["paper"].x = data["paper"].x.to_sparse()
    np.testing.assert_array_equal(cn.embed(cn.read_graph(data), random_state=0), vectors)
    assert len(vectors) == data.num_nodes


def test_reverse_types_add_no_relation(data):
    graph = cn.read_database(ToUndirected()(data))
    assert listed_edges(graph).relation_names == listed_edges(cn.read_database(data)).relation_names
    data["paper", "names", "author"].edge_index = torch.tensor([[0, 10, 2, 2, 9], [0, 0, 1, 2, 4]])
    assert len(listed_edges(cn.read_database(data)).relation_names) == 3


def test_options_name_its_attributes(data):
    data["author"].y = torch.arange(5)
    assert cn.read_database(data).labels is None
    for name, part in {"train": 0, "val": 1, "test": 2}.items():
        data["author"][f"{name}_mask"] = torch.arange(5) % 3 == part
    assert cn.read_database(data, label="author.y").split.train.tolist() == [12, 15]
    graph = cn.read_graph(data, label="paper.year", weight=False, ignore=["paper.x", "venue"])
    assert (graph.classes.tolist(), graph.features, graph.n_nodes) == ([2000, 2001], None, 17)
    assert listed_edges(graph).weights is None
    assert set(cn.read_database(data, ignore="author").sides) == {"paper", "venue"}


@pytest.mark.parametrize(
    ("store", "key", "value", "message"),
    [
        (
            WRITES,
            "edge_index",
            torch.tensor([[5], [0]]),
            "an edge to the node 5 of 'author', which has 5 nodes",
        ),
        (WRITES, "edge_index", torch.tensor([[0, 0]] * 3), r"edge_index of the shape \(3, 2\)"),
        (WRITES, "edge_weight", torch.ones(2), "edge_weight has 2 rows. Give it 5"),
        (WRITES, "edge_weight", -torch.ones(5), "--signed"),
        ("venue", "x", torch.ones(3, 1), "x has 3 rows. Give it 2"),
    ],
)
def test_parts_that_do_not_fit_are_refused(data, store, key, value, message):
    data[store][key] = value
    with pytest.raises(cn.InputError, match=message):
        cn.read_database(data)

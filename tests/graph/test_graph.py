from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from canonode import embed
from canonode.errors import InputError
from canonode.graph import Graph
from canonode.graph.edges import Edges
from canonode.graph.record import node_keys

PAIR = np.array([[0, 1], [0, 0]])


@given(arrays(np.float32, (5, 5), elements=st.sampled_from([0, 0, 0.5, 1, 3])))
def test_a_pair_gets_its_larger_direction_and_loops_go(matrix):
    expected = np.maximum(matrix, matrix.T) * (1 - np.eye(5))
    for given_matrix in (matrix, sparse.csc_matrix(matrix)):
        adjacency = Graph.from_arrays(given_matrix).adjacency
        np.testing.assert_array_equal(adjacency.toarray(), expected)
        assert adjacency.dtype == np.float32
        assert adjacency.nnz == np.count_nonzero(expected)


def test_merging_counts_what_it_did():
    sources, targets = np.array([[0, 0, 1, 2, 1], [1, 1, 0, 2, 2]])
    adjacency, counts = Edges(sources, targets, np.array([1, 2, 2.5, 9, 0])).adjacency(3)
    assert adjacency.toarray().tolist() == [[0, 3, 0], [3, 0, 0], [0, 0, 0]]
    assert counts == (1, 1, 1, 1, 1)


def test_a_tiny_weight_is_still_an_edge():
    assert Graph.from_arrays(PAIR * 1e-300).adjacency[0, 1] > 0


def test_the_given_order_is_kept_and_the_inputs_are_copied():
    features = np.array([[1], [2]], np.float32)
    graph = Graph.from_arrays(PAIR, features, ids=["b", "a"])
    features[:] = 0
    assert (graph.ids.tolist(), graph.features.tolist()) == (["b", "a"], [[1], [2]])


@pytest.mark.parametrize("ids", [[12, 3], ["12", "3"], [12.0, 3.0], ["12.0", "3.0"]])
def test_keys_are_the_same_for_numbers_and_their_text(ids):
    assert node_keys(Graph.from_arrays(PAIR, ids=ids)).to_pylist() == ["12", "3"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.zeros((2, 3)),), r"\(2, 3\).*square"),
        ((np.zeros((1, 1)),), "1 node"),
        ((-PAIR,), "weight -1"),
        ((PAIR * 1e39,), "past the limit"),
        ((PAIR, [[1], [np.nan]]), "nan at row 1, column 0"),
        ((PAIR, sparse.csr_array([[np.inf], [1]])), "inf at row 0"),
        ((PAIR, np.ones((3, 1))), "2 node ids, but features has 3"),
        ((PAIR, [["a"], ["b"]]), "not a matrix of numbers"),
        ((PAIR, None, ["a", "a"]), "'a' is given to more than one"),
        ((PAIR, None, ["a", None]), "position 1"),
        ((PAIR, None, [1, 2, 3]), "3 ids"),
    ],
)
def test_bad_arrays_are_refused_by_value(arguments, message):
    with pytest.raises(InputError, match=message):
        Graph.from_arrays(*arguments)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"adjacency": sparse.csr_array(PAIR)}, r"\[0, 1\] is 1, but \[1, 0\] is 0.*Graph.from_arrays"),
        ({"adjacency": sparse.csr_array([[0, 2], [3, 0]])}, r"\[1, 0\] is 3, but \[0, 1\] is 2"),
        ({"adjacency": sparse.csr_array([[0, -2], [-2, 0]])}, "rows 0 and 1 has the weight -2.*read_graph"),
        ({"adjacency": sparse.csr_array([[0, np.nan], [np.nan, 0]])}, "weight nan"),
        ({"adjacency": sparse.csr_array([[0, np.inf], [np.inf, 0]])}, "weight inf"),
        ({"adjacency": sparse.csr_array((2, 3))}, r"\(2, 3\).*square"),
        ({"ids": np.array([7, 7])}, "id 7 is given to more than one.*read_graph"),
        ({"ids": np.array(["a", "a"], object), "sides": np.array(["u", "u"], object)}, "'a' of the side 'u'"),
    ],
)
def test_the_constructor_and_replace_refuse_what_is_no_graph(parts, message):
    graph = Graph.from_arrays(PAIR)
    with pytest.raises(InputError, match=message):
        Graph(**({"ids": graph.ids, "adjacency": graph.adjacency} | parts))
    with pytest.raises(InputError, match=message):
        replace(graph, **parts)


def test_an_id_may_be_on_both_sides_while_there_are_sides():
    graph = replace(Graph.from_arrays(PAIR), ids=np.array([7, 7]), sides=np.array(["user", "item"], object))
    with pytest.raises(InputError, match="id 7"):
        replace(graph, sides=None)


def test_other_forms_of_a_symmetric_matrix_give_the_same_vectors(planted):
    graph = planted(60)
    entries = graph.adjacency.tocoo()
    rounded = sparse.csr_array(graph.adjacency, dtype=np.float64)
    rounded.data[0] += 1e-9
    order = np.lexsort((-entries.col, entries.row))
    unsorted = sparse.csr_array((entries.data[order], entries.col[order], graph.adjacency.indptr))
    with_zero = sparse.csr_array((np.r_[entries.data, 0], (np.r_[entries.row, 0], np.r_[entries.col, 0])))
    expected = embed(graph, random_state=0)
    for adjacency in (sparse.csr_matrix(graph.adjacency), rounded, unsorted, with_zero):
        vectors = embed(replace(graph, adjacency=adjacency), random_state=0)
        np.testing.assert_allclose(vectors @ vectors.T, expected @ expected.T, atol=1e-2)


def test_replacing_node_data_does_not_check_the_edges_again(monkeypatch):
    graph = Graph.from_arrays(PAIR)
    monkeypatch.delattr(Edges, "of")
    assert replace(graph, labels=np.array([0, 1])).adjacency is graph.adjacency

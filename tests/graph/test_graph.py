import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from canonode.errors import InputError
from canonode.graph.record import Graph, merge_edges, node_keys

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
    merged = merge_edges(sources, targets, np.array([1, 2, 2.5, 9, 0]), 3)
    assert merged.adjacency.toarray().tolist() == [[0, 3, 0], [3, 0, 0], [0, 0, 0]]
    assert merged[1:] == (1, 1, 1, 1)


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

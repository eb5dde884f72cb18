import tracemalloc

import numpy as np
import pytest
from scipy import sparse

from canonode.answers import nearest
from canonode.answers.nearest import exact_search, nearest_rows, unit_rows


def slow_cosines(matrix):
    units = matrix / np.linalg.norm(matrix.astype(float), axis=1, keepdims=True).clip(1e-300)
    cosines = (units @ units.T).round(12)
    np.fill_diagonal(cosines, -np.inf)
    return cosines


@pytest.fixture(params=["one tile", "many tiles"])
def _tiles(request, monkeypatch):
    if request.param == "many tiles":
        monkeypatch.setattr(nearest, "_QUERIES_AT_ONCE", 32)
        monkeypatch.setattr(nearest, "_SCORES_AT_ONCE", 32 * 70)


@pytest.mark.usefixtures("_tiles")
@pytest.mark.parametrize("k", [1, 7])
def test_the_rows_are_those_of_a_full_sort_at_any_scale(k):
    rng = np.random.default_rng(0)
    matrix = (rng.normal(size=(300, 9)) * 10.0 ** rng.integers(-30, 30, (300, 1))).astype(np.float32)
    cosines = slow_cosines(matrix)
    expected = np.argsort(-cosines, axis=1)[:, :k]
    rows, found = nearest_rows(matrix, k)
    np.testing.assert_array_equal(rows, expected)
    np.testing.assert_allclose(found, np.take_along_axis(cosines, expected, 1), atol=1e-6)
    some = nearest_rows(matrix, k, [299, 4])
    np.testing.assert_array_equal(some.rows, rows[[299, 4]])
    np.testing.assert_array_equal(some.cosines, found[[299, 4]])


@pytest.mark.usefixtures("_tiles")
def test_ties_go_to_the_earlier_row_and_zeros_have_the_cosine_zero():
    rng = np.random.default_rng(0)
    matrix = np.vstack([rng.normal(size=(3, 33)), np.zeros(33)])[rng.integers(4, size=301)]
    rows, cosines = nearest_rows(matrix, 5)
    np.testing.assert_array_equal(rows, np.argsort(-slow_cosines(matrix), axis=1, kind="stable")[:, :5])
    assert not cosines[~matrix.any(1)].any()


def test_a_small_matrix_gives_all_other_rows():
    assert nearest_rows(np.array([[1, 0], [-1, 0], [1, 1]]), 10).rows.tolist() == [[2, 1], [2, 0], [0, 1]]
    assert nearest_rows(np.ones((1, 2)), 10).rows.shape == (1, 0)


@pytest.mark.usefixtures("_tiles")
def test_only_candidates_that_are_not_banned_are_found():
    rng = np.random.default_rng(0)
    matrix, candidates = rng.normal(size=(200, 6)), np.arange(1, 200, 2)
    banned = rng.random((200, 200)) < np.linspace(0, 1, 200)[:, None]
    cosines = np.where(banned | (np.arange(200) % 2 == 0), -np.inf, slow_cosines(matrix))
    expected = np.argsort(-cosines, axis=1)[:, :8]
    expected[np.isinf(np.take_along_axis(cosines, expected, 1))] = -1
    found = exact_search(unit_rows(matrix), 8, np.arange(200), candidates, sparse.csr_array(banned))
    np.testing.assert_array_equal(found.rows, expected)
    assert (expected[-1] == -1).all()


def test_memory_stays_far_below_that_of_all_pairs():
    matrix = np.random.default_rng(0).normal(size=(8000, 8))
    tracemalloc.start()
    nearest_rows(matrix, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8000 * 8000 * 4 / 4

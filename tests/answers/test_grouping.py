import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

from canonode.answers import grouping
from canonode.answers.grouping import cluster_rows


def blobs(sizes, width=80):
    """Rows of very different lengths, around one direction for each group."""
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    rows = rng.normal(size=(len(sizes), width))[groups] + 0.5 * rng.normal(size=(len(groups), width))
    return rows * rng.lognormal(size=(len(groups), 1)), groups


@pytest.mark.parametrize("sizes", [(60, 30), (90, 70, 50, 40, 30, 25, 20)])
def test_planted_groups_are_counted_found_and_numbered_by_size(sizes):
    matrix, groups = blobs(sizes)
    np.testing.assert_array_equal(cluster_rows(matrix), groups)


def test_rows_outside_the_sample_join_their_group(monkeypatch):
    monkeypatch.setattr(grouping, "_SEARCH_ROWS", 100)
    monkeypatch.setattr(grouping, "_FIT_ROWS", 200)
    matrix, groups = blobs((900, 700, 400))
    np.testing.assert_array_equal(cluster_rows(matrix, 3), groups)


def test_the_seed_decides_among_equally_good_answers():
    noise = np.random.default_rng(0).normal(size=(200, 10))
    first, again, other = (cluster_rows(noise, 5, seed) for seed in (1, 1, 2))
    assert set(first) == set(range(5))
    assert (first == again).all()
    assert (first != other).any()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_clusters", [None, 4])
def test_too_few_different_rows_give_fewer_clusters(n_clusters):
    assert cluster_rows(np.zeros((9, 3)), n_clusters).tolist() == [0] * 9
    assert cluster_rows(np.ones((1, 3)), n_clusters).tolist() == [0]
    assert cluster_rows(np.eye(2)[[0, 1, 1, 1, 0]], n_clusters).tolist() == [1, 0, 0, 0, 1]


def test_the_silhouette_is_that_of_scikit_learn():
    points = np.random.default_rng(0).normal(size=(41, 3))
    groups = np.append(np.arange(40) % 3, 7)
    assert grouping._silhouette(cdist(points, points), groups) == pytest.approx(silhouette_score(points, groups))

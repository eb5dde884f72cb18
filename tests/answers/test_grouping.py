import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import silhouette_score

import canonode as cn
from canonode.answers import grouping
from canonode.answers.grouping import cluster_rows
from canonode.vectors.vector_files import Vectors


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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_clusters", [None, 10])
@pytest.mark.parametrize("n_groups", [1, 3])
def test_rows_that_differ_by_rounding_count_as_one_without_a_warning(n_groups, n_clusters):
    rng, groups = np.random.default_rng(0), np.arange(300) % n_groups
    rows = rng.normal(size=(3, 80))[groups] * rng.uniform(1, 2, (300, 1))
    np.testing.assert_array_equal(cluster_rows(rows.astype(np.float32), n_clusters), groups)


def test_the_silhouette_is_that_of_scikit_learn():
    points = np.random.default_rng(0).normal(size=(41, 3))
    groups = np.append(np.arange(40) % 3, 7)
    assert grouping._silhouette(cdist(points, points), groups) == pytest.approx(
        silhouette_score(points, groups)
    )


def test_the_table_gives_each_id_its_cluster_and_its_cosine_to_the_centre(on_a_circle):
    table = cn.clusters(Vectors(np.array(list("abcde"), object), on_a_circle(170, -10, 0, 190, 10)))
    assert table.select(["id", "cluster"]).to_pydict() == {"id": list("abcde"), "cluster": [1, 0, 0, 1, 0]}
    np.testing.assert_allclose(table["cosine"], np.cos(np.radians([10, 10, 0, 10, 10])), atol=1e-6)


def test_one_side_can_be_grouped_alone(purchases):
    matrix, graph = purchases
    table = cn.clusters(matrix, 2, graph=graph, side="item")
    assert table.drop(["cosine"]).to_pydict() == {"id": [1, 2, 3], "side": ["item"] * 3, "cluster": [0, 1, 0]}
    with pytest.raises(cn.InputError, match=r"k is 4.*1 to 3"):
        cn.clusters(matrix, 4, graph=graph, side="item")

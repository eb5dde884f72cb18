import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

from canonode import InputError
from canonode.features import Featurizer
from canonode.graph.arrays import checked_features

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def as_columns(matrix):
    return {f"c{at}": column for at, column in enumerate(matrix.T)}


@pytest.mark.parametrize("form", ["dense", "sparse", "table"])
def test_counts_match_a_slow_reference(features_of, rng, form):
    counts = rng.poisson(0.3, (200, 40))
    counts[:, 0] = 1 + rng.poisson(2, 200)  # a word that every row has
    expected = normalize(np.log1p(counts) * TfidfTransformer().fit(counts).idf_)
    given = {
        "dense": (None, counts),
        "sparse": (None, sparse.csr_array(counts)),
        "table": (as_columns(counts),),
    }
    np.testing.assert_allclose(features_of(*given[form]), expected, atol=1e-6)


def test_numbers_do_not_depend_on_their_units(features_of, rng):
    values = rng.lognormal(size=(300, 3))
    rescaled = values * [1e-9, 1, 1e250] + [0, -1e4, 0]
    features = features_of(as_columns(values))
    np.testing.assert_allclose(features_of(as_columns(rescaled)), features, atol=1e-5)
    np.testing.assert_allclose((features**2).mean(axis=0), 1 / 3, rtol=1e-5)


def test_an_outlier_keeps_its_rank_without_flattening_the_rest(features_of, rng):
    values = np.append(np.sort(rng.normal(size=299)), 1e300)
    features = features_of({"x": values})[:, 0]
    assert (np.diff(features) > 0).all()
    assert features[:-1].std() > 0.9


def test_a_gap_sits_at_the_median(features_of):
    features = features_of({"x": [1.0, 5.0, None, 80.0, float("inf")]})[:, 0]
    assert features[1] == features[2] == features[4] == 0


def test_a_lone_sparse_amount_keeps_its_size(features_of):
    features = features_of({"gain": [0] * 20 + [10, 1_000, 50_000]})[:, 0]
    assert 0 == features[0] < features[-3] < features[-2] < features[-1]


finite = st.floats(allow_nan=False, allow_infinity=False)


@given(values=arrays(np.float64, (2, 6, 3), elements=finite), copies=st.sampled_from([1, 20]))
def test_any_finite_input_gives_finite_features(graph_of, values, copies):
    fitted, other = (graph_of(as_columns(np.tile(part, copies)) | {"v": part.tolist()}) for part in values)
    featurizer, matrix = Featurizer.fit(fitted)
    if matrix is not None:
        assert np.isfinite(matrix.sum())
        assert np.isfinite(featurizer.transform(other).sum())


@pytest.mark.parametrize("form", ["matrix", "columns", "lists"])
def test_an_embedding_keeps_its_distances(features_of, rng, form):
    points = 50 + rng.normal(size=(100, 32)) * np.linspace(3, 9, 32)
    given = {"matrix": (None, points), "columns": (as_columns(points),), "lists": ({"v": points.tolist()},)}
    features = features_of(*given[form])
    ratios = pdist(features) / pdist(points)
    np.testing.assert_allclose(ratios, ratios[0], rtol=1e-4)
    assert (features**2).sum(axis=1).mean() == pytest.approx(1, rel=1e-4)


def test_one_matrix_can_mix_all_three(graph_of, rng):
    parts = [rng.random((300, 60)) < 0.05, rng.normal(size=(300, 24)), rng.lognormal(9, 2, (300, 3))]
    assert Featurizer.fit(graph_of(matrix=np.hstack(parts)))[0].summary == (
        "60 counts, log-idf weighted; 3 numbers, robustly scaled; 24 embedding columns, scaled together"
    )


def test_no_kind_drowns_another_by_width_or_number(features_of, rng):
    columns = as_columns(rng.lognormal(size=(400, 30)) * 10.0 ** np.arange(30))
    columns["day"] = np.datetime64("2020-01-01") + np.arange(400)
    columns |= {f"kind {n}": rng.choice(list("abcde"), 400) for n in range(12)}
    columns["text"] = [" ".join(f"w{n}" for n in rng.integers(0, 2_000, 50)) for _ in range(400)]
    energy = (features_of(columns).astype(float) ** 2).mean(axis=0)
    shares = [part.sum() for part in np.split(energy, [30, 31, 91])]
    np.testing.assert_allclose(shares, np.array([4, 1, 4, 4]) / 13, rtol=1e-4)


@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
def test_recipes_pass_a_matrix_through(features_of, layout):
    values = np.array([[1, 0, -3, 0], [0, 0, 0, 0], [0.1, 0, 7, 0]], dtype=np.float32)
    np.testing.assert_array_equal(features_of(matrix=layout(values), scaling="none"), values)
    np.testing.assert_allclose(features_of(matrix=layout(values), scaling="row-sum"), normalize(values, "l1"))


def test_recipes_pass_numeric_columns_through_and_encode_the_others(features_of):
    columns = {"a": ["2", "N/A", "6"], "kind": ["u", "v", "u"], "same": [5, 5, 5], "on": ["yes", "yes", None]}
    numbers, kinds = [[9, 2, 5, 1], [0, 4, 5, 1], [1, 6, 5, 0]], [[1, 0], [0, 1], [1, 0]]
    matrix = np.array([9, 0, 1])
    np.testing.assert_array_equal(features_of(columns, matrix, scaling="none"), np.hstack([numbers, kinds]))
    divided = np.hstack([normalize(numbers, "l1"), kinds])
    np.testing.assert_allclose(features_of(columns, matrix, scaling="row-sum"), divided, rtol=1e-6)


def test_an_unscaled_number_past_float32_is_refused(features_of):
    with pytest.raises(InputError, match=r"1e\+200, past the limit"):
        features_of({"x": [1.0, 1e200]}, scaling="none")


def test_an_unknown_scaling_lists_the_choices(features_of):
    with pytest.raises(InputError, match=r"'l2'.*auto, none, row-sum"):
        features_of({"x": [1, 2]}, scaling="l2")


def test_a_wide_sparse_matrix_stays_sparse_beside_dense_columns(graph_of, rng):
    wide = sparse.random_array((5_000, 100_000), density=1e-4, rng=rng, format="csr")
    _, matrix = Featurizer.fit(graph_of({"x": rng.normal(size=5_000)}, wide))
    assert isinstance(matrix, sparse.csr_array)
    assert (matrix.dtype, matrix.indices.dtype, matrix.indptr.dtype) == (np.float32, np.int32, np.int32)
    assert matrix.nnz == wide.nnz + 5_000
    assert (matrix.indices == matrix.sorted_indices().indices).all()


@pytest.mark.parametrize("scaling", ["auto", "none", "row-sum"])
@pytest.mark.parametrize("layout", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("rate", [0.05, 0.4])
def test_the_layout_follows_density_and_shares_nothing_with_the_graph(graph_of, rng, scaling, layout, rate):
    counts = rng.poisson(rate, (100, 30))
    graph = graph_of(matrix=layout(counts))
    _, matrix = Featurizer.fit(graph, scaling)
    assert matrix.dtype == np.float32
    assert sparse.issparse(matrix) if rate < 0.2 else matrix.flags.c_contiguous
    matrix *= 0
    assert abs(graph.features - checked_features(layout(counts))).max() == 0


@pytest.mark.parametrize(
    "name",
    ["actor", "blogcatalog", "chameleon_filtered", "citeseer", "cora", "cs", "facebook", "photo", "wiki"],
)
def test_real_bags_of_words_are_one_block_of_counts(graph_of, real_data, name):
    with np.load(real_data / "graphs" / f"{name}.npz") as file:
        parts = (file["attr_data"], file["attr_indices"], file["attr_indptr"])
        counts = sparse.csr_array(parts, shape=file["attr_shape"])
    used = np.count_nonzero(counts.sum(axis=0))
    scaling = "weighted already" if name == "wiki" else "log-idf weighted"
    assert Featurizer.fit(graph_of(matrix=counts))[0].summary == f"{used:,} counts, {scaling}"


def test_values_that_favour_rare_terms_already_are_not_weighted_again(features_of, rng):
    counts = rng.poisson(np.geomspace(0.005, 1, 300), (1000, 300))
    weighted = TfidfTransformer().fit_transform(counts).toarray()
    expected = normalize(np.cbrt(weighted[:, counts.any(0)]))
    np.testing.assert_allclose(features_of(None, sparse.csr_array(weighted)), expected, atol=1e-6)

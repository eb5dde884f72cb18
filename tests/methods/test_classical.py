import numpy as np
import pytest
from scipy import linalg, sparse
from sklearn.base import clone
from sklearn.cross_decomposition import CCA as IterativeCCA
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from canonode import CCA, CanonodeWarning, InputError, SoftCCA


def related(n_samples=500, widths=(5, 4), correlations=(0.9, 0.6, 0.3)):
    rng = np.random.default_rng(0)
    x, y = (rng.normal(size=(n_samples, width)) for width in widths)
    for column, rho in enumerate(correlations):
        y[:, column] = rho * x[:, column] + np.sqrt(1 - rho**2) * y[:, column]
    return [part @ rng.normal(size=(part.shape[1],) * 2) + 3 for part in (x, y)]


@pytest.mark.parametrize("n_components", [1, 3])
def test_the_variates_are_scikit_learns(n_components):
    x, y = related()
    ours = CCA(n_components=n_components).fit_transform(x, y)
    theirs = IterativeCCA(n_components, max_iter=5000, tol=1e-14).fit_transform(x, y)
    for own, other in zip(ours, theirs, strict=True):
        other = other / other.std(0, ddof=1) * np.sign((own * other).sum(0))
        np.testing.assert_allclose(own, other, atol=1e-4)


def test_known_correlations_are_found():
    assert CCA().fit(*related(20_000)).correlations_ == pytest.approx([0.9, 0.6, 0.3, 0], abs=0.02)


def test_two_single_columns_give_the_size_of_pearsons_correlation():
    x, noise = np.random.default_rng(0).normal(size=(2, 100))
    assert CCA().fit(x, noise - x).correlations_ == pytest.approx([-np.corrcoef(x, noise - x)[0, 1]])


def test_variates_are_white_and_correlate_only_in_pairs():
    x, y = related()
    model = CCA().fit(x, y)
    u, v = model.transform(x, y)
    pairs = np.diag(model.correlations_)
    np.testing.assert_allclose(
        np.cov(u.T, v.T), np.block([[np.eye(4), pairs], [pairs, np.eye(4)]]), atol=1e-9
    )
    np.testing.assert_allclose(v, (y - model.y_mean_) @ model.y_weights_)
    np.testing.assert_allclose(model.transform(x[:1]), u[:1])


@pytest.mark.parametrize("ridge", [0, 0.5])
def test_units_and_constant_columns_change_nothing(ridge):
    x, y = related()
    rounded_constant = (x[:, 0] + 64) / 3 * 3 / (x[:, 0] + 64)
    odd = np.column_stack(
        [x * [1e-170, 1e-6, 1, 1e6, 1e170], np.zeros(500), np.full(500, 0.1), rounded_constant]
    )
    expected = CCA(ridge=ridge).fit(x, y).transform(x)
    np.testing.assert_allclose(CCA(ridge=ridge).fit(odd, y + 1e4).transform(odd), expected, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_columns_that_others_determine_add_nothing(dtype):
    x, y = related()
    redundant = np.column_stack([y, y[:, 0], y @ [1, 2, 3, 4] + 1000]).astype(dtype)
    assert CCA().fit(x, redundant).correlations_ == pytest.approx(CCA().fit(x, y).correlations_, abs=1e-4)
    with pytest.raises(InputError, match=r"ranks 5 and 4\. Use at most 4"):
        CCA(n_components=5).fit(x, redundant)


def test_the_ridge_solves_the_regularised_eigenproblem():
    x, y = related()
    joint = np.corrcoef(x.T, y.T)
    own = linalg.block_diag(joint[:5, :5], joint[5:, 5:])
    best = linalg.eigh(joint - own, own + 0.3 * np.eye(9))[1][:, -1]
    model = CCA(n_components=1, ridge=0.3).fit(x, y)
    u, v = x / x.std(0) @ best[:5], y / y.std(0) @ best[5:]
    assert abs(np.corrcoef(model.transform(x)[:, 0], u)[0, 1]) == pytest.approx(1)
    assert model.correlations_ == pytest.approx([np.corrcoef(u, v)[0, 1]])


def test_too_few_samples_get_a_warning_and_cross_validation_prefers_a_ridge():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(60, 1)) + rng.normal(size=(2, 60, 35))
    with pytest.warns(CanonodeWarning, match="Set ridge above 0"):
        assert CCA().fit(x, y).correlations_[0] == pytest.approx(1)
    search = GridSearchCV(CCA(n_components=1), {"ridge": [1e-6, 10]}, cv=3).fit(x, y)
    assert search.best_params_ == {"ridge": 10}
    assert search.best_score_ > 0.9


def test_lists_and_sparse_matrices_are_taken():
    x, y = related()
    assert CCA().fit(sparse.csr_array(x), y.tolist()).score(x, y) == pytest.approx(
        CCA().fit(x, y).score(x, y)
    )


def test_a_clone_is_unfitted():
    x, y = related()
    copy = clone(CCA(ridge=2).fit(x, y))
    assert copy.get_params() == {"n_components": None, "ridge": 2, "x_only": False}
    with pytest.raises(NotFittedError):
        copy.transform(x)


def test_unusable_input_is_explained():
    x, y = related()
    for pair, message in [
        ((x, y[1:]), "X has 500 rows and Y has 499"),
        ((x[:1], y[:1]), "at least 2 samples"),
        ((x * np.nan, y), "X holds nan at row 0, column 0"),
        ((x, ["a"] * 500), "Y is not a matrix of numbers"),
        ((x, None), "Y is missing"),
        ((x, 1.0), r"Y has shape \(\)"),
        ((x * 1j, y), "real numbers"),
        ((x, np.ones(500)), "Every column of Y is constant"),
    ]:
        with pytest.raises(InputError, match=message):
            CCA().fit(*pair)
    for name in ("n_components", "ridge"):
        with pytest.raises(InputError, match=f"{name} is -1"):
            CCA(**{name: -1}).fit(x, y)
    with pytest.raises(InputError, match="Y has 5 columns, but the fit had 4"):
        CCA().fit(x, y).transform(x, x)


@pytest.mark.parametrize("model", [CCA(n_components=2), SoftCCA(epochs=3, random_state=0)])
def test_y_is_another_name_for_the_second_matrix(model):
    x, y = related()
    expected = clone(model).fit_transform(x, Y=y)
    np.testing.assert_array_equal(clone(model).fit_transform(x, y=y), expected)
    np.testing.assert_array_equal(model.fit(x, y=y).transform(x, y=y), expected)
    assert model.score(x, y=y) == model.score(x, Y=y)
    with pytest.raises(InputError, match="Both Y and y"):
        model.fit(x, y, y=y)
    last = make_pipeline(StandardScaler(), clone(model)).fit(x, y=y)
    assert last.score(x, y=y) == pytest.approx(model.score(x, y), abs=1e-3)
    first = make_pipeline(clone(model).set_params(x_only=True), LinearRegression()).fit(x, y)
    np.testing.assert_allclose(first.predict(x), LinearRegression().fit(expected[0], y).predict(expected[0]))

import numpy as np
import pytest
import torch
from scipy.linalg import subspace_angles
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from canonode import CCA, InputError, SoftCCA


@pytest.fixture(scope="module")
def pair():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(400, 5)), rng.normal(size=(400, 4))
    y[:, :2] += x[:, :2] * [2, 1]
    return [part @ (np.eye(part.shape[1]) + 0.3 * rng.normal(size=(part.shape[1],) * 2)) for part in (x, y)]


def test_linear_encoders_find_the_subspace_of_classical_cca(pair):
    soft = SoftCCA(encoder="linear", epochs=700, random_state=0).fit_transform(*pair)
    exact = CCA(n_components=2).fit(*pair)
    for found, expected in zip(soft, exact.transform(*pair), strict=True):
        assert np.degrees(subspace_angles(found, expected)).max() < 0.5
        assert abs(np.corrcoef(found.T)[0, 1]) < 0.05
    assert CCA().fit(*soft).correlations_ == pytest.approx(exact.correlations_, abs=1e-3)


def test_the_mlp_finds_a_relation_that_linear_cca_cannot():
    rng = np.random.default_rng(0)
    x, y = rng.uniform(-1, 1, size=(2, 800, 2))
    y[:, 0] = x[:, 0] ** 2 + 0.03 * rng.normal(size=800)
    fitted, unseen = (x[:400], y[:400]), (x[400:], y[400:])
    assert abs(CCA(n_components=1).fit(*fitted).score(*unseen)) < 0.15
    assert SoftCCA(n_components=1, epochs=80, random_state=0).fit(*fitted).score(*unseen) > 0.95


def test_variates_are_standardised_and_do_not_depend_on_the_other_rows(pair):
    model = SoftCCA(epochs=5, random_state=0)
    u, v = model.fit_transform(*pair)
    assert [*u.mean(0), *v.std(0, ddof=1)] == pytest.approx([0, 0, 1, 1], abs=1e-6)
    assert model.correlations_ == pytest.approx(np.corrcoef(u.T, v.T).diagonal(2))
    np.testing.assert_allclose(model.transform(pair[0][:1]), u[:1], atol=1e-5)


@pytest.mark.parametrize("own", [False, True])
def test_a_seed_repeats_the_fit_and_the_global_generator_is_left_alone(pair, own):
    modules = (
        torch.nn.Sequential(torch.nn.Dropout(0.2, inplace=True), torch.nn.LazyLinear(3)),
        torch.nn.Linear(4, 3),
    )
    weight, state = modules[1].weight.clone(), torch.get_rng_state()
    first, again, other = (
        SoftCCA(encoder=modules if own else "mlp", epochs=10, random_state=seed).fit(*pair)
        for seed in (0, 0, 1)
    )
    np.testing.assert_array_equal(first.transform(pair[0]), again.transform(pair[0]))
    assert not np.allclose(first.transform(pair[0]), other.transform(pair[0]))
    assert first.loss_curve_[-1] < first.loss_curve_[0]
    assert torch.equal(state, torch.get_rng_state())
    assert torch.equal(weight, modules[1].weight)


def test_it_trains_inside_inference_mode(pair):
    model = SoftCCA(epochs=3, random_state=0)
    with torch.inference_mode():
        inside = clone(model).fit_transform(*pair)
    np.testing.assert_array_equal(inside, model.fit_transform(*pair))


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"encoder": "gcn"}, "encoder is 'gcn'"),
        ({"encoder": torch.nn.Linear(5, 2)}, "two modules"),
        ({"encoder": (torch.nn.Identity(), torch.nn.Identity())}, "nothing to train"),
        ({"encoder": (torch.nn.Linear(5, 2), torch.nn.Linear(4, 3))}, r"\(400, 2\) and \(400, 3\)"),
        ({"encoder": (torch.nn.Linear(5, 2), torch.nn.Flatten(0))}, "a row for each of the 400"),
        ({"n_components": 0}, "n_components is 0"),
        ({"decorrelation": -1}, "decorrelation is -1"),
        ({"epochs": 1.5}, "epochs is 1.5"),
    ],
)
def test_bad_parameters_are_explained_and_leave_it_unfitted(pair, parameters, message):
    model = SoftCCA(**parameters)
    with pytest.raises(InputError, match=message):
        model.fit(*pair)
    with pytest.raises(NotFittedError):
        model.transform(pair[0])

import math

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from canonode.evaluation import measure_views
from canonode.evaluation.bounds import GaussianCritic
from canonode.evaluation.information import Covariances


def gaussian_pair(information, width=4, n_nodes=8000):
    """Two views that share this many nats."""
    rho = math.sqrt(1 - math.exp(-2 * information / width))
    nodes, *noise = np.random.default_rng(0).normal(size=(3, n_nodes, width))
    return math.sqrt(rho) * nodes + math.sqrt(1 - rho) * np.array(noise)


def test_the_critic_is_the_log_ratio_of_the_gaussian_densities():
    rng = np.random.default_rng(0)
    shared, within = (root @ root.T for root in rng.normal(size=(2, 3, 3)))
    total, (first, second) = shared + within, rng.normal(size=(2, 5, 3))
    joint, single = (
        multivariate_normal(cov=cov) for cov in (np.block([[total, shared], [shared, total]]), total)
    )
    scores = GaussianCritic.of(Covariances(total, within), 0).scores(first, second, 3)
    for shift in range(3):
        partners = np.roll(second, -shift, axis=0)
        ratio = joint.logpdf(np.hstack([first, partners])) - single.logpdf(first) - single.logpdf(partners)
        np.testing.assert_allclose(scores[:, shift], ratio)


@pytest.mark.parametrize("information", [0, 0.3, 1])
def test_info_nce_and_mine_are_tight_on_gaussians(information):
    found = measure_views(gaussian_pair(information), batch_size=128)
    assert [found.info_nce, found.mine] == pytest.approx([information] * 2, abs=0.01 + 0.1 * information)


def test_info_max_is_the_jensen_shannon_divergence():
    rho, (a, b) = math.sqrt(1 - math.exp(-2)), np.meshgrid(*[np.linspace(-6, 6, 241)] * 2)
    true, random = (multivariate_normal(cov=[[1, r], [r, 1]]).pdf(np.dstack([a, b])) for r in (rho, 0))
    divergence = sum((p * np.log(2 * p / (true + random))).sum() for p in (true, random)) * 0.05**2 / 2
    assert measure_views(gaussian_pair(1, width=1), batch_size=16).info_max == pytest.approx(
        divergence, abs=0.015
    )


@pytest.mark.parametrize(("asked", "used"), [(2, 2), (16, 16), (256, 100)])
def test_info_nce_stops_at_the_log_of_the_batch_size(asked, used):
    found = measure_views(gaussian_pair(20, n_nodes=400), batch_size=asked)
    assert found.batch_size == used
    for bound in (found.info_nce, found.mine):
        assert math.log(used) - 0.2 < bound <= math.log(used) + 1e-12


def test_info_max_rises_with_the_information_and_stops_at_log_2():
    scores = [
        measure_views(gaussian_pair(nats, n_nodes=2000), batch_size=16).info_max
        for nats in (0, 0.5, 2, 5, 20)
    ]
    assert np.all(np.diff(scores) > 0)
    assert scores[0] == pytest.approx(0, abs=0.005)
    assert math.log(2) - 0.01 < scores[-1] <= math.log(2)


def test_a_critic_that_overfits_finds_nothing_in_independent_views():
    found = measure_views(gaussian_pair(0, width=100, n_nodes=400))
    assert [found.info_nce, found.mine, found.info_max] == pytest.approx([0, 0, 0], abs=0.03)


def test_the_bounds_hold_and_stay_above_0_on_skewed_vectors():
    found = measure_views(np.exp(gaussian_pair(1)), batch_size=32)
    assert 0.2 < found.info_nce < 1
    assert 0.03 < found.info_max < 1
    assert 0.1 < found.mine < 1

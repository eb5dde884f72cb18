import math
from dataclasses import asdict

import numpy as np
import pytest

from canonode import CanonodeWarning, InputError
from canonode.evaluation import measure_views

UNIT_ENTROPY = math.log(2 * math.pi * math.e) / 2


def noisy_copies(shared, n_nodes=4000, n_views=3, seed=0):
    """Views of variance 1, of which the node decides the share `shared`."""
    rng, shared = np.random.default_rng(seed), np.asarray(shared)
    nodes, *noise = rng.normal(size=(n_views + 1, n_nodes, len(shared)))
    return np.sqrt(shared) * nodes + np.sqrt(1 - shared) * np.array(noise)


def measure(views, labels=None, **options):
    return measure_views(views, labels, batch_size=4, **options)


@pytest.mark.parametrize("n_views", [2, 6])
def test_the_estimates_match_a_known_gaussian(n_views):
    shared = np.array([0.9, 0.5, 0.0])
    found = measure(noisy_copies(shared, n_views=n_views), beta=0.25)
    whole, information = 3 * UNIT_ENTROPY, -np.log(1 - shared).sum() / 2
    assert found.entropy == pytest.approx(whole, abs=0.01)
    assert found.input_information == pytest.approx(information, abs=0.05)
    assert found.entropy_given_input == found.view_information == pytest.approx(whole - information, abs=0.05)
    assert found.self_supervised_bottleneck == pytest.approx(information - 0.25 * whole, abs=0.05)
    assert found.effective_rank == pytest.approx(3, abs=0.01)
    assert found.label_information is found.entropy_given_label is found.supervised_bottleneck is None


def test_mixing_the_columns_lowers_the_entropy_and_keeps_the_information():
    views = noisy_copies([0.9, 0.5])
    mixed = measure(views @ [[1, 0.8], [0, 0.6]])
    assert mixed.entropy == pytest.approx(2 * UNIT_ENTROPY + math.log(0.6), abs=0.03)
    assert mixed.input_information == pytest.approx(measure(views).input_information, abs=0.01)


def test_the_shift_and_scale_of_each_views_columns_do_not_matter():
    views, rng = noisy_copies([0.9, 0.5], 400), np.random.default_rng(1)
    moved = (views + rng.normal(size=(3, 1, 2))) * 10.0 ** rng.integers(-9, 9, size=(3, 1, 2))
    assert asdict(measure(moved)) == pytest.approx(asdict(measure(views)), abs=1e-4)


@pytest.mark.parametrize("labelled_share", [1, 0.5])
def test_label_information_matches_a_known_value_on_the_labelled_nodes(labelled_share):
    views, labels = noisy_copies([0.5, 0.5]), 3 * (np.arange(4000) % 2)
    views[:, :, 0] += np.where(labels, 0.75, -0.75)
    labels[int(4000 * labelled_share) :] = -1
    found, information = measure(views, labels, beta=2), math.log(1 + 0.75**2) / 2
    assert found.label_information == pytest.approx(information, abs=0.02)
    assert found.entropy_given_label == pytest.approx(2 * UNIT_ENTROPY - information, abs=0.04)
    assert found.supervised_bottleneck == pytest.approx(found.label_information - 2 * found.input_information)


def test_labels_that_are_all_missing_count_as_none():
    assert measure(noisy_copies([0.5], 40), np.full(40, -1)).label_information is None


def test_the_bias_is_as_large_as_the_manual_says():
    views = np.repeat(noisy_copies([1] * 60, 600, n_views=1), 2, axis=0)
    found = measure(views, np.arange(600) % 7)
    assert 60 * UNIT_ENTROPY - found.entropy == pytest.approx(60**2 / (4 * 600), rel=0.15)
    assert found.label_information == pytest.approx(60 * 6 / (2 * 600), rel=0.2)


@pytest.mark.parametrize("floor", [1e-2, 1e-8])
def test_a_direction_without_variance_counts_as_the_noise_floor(floor):
    views = noisy_copies([0.5], 400)
    plain = measure(views, noise_floor=floor)
    padded = measure(np.dstack([views, np.full_like(views, 0.1)]), noise_floor=floor)
    assert padded.entropy == pytest.approx(plain.entropy + UNIT_ENTROPY + math.log(floor) / 2)
    assert padded.input_information == pytest.approx(plain.input_information)
    assert measure(np.tile(views, 5), noise_floor=floor).effective_rank == pytest.approx(1, abs=1e-4)


def test_constant_vectors_hold_nothing():
    found = measure(np.ones((2, 8, 2)), np.arange(8) % 2)
    assert [found.input_information, found.label_information, found.effective_rank] == [0, 0, 0]
    assert [found.info_nce, found.mine, found.info_max] == pytest.approx([0, 0, 0], abs=1e-3)


def test_few_nodes_for_the_width_get_a_warning():
    with pytest.warns(CanonodeWarning, match="10 nodes are few for 30 dimensions") as caught:
        assert math.isfinite(measure(noisy_copies([0.5] * 30, 10)).entropy)
    assert caught[0].filename == __file__
    with pytest.warns(CanonodeWarning, match="4 labelled nodes"):
        measure(noisy_copies([0.5] * 3, 40), np.arange(40) - 36)


def test_unusable_input_is_explained():
    views = noisy_copies([0.5], 40)
    for arguments, message in [
        ({"views": views[0]}, r"shape \(40, 1\)"),
        ({"views": views[:1]}, "at least 2 views"),
        ({"views": views[:, :7]}, "8 or more nodes"),
        ({"views": [views[0], views[1, 1:]]}, "not one array"),
        ({"views": views * np.nan}, "View 0 holds nan in row 0"),
        ({"labels": np.zeros(39, int)}, "each of the 40 nodes"),
        ({"labels": ["a"] * 40}, "class number"),
        ({"beta": -1}, "beta is -1"),
        ({"batch_size": 1}, "batch_size is 1"),
        ({"noise_floor": 0}, "noise_floor is 0"),
        ({"seed": None}, "seed is None"),
    ]:
        with pytest.raises(InputError, match=message):
            measure_views(**{"views": views, **arguments})

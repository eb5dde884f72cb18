import numpy as np
import pytest
import torch
from torch.nn.functional import normalize
from torch.utils._python_dispatch import TorchDispatchMode

from canonode.kernels import contrast, dense
from canonode.kernels.activations import leaky_rectify
from canonode.kernels.pagerank import PageRank
from canonode.kernels.smoothing import Operator, Smoother


def random_matrix(*shape, dtype=torch.float64):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)), dtype=dtype)


def error(actual, expected):
    return float((actual.detach().double() - expected.detach()).norm() / expected.detach().norm())


@pytest.mark.parametrize("kept_tiles", [0, 4, 100])
@pytest.mark.parametrize("onednn", [False, True])
def test_tiled_partitions_match_the_whole_matrix(monkeypatch, kept_tiles, onednn):
    monkeypatch.setitem(contrast._TILE, "cpu", 32)
    monkeypatch.setattr(contrast, "_KEPT_BYTES", kept_tiles * 32 * 32 * 4)
    monkeypatch.setattr(dense, "_HAS_ONEDNN", onednn and hasattr(torch.ops.mkldnn, "_linear_pointwise"))
    monkeypatch.setattr(dense, "_ONEDNN_MIN_WORK", 0)
    rows = random_matrix(129, 7).float().requires_grad_()
    exact, weights = rows.detach().double().requires_grad_(), random_matrix(129)
    expected = (normalize(exact) @ normalize(exact).T / 0.3).fill_diagonal_(-torch.inf).logsumexp(1)
    (expected @ weights).backward()

    actual = contrast.log_partitions(normalize(rows), 0.3)
    for _ in range(2):
        (gradient,) = torch.autograd.grad(actual.double() @ weights, rows, retain_graph=True)
        assert error(gradient, exact.grad) < 1e-5
    assert error(actual, expected) < 1e-5


@pytest.mark.parametrize("sign", [1, -1])
def test_the_lowest_temperature_neither_overflows_nor_underflows(sign):
    rows = torch.tensor([[1.0], [sign]], requires_grad=True)
    partitions = contrast.log_partitions(rows, contrast.MIN_TEMPERATURE)
    partitions.sum().backward()
    assert partitions.tolist() == pytest.approx([sign / contrast.MIN_TEMPERATURE] * 2)
    assert rows.grad.isfinite().all()


def test_neither_pass_forms_the_matrix_of_pairs(monkeypatch):
    monkeypatch.setattr(contrast, "_KEPT_BYTES", 1 << 20)
    sizes = []

    class Sizes(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **(kwargs or {}))
            sizes.append(result.nbytes if isinstance(result, torch.Tensor) else 0)
            return result

    rows = normalize(random_matrix(4000, 4, dtype=torch.float32)).requires_grad_()
    with Sizes():
        contrast.log_partitions(rows, 0.5).sum().backward()
    assert 0 < max(sizes) < 4 * 4000**2 / 10


@pytest.mark.parametrize("teleport", [0.05, 0.2, 0.9])
def test_pagerank_matches_the_inverse(planted, teleport):
    graph = planted(300, degree=3)
    looped = graph.adjacency.toarray() + np.eye(300)
    normalised = looped / np.sqrt(np.outer(looped.sum(0), looped.sum(0)))
    exact = teleport * np.linalg.inv(np.eye(300) - (1 - teleport) * normalised)
    smoother = Smoother(graph.adjacency, torch.device("cpu"))
    pagerank = PageRank(smoother.matrix(Operator.with_loops()), teleport)
    assert np.linalg.norm(pagerank(torch.eye(300)).numpy() - exact, 2) < pagerank.tolerance

    kept = pagerank.thresholded(0.01).toarray()
    clear = np.abs(exact - 0.01) > 1e-4
    np.testing.assert_allclose(kept[clear], np.where(exact >= 0.01, exact, 0)[clear], atol=2e-5)


@pytest.mark.parametrize("slope", [0.25, -0.5, 0.0])
def test_the_leaky_rectifier_is_torchs_prelu(slope):
    values, weight = (
        random_matrix(3000, 300).requires_grad_(),
        torch.tensor([slope]).double().requires_grad_(),
    )
    outputs = [rectify(values, weight) for rectify in (leaky_rectify, torch.nn.functional.prelu)]
    gradients = [
        torch.autograd.grad(output.cos().sum() + output.sum(), (values, weight)) for output in outputs
    ]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*gradients)


@pytest.mark.parametrize("spread", [1e-3, 0.1, 10])
def test_pairs_in_bfloat16_keep_the_gradient_however_alike_the_rows_are(spread):
    start = 1 + spread * random_matrix(600, 32)
    gradients = []
    for rows, dtype in ((start.float(), torch.bfloat16), (start, torch.float64)):
        contrast.log_partitions(normalize(rows.requires_grad_()), 0.2, dtype).mean().backward()
        gradients.append(rows.grad)
    assert error(*gradients) < 0.03

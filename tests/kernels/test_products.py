import numpy as np
import pytest
import torch
from scipy import sparse

from canonode.kernels import dense, hardware, propagation
from canonode.kernels.adam import Adam
from canonode.kernels.algebra import covariance
from canonode.kernels.propagation import Propagation
from canonode.kernels.sparse import Csr

CPU = torch.device("cpu")
TOLERANCES = [(torch.float64, 1e-12), (torch.float32, 1e-5), (torch.bfloat16, 1e-2)]


def random_matrix(*shape, dtype=torch.float32):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape))).to(dtype)


def error(actual, expected):
    return float((actual.double() - expected).norm() / expected.norm())


# 9,001 rows of 300 span several row blocks and Gram panels, the last of each partial.
@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
@pytest.mark.parametrize("n_rows", [3, 9001])
@pytest.mark.parametrize("onednn", [False, True])
def test_dense_products_match_float64(monkeypatch, dtype, tolerance, n_rows, onednn):
    monkeypatch.setattr(dense, "_HAS_ONEDNN", onednn and hasattr(torch.ops.mkldnn, "_linear_pointwise"))
    tall, other = random_matrix(n_rows, 300, dtype=dtype), random_matrix(n_rows, 290, dtype=dtype)
    strided = random_matrix(300, 400, dtype=dtype)[:, 10:300]
    exact = tall.double()
    assert error(dense.matmul(tall, strided, add=other), exact @ strided.double() + other) < tolerance
    assert error(dense.cross_product(tall, other), exact.T @ other.double()) < tolerance
    assert error(covariance(tall)[1], torch.cov(exact.T, correction=0)) < tolerance
    assert error(dense.column_sums(tall), exact.sum(0)) < tolerance
    assert (
        error(dense.symmetric_product(strided, strided.T), strided.double() @ strided.double().T) < tolerance
    )


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_a_gram_sum_does_not_depend_on_how_threads_share_the_rows(monkeypatch, threads):
    monkeypatch.setattr(dense, "_HAS_ONEDNN", False)
    monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
    rows = dense.new_staggered(104, 256, torch.empty(0)).copy_(random_matrix(104, 256))
    total = dense.GramSum(256, rows)
    for block in rows.split([3, 0, 100, 1]):
        total.add(block)
    assert error(total.result(), rows.double().T @ rows.double()) < 1e-6


@pytest.mark.parametrize("most_rows", [10, 1000], ids=["whole", "panels"])
@pytest.mark.parametrize("width", [7, 100, 192, 256])
@pytest.mark.parametrize("masked", [False, True])
def test_a_chain_is_its_products_in_turn(monkeypatch, most_rows, width, masked):
    monkeypatch.setattr(propagation, "_MOST_PANEL_ROWS", most_rows)
    matrices = [sparse.random_array(shape, density=0.2, rng=0) for shape in [(50, 30), (50, 50), (50, 50)]]
    operators = [Propagation(*(Csr.from_scipy(m, CPU, torch.float32) for m in (a, a.T))) for a in matrices]
    kept = torch.arange(30) % 3 > 0 if masked else None
    leaves = random_matrix(30, width).requires_grad_(), random_matrix(width).requires_grad_()
    start = dense.new_staggered(30, width, leaves[0]).copy_(leaves[0])
    actual = propagation.Chain(start, tuple(operators), kept).result(leaves[1], centred=True)

    first, second, third = (torch.tensor(matrix.toarray()) for matrix in matrices)
    rows = leaves[0].double() * (kept[:, None] if masked else 1)
    expected = third @ (second @ first @ rows + leaves[1]).relu()
    expected = expected - expected.mean(0)
    assert error(actual.detach(), expected.detach()) < 1e-5
    gradients = (torch.autograd.grad(result.square().sum(), leaves) for result in (actual, expected))
    assert all(error(ours, wanted) < 1e-4 for ours, wanted in zip(*gradients, strict=True))


def test_the_neighbourly_order_brings_shuffled_groups_together():
    groups = np.random.default_rng(0).permutation(np.arange(200) // 20)
    order = propagation.neighbourly_order(sparse.csr_array(1e30 * (groups[:, None] == groups)))
    assert sorted(order) == list(range(200))
    assert np.count_nonzero(np.diff(groups[order])) == 9


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
def test_sparse_product_matches_scipy_across_blocks_and_empty_rows(dtype, tolerance):
    matrix = sparse.random_array((9001, 200), density=0.01, format="csr", rng=np.random.default_rng(0))
    assert (np.diff(matrix.indptr) == 0).any()
    table = random_matrix(200, 300, dtype=dtype)
    expected = torch.from_numpy(matrix @ table.double().numpy())
    assert error(Csr.from_scipy(matrix, CPU, dtype) @ table, expected) < tolerance


def test_adam_takes_the_steps_of_torchs_own():
    ours, theirs = (random_matrix(5, 4).requires_grad_() for _ in range(2))
    optimisers = Adam([ours], 0.1, 0.01), torch.optim.Adam([theirs], lr=0.1, weight_decay=0.01)
    for _ in range(10):
        theirs.grad = None
        for parameter, optimiser in zip((ours, theirs), optimisers, strict=True):
            parameter.sin().sum().backward()
            optimiser.step()
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(("present", "expected"), [(True, torch.bfloat16), (False, torch.float32)])
def test_automatic_precision_follows_the_hardware(monkeypatch, present, expected):
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: present)
    assert hardware.resolve_dtype("auto", CPU) == expected
    assert hardware.resolve_dtype("float32", CPU) == torch.float32
    assert hardware.resolve_dtype("bfloat16", CPU) == torch.bfloat16

import pytest
import torch
from torch_geometric.nn import GCNConv

from canonode import InputError
from canonode.nn import CCALoss, GCNEncoder, MLPEncoder, drop_edges, mask_features


def normal(*shape, seed=0):
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


def ring(n_nodes):
    nodes = torch.arange(n_nodes)
    forward = torch.stack([nodes, nodes.roll(1)])
    return torch.cat([forward, forward.flip(0)], 1)


def test_loss_of_equal_uncorrelated_views_is_minus_the_width():
    z = normal(1000, 6)
    z = torch.linalg.qr(z - z.mean(0)).Q
    assert CCALoss(1.0)(z, z).item() == pytest.approx(-6 * 0.999 + 12e-6)


def test_loss_ignores_each_columns_shift_and_scale():
    a, b = normal(50, 4), normal(50, 4, seed=1)
    assert CCALoss()(a * torch.tensor([1, 10, 0.1, 3]) + 7, b).item() == pytest.approx(CCALoss()(a, b).item())


def test_automatic_decorrelation_is_the_published_one_at_512_and_scales_with_the_width():
    for width, expected in ((512, 1e-3), (64, 8e-3)):
        a, b = normal(30, width), normal(30, width, seed=1)
        assert CCALoss()(a, b).item() == pytest.approx(CCALoss(expected)(a, b).item())


def test_a_constant_column_has_finite_gradients():
    a = normal(20, 3).float()
    a[:, 1] = 5
    a.requires_grad_()
    CCALoss()(a, a * 2).backward()
    assert a.grad.isfinite().all()


def test_passing_the_last_weight_changes_nothing():
    a, b, weight = normal(50, 4), normal(50, 4, seed=1), normal(4, 3)
    assert CCALoss()(a, b, weight).item() == pytest.approx(CCALoss()(a @ weight, b @ weight).item())
    assert torch.autograd.gradcheck(CCALoss(), [part.requires_grad_() for part in (a, b, weight)])


def test_views_of_different_shapes_are_refused():
    with pytest.raises(InputError, match=r"\(5, 2\) and \(5, 3\)"):
        CCALoss()(normal(5, 2), normal(5, 3))


def test_directions_are_dropped_independently_and_keep_their_weights():
    edges = ring(10_000)
    numbers = torch.arange(edges.shape[1])
    kept, weights = drop_edges(edges, 0.3, numbers, generator=torch.Generator().manual_seed(0))
    assert torch.equal(kept, edges[:, weights])
    survived = torch.isin(numbers, weights).view(2, -1)
    assert survived.float().mean() == pytest.approx(0.7, abs=0.02)
    assert survived.all(0).float().mean() == pytest.approx(0.49, abs=0.02)


def test_masking_zeroes_whole_columns_and_leaves_the_rest():
    x = normal(5, 2000)
    masked = mask_features(x, 0.25, generator=torch.Generator().manual_seed(0))
    gone = (masked == 0).all(0)
    assert gone.float().mean() == pytest.approx(0.25, abs=0.04)
    assert torch.equal(masked[:, ~gone], x[:, ~gone])
    assert torch.equal(
        mask_features(x.to_sparse(), 0.25, generator=torch.Generator().manual_seed(0)).to_dense(), masked
    )


@pytest.mark.parametrize("layout", [torch.Tensor.to_dense, torch.Tensor.to_sparse])
def test_a_layer_equals_pytorch_geometrics_on_an_undirected_graph(layout):
    x, edges, weights = normal(9, 5).float(), ring(9), torch.arange(1.0, 10).repeat(2)
    theirs, ours = GCNConv(5, 3), GCNEncoder(5, 3, n_layers=1)
    with torch.no_grad():
        ours.weights[0].copy_(theirs.lin.weight.T)
    torch.testing.assert_close(ours(layout(x), edges, weights), theirs(x, edges, weights))


def test_gradients_reach_the_features_and_the_edge_weights():
    encoder = GCNEncoder(4, 3, generator=torch.Generator().manual_seed(0)).double()
    edges = ring(6)[:, :9]
    x, weights = normal(6, 4).requires_grad_(), normal(9).exp().requires_grad_()
    assert torch.autograd.gradcheck(lambda x, weights: encoder(x, edges, weights), (x, weights))


@pytest.mark.parametrize("kind", [GCNEncoder, MLPEncoder])
@pytest.mark.parametrize("autocast", [False, True])
def test_the_pieces_learn_in_a_plain_loop(kind, autocast):
    generator = torch.Generator().manual_seed(0)
    x, edges, encoder = normal(60, 20).float(), ring(60), kind(20, 8, generator=generator)
    optimiser, losses = torch.optim.Adam(encoder.parameters(), lr=0.02), []
    for _ in range(100):
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            views = [
                encoder(
                    mask_features(x, 0.1, generator=generator), *drop_edges(edges, 0.3, generator=generator)
                )
                for _ in range(2)
            ]
            loss = CCALoss()(*views)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert sum(losses[-20:]) / 20 < sum(losses[:5]) / 5 - 0.5


def test_an_edge_to_a_missing_node_is_refused():
    with pytest.raises(InputError, match="from 0 to 8, but x has 5 rows"):
        GCNEncoder(4, 3)(normal(5, 4).float(), ring(9))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x, edges: drop_edges(edges.T, 0.5), r"shape \(10, 2\).*2×E"),
        (lambda x, edges: drop_edges(edges, 0.5, torch.ones(3)), "there are 10 edges"),
        (lambda x, edges: GCNEncoder(4, 3)(x, edges.float()), "torch.float32. Give integers"),
        (lambda x, edges: GCNEncoder(4, 3)(x, edges, -torch.ones(10)), "holds -1.0"),
        (lambda x, edges: GCNEncoder(4, 3)(x[0], edges), "Give a matrix"),
        (lambda x, edges: CCALoss()(x[:, :0], x[:, :0]), "at least 1 column"),
        (lambda x, edges: CCALoss()(x, x, normal(3, 4)), "layer.weight.T"),
    ],
)
def test_misshapen_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call(normal(5, 4), ring(5))


@pytest.mark.parametrize("kind", [GCNEncoder, MLPEncoder])
def test_the_output_has_the_type_of_the_features_whatever_the_weights_have(kind):
    x, encoder = normal(9, 4), kind(4, 3, generator=torch.Generator().manual_seed(0))
    narrow_weights = encoder(x, ring(9))
    exact = encoder.double()(x, ring(9))
    torch.testing.assert_close(narrow_weights, exact, atol=1e-5, rtol=0)
    torch.testing.assert_close(encoder(x.float(), ring(9)), exact.float())

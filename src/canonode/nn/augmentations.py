"""The two random changes that make a view of a graph."""

import torch
from torch import Tensor

from canonode.errors import InputError
from canonode.parameters import check_number


def drop_edges(
    edge_index: Tensor,
    rate: float,
    edge_weight: Tensor | None = None,
    *,
    generator: torch.Generator | None = None,
) -> tuple[Tensor, Tensor | None]:
    """Drop edges at random, and return those that stay and their weights.

    The two directions of an undirected edge are dropped independently.

    Args:
        edge_index: A 2×E tensor of node numbers, with a column for each edge.
        rate: The chance that an edge is dropped, from 0 to below 1.
        edge_weight: A weight for each edge. Without it, the second result is None.
        generator: The source of randomness. None takes torch's global one.

    Examples:
        >>> kept, _ = cn.nn.drop_edges(torch.randint(100, (2, 10_000)), 0.4)
        >>> round(kept.shape[1], -3)
        6000
    """
    check_edge_list(edge_index, edge_weight)
    keep = draw_survivors(edge_index.shape[1], rate, generator, edge_index.device)
    return edge_index[:, keep], None if edge_weight is None else edge_weight[keep]


def mask_features(x: Tensor, rate: float, *, generator: torch.Generator | None = None) -> Tensor:
    """Zero whole columns at random, in a copy. The rest are not rescaled.

    Args:
        x: The N×F features, dense or sparse.
        rate: The chance that a column is zeroed, from 0 to below 1.
        generator: The source of randomness. None takes torch's global one.

    Examples:
        >>> masked = cn.nn.mask_features(torch.ones(3, 100), 0.5)
        >>> masked.sum(0).unique().tolist()
        [0.0, 3.0]
    """
    keep = draw_survivors(x.shape[1], rate, generator, x.device).to(x.dtype)
    if x.layout == torch.strided:
        return x * keep
    masked: Tensor = x.to_sparse_coo() * keep
    return masked.to_sparse(layout=x.layout)


def check_edge_list(edge_index: Tensor | None, edge_weight: Tensor | None) -> None:
    if edge_index is None or edge_index.dim() != 2 or len(edge_index) != 2:
        given = None if edge_index is None else tuple(edge_index.shape)
        raise InputError(f"edge_index has shape {given}. Give a 2×E tensor of node numbers.")
    if edge_index.is_floating_point():
        raise InputError(f"edge_index has the type {edge_index.dtype}. Give integers: edge_index.long().")
    if edge_weight is not None and edge_weight.shape[:1] != edge_index.shape[1:]:
        raise InputError(
            f"edge_weight has shape {tuple(edge_weight.shape)}, but there are {edge_index.shape[1]:,} "
            "edges. Give one weight for each."
        )


def draw_survivors(
    count: int, rate: float | Tensor, generator: torch.Generator | None, device: torch.device
) -> Tensor:
    """A mask that is false with probability `rate`, which is one for all entries or one for each.

    A CPU generator draws the same mask for any device.
    """
    if not isinstance(rate, Tensor):
        check_number("rate", rate, below=1)
    source = device if generator is None else generator.device
    return (torch.rand(count, generator=generator, device=source, dtype=torch.float32) >= rate).to(device)

"""The graph convolution's operator, for the whole graph or for a mask on its edges, and chains of them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.dense import STAGGER, column_sums, in_parts, new_staggered
from canonode.kernels.memory import new_like, new_matrix
from canonode.kernels.sparse import Csr, sparse_product

# So many columns are summed in registers. A panel of more rows would not stay in the cache.
_PANEL = STAGGER
_MOST_PANEL_ROWS = 1 << 16
_ORDERING_STEPS = 50


@dataclass(frozen=True)
class Propagation:
    """In-degree^-1/2 · M · out-degree^-1/2, where M[i, j] is the weight of the edge j → i."""

    matrix: Csr
    transposed: Csr

    def __call__(self, dense: Tensor) -> Tensor:
        return sparse_product(self.matrix, self.transposed, dense)


@dataclass(frozen=True)
class Chain:
    """Sparse products that are yet to be applied to `start`, of which only the `kept` rows count.

    They treat each column alone, so a narrow panel of columns goes through all of them while it is in the
    cache. With a `bias`, the last product takes `relu(values + bias)`. The operators get no gradients.
    """

    start: Tensor
    operators: tuple[Propagation, ...] = ()
    kept: Tensor | None = None

    def then(self, *operators: Propagation) -> Chain:
        return replace(self, operators=self.operators + operators)

    def result(self, bias: Tensor | None = None, *, centred: bool = False) -> Tensor:
        """With gradients. That of a `centred` result must have zero column sums itself."""
        if not self.operators:
            return self.start
        result: Tensor = _Chained.apply(self.start, bias, self, centred)
        return result


def runs_in_panels(n_rows: int, dtype: torch.dtype, device: torch.device) -> bool:
    """Whether a chain gains by them. In bfloat16, copying the panels costs as much as the cache saves."""
    return device.type == "cpu" and dtype == torch.float32 and n_rows <= _MOST_PANEL_ROWS


def neighbourly_order(adjacency: sparse.csr_array) -> NDArray[np.intp]:
    """The nodes by their value in a smooth signal, so that a product finds most neighbours in the cache."""
    links = sparse.csr_array((np.ones(adjacency.nnz), adjacency.indices, adjacency.indptr), adjacency.shape)
    signal, sizes = np.random.default_rng(0).random(adjacency.shape[0]), np.diff(adjacency.indptr) + 1
    for _ in range(_ORDERING_STEPS):
        signal = (links @ signal + signal) / sizes
    return np.argsort(signal, kind="stable")


def _first_products(
    matrix: Csr, dense: Tensor, panels: list[slice], dropped: Tensor | None = None
) -> Iterator[Tensor]:
    """`matrix @ dense[:, panel]` for each panel, with the `dropped` rows of `dense` taken as zero."""
    pitch, rest = divmod(dense.stride(0), _PANEL)
    aligned = not rest and not dense.shape[1] % _PANEL and dense.stride(1) == 1
    if aligned and pitch % 2 and dropped is None and len(panels) > 1:
        # Staggered rows spread over the whole cache, so a panel is read where it lies.
        spread = replace(matrix, columns=matrix.columns * pitch)
        for panel in panels:
            yield spread @ dense[:, panel].as_strided(((len(dense) - 1) * pitch + 1, _PANEL), (_PANEL, 1))
        return
    for panel in panels:
        part = dense[:, panel]
        if dropped is not None or not part.is_contiguous():
            part = new_like(part).copy_(part)
        yield matrix @ (part if dropped is None else part.index_fill_(0, dropped, 0))


class _Chained(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, start: Tensor, bias: Tensor | None, chain: Chain, centred: bool) -> Tensor:
        first, *later = matrices = [operator.matrix.to(start.dtype) for operator in chain.operators]
        n_rows, width = matrices[-1].n_rows, start.shape[1]
        step = _PANEL if runs_in_panels(n_rows, start.dtype, start.device) else width
        context.panels = panels = [slice(at, at + step) for at in range(0, width, step)]
        context.transposed = [operator.transposed for operator in reversed(chain.operators)]
        context.dropped = None if chain.kept is None else (~chain.kept).nonzero().squeeze(1)
        out = (new_staggered if centred else new_matrix)(n_rows, width, start) if step < width else None
        rectified = []
        for panel, values in zip(panels, _first_products(first, start, panels, context.dropped), strict=True):
            for matrix in later:
                if bias is not None and matrix is later[-1]:
                    rectified.append(values.add_(bias[panel].to(start.dtype)).relu_())
                values = matrix @ values
            if centred:
                for part in in_parts(column_sums(values) / n_rows, start.dtype):
                    values = torch.sub(values, part, out=values if out is None else out[:, panel])
            elif out is not None:
                out[:, panel] = values
        context.save_for_backward(*rectified)
        return values if out is None else out

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        first, *later = matrices = [matrix.to(gradient.dtype) for matrix in context.transposed]
        panels, rectified, to_bias = context.panels, context.saved_tensors, []
        out = new_matrix(matrices[-1].n_rows, gradient.shape[1], gradient) if len(panels) > 1 else None
        for at, values in enumerate(_first_products(first, gradient, panels)):
            if rectified:
                torch.ops.aten.threshold_backward.grad_input(values, rectified[at], 0, grad_input=values)
                to_bias.append(column_sums(values))
            for matrix in later:
                values = matrix @ values
            if out is not None:
                out[:, panels[at]] = values
        out = values if out is None else out
        if context.dropped is not None:
            out.index_fill_(0, context.dropped, 0)
        return out, torch.cat(to_bias) if to_bias else None, None, None


@dataclass(frozen=True)
class _Sorted:
    """The edges and loops sorted by one of their ends. `order` gives each entry's edge number."""

    matrix: Csr
    rows: Tensor
    order: Tensor

    @classmethod
    def by(cls, rows: Tensor, columns: Tensor, weights: Tensor, n_nodes: int) -> _Sorted:
        index_type = torch.int32 if len(rows) < 2**31 else torch.int64
        order = torch.argsort(rows, stable=True)
        starts = torch.nn.functional.pad(torch.bincount(rows, minlength=n_nodes).cumsum(0), (1, 0)).to(
            index_type
        )
        matrix = Csr(starts, columns[order].to(index_type), weights[order])
        return cls(matrix, rows[order].to(index_type), order.to(index_type))

    def keeping(self, keep: Tensor | None) -> tuple[Csr, Tensor]:
        """The entries of the kept edges, compacted so that products skip the rest, and their rows."""
        if keep is None:
            return self.matrix, self.rows
        kept = keep.index_select(0, self.order)
        # NumPy finds them several times faster.
        positions = torch.from_numpy(np.flatnonzero(kept.numpy())) if kept.is_cpu else kept.nonzero()[:, 0]
        starts = torch.searchsorted(positions, self.matrix.starts).to(self.order.dtype)
        columns, values, rows = (
            part.index_select(0, positions) for part in (self.matrix.columns, self.matrix.values, self.rows)
        )
        return Csr(starts, columns, values), rows


class EdgeStructure:
    """Directed edges plus a loop of weight 1 on every node, sorted once for all later views.

    With `by_in_degree`, a source is scaled by its in-degree too. That differs only on directed edges.
    With `n_sources`, the nodes are a share of a graph, and sources beyond them belong to other shares.
    """

    def __init__(
        self,
        edge_index: Tensor,
        edge_weight: Tensor,
        n_nodes: int,
        by_in_degree: bool = False,
        n_sources: int | None = None,
    ) -> None:
        self._by_in_degree = by_in_degree
        self.n_edges = edge_index.shape[1]
        self.n_nodes = n_nodes
        loops = torch.arange(n_nodes, device=edge_index.device)
        sources, targets = (torch.cat([ends, loops]) for ends in edge_index)
        weights = torch.cat([edge_weight, edge_weight.new_ones(n_nodes)])
        self._incoming = _Sorted.by(targets, sources, weights, n_nodes)
        self._outgoing = _Sorted.by(sources, targets, weights, n_sources or n_nodes)

    def propagation(
        self, keep: Tensor | None = None, complete: Callable[[Tensor], Tensor] = lambda degrees: degrees
    ) -> Propagation:
        """The operator of the graph with only the edges in `keep`. Degrees count what is left.

        For a share, `complete` adds the other shares' edges to the sources' out-degrees.
        """
        if keep is not None:
            keep = torch.cat([keep, keep.new_ones(self.n_nodes)])
        incoming, targets = self._incoming.keeping(keep)
        outgoing, sources = self._outgoing.keeping(keep)
        of_target = incoming.row_sums().rsqrt()
        of_source = of_target if self._by_in_degree else complete(outgoing.row_sums()).rsqrt()
        return Propagation(
            incoming.scaled(of_target, of_source, targets), outgoing.scaled(of_source, of_target, sources)
        )

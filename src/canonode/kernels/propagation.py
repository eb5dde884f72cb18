"""The graph convolution's operator, for the whole graph or for a mask on its edges."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from canonode.kernels.sparse import Csr, sparse_product


@dataclass(frozen=True)
class Propagation:
    """In-degree^-1/2 · M · out-degree^-1/2, where M[i, j] is the weight of the edge j → i."""

    matrix: Csr
    transposed: Csr

    def __call__(self, dense: Tensor) -> Tensor:
        return sparse_product(self.matrix, self.transposed, dense)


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
        positions = kept.nonzero().squeeze(1)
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

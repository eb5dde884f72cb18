"""Rotating a fit's vectors onto earlier ones, so that what was built on those still works."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.errors import InputError
from canonode.graph.record import Matrix, Nodes, text_keys
from canonode.kernels.algebra import unit_rows
from canonode.kernels.dense import cross_product, matmul
from canonode.scale.space import RowMatrix, Space
from canonode.tables.ids import match_ids
from canonode.vectors.vector_files import Vectors
from canonode.wording import counted, listed

_FEWEST_SHARED = 20
_HELD_OUT = 10
# Unrelated vectors reach about 0, and two fits of one graph far more than this.
_LEAST_AGREEMENT = 0.4
_N_MOVED = 10


@dataclass(frozen=True, kw_only=True)
class Alignment:
    """How well a fit's vectors agree with the earlier ones that they were rotated onto.

    Attributes:
        n_nodes: The number of nodes in the graph.
        n_shared: How many of them have an earlier vector.
        agreement: The mean cosine of a shared node's two centred vectors. It is taken on a tenth of the
            nodes, under a rotation that is fitted without them, since with few nodes any two sets match.
        moved: The ten shared nodes whose cosine is lowest, as id to cosine. In a graph with sides a key is
            a pair of side and id.

    Examples:
        >>> refit = cn.make_model(random_state=1).fit(graph, align_to=model)
        >>> refit.alignment_.n_shared, refit.space_ == model.space_
        (480, True)
    """

    n_nodes: int
    n_shared: int
    agreement: float
    moved: dict[Any, float]

    def __str__(self) -> str:
        # With about as many dimensions as nodes, the rotation fits each of them, and none stands out.
        below = [pair for pair in self.moved.items() if pair[1] < self.agreement]
        moved = ", ".join(f"{listed([node])} ({cosine:.2f})" for node, cosine in below[:3])
        return (
            f"Aligned on {self.n_shared:,} of {counted(self.n_nodes, 'node')}, whose old and new vectors "
            f"have a mean cosine of {self.agreement:.2f}."
        ) + f" Those that moved most are {moved}." * bool(below)


class Earlier(NamedTuple):
    """The earlier `vectors` as rows of today's graph, with zeros for the nodes that lack one."""

    origin: str
    space: str | None
    width: int
    is_shared: NDArray[np.bool_]
    vectors: Callable[[Space], RowMatrix]

    @classmethod
    def of(cls, origin: str, space: str | None, given: Vectors, nodes: Nodes[Any, Any]) -> Earlier:
        """Match vectors to the nodes by id, and refuse too few matches. The vectors may be a mapped file."""
        rows = match_ids(_keys(nodes), _keys(given))
        if (n_shared := np.count_nonzero(rows >= 0)) < max(min(_FEWEST_SHARED, nodes.n_nodes // 2), 2):
            ours, theirs = (listed(_names(one, np.arange(min(len(one.ids), 2)))) for one in (nodes, given))
            raise InputError(
                f"Cannot align to {origin}: only {n_shared:,} of the graph's {nodes.n_nodes:,} nodes are "
                f"among its {len(given.ids):,}. The graph has {ours}, and it has {theirs}. Give vectors of "
                "the same graph, with the ids and any sides spelled alike."
            )

        def vectors(space: Space) -> RowMatrix:
            def block(own: NDArray[np.int64]) -> Tensor:
                return torch.from_numpy(given.vectors[own] * (own >= 0)[:, None]).to(space.device)

            return space.map(block, space.rows_of(rows))

        return cls(origin, space, given.vectors.shape[1], rows >= 0, vectors)


def align(
    space: Space,
    nodes: Nodes[Any, Any],
    vectors: RowMatrix,
    earlier: Earlier,
    whole: Callable[[RowMatrix], Matrix],
) -> tuple[Tensor, Alignment]:
    """The orthogonal Procrustes rotation, whose columns are as many as the earlier vectors'."""
    shared, parts = np.flatnonzero(earlier.is_shared), np.zeros((space.n_nodes, 2), np.float32)
    held = shared[np.random.default_rng(0).permutation(len(shared))[: -(-len(shared) // _HELD_OUT)]]
    parts[shared], parts[held] = (1, 0), (0, 1)

    def moments(new: Tensor, old: Tensor, members: NDArray[np.float32]) -> Tensor:
        """For each part, the products of the columns, with the sums in a last row and column."""
        new, old = (torch.nn.functional.pad(rows.float(), (0, 1), value=1) for rows in (new, old))
        chosen = (torch.from_numpy(np.flatnonzero(part)).to(new.device) for part in members.T)
        return torch.stack([cross_product(new[rows], old[rows]) for rows in chosen])

    before = earlier.vectors(space)
    fitted, tested = space.total(moments, vectors, before, space.rows_of(parts))
    both = fitted + tested
    trial, rotation = _nearest_rotation(fitted[:-1, :-1]), _nearest_rotation(both[:-1, :-1])
    new_mean, old_mean = (both[:-1, -1] / len(shared)).float(), (both[-1, :-1] / len(shared)).float()

    def cosines(new: Tensor, old: Tensor) -> Tensor:
        new, old = new.float() - new_mean, unit_rows(old - old_mean)
        return torch.stack([(unit_rows(matmul(new, one)) * old).sum(1) for one in (trial, rotation)], 1)

    found = np.asarray(whole(space.keep(space.map(cosines, vectors, before))))
    moved = shared[np.argsort(found[shared, 1], kind="stable")[:_N_MOVED]]
    return rotation, Alignment(
        n_nodes=space.n_nodes,
        n_shared=len(shared),
        agreement=float(found[held, 0].mean()),
        moved=dict(zip(_names(nodes, moved), found[moved, 1].tolist(), strict=True)),
    )


def doubt(alignment: Alignment, origin: str) -> str | None:
    """Why the two sets of vectors should not be used together, if so."""
    if alignment.agreement >= _LEAST_AGREEMENT:
        return None
    return (
        f"The vectors hardly agree with {origin}: the mean cosine is {alignment.agreement:.2f} on "
        f"{counted(alignment.n_shared, 'shared node')} of {alignment.n_nodes:,}. Too few nodes are "
        "shared, or the graphs or the fits are unrelated. Do not mix the two sets of vectors."
    )


def _nearest_rotation(products: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(products, full_matrices=False)
    return torch.mm(left, right).float()


def _keys(nodes: Nodes[Any, Any] | Vectors) -> pa.Array:
    sides = None if nodes.sides is None else pa.chunked_array([nodes.sides]).combine_chunks()
    return text_keys(pa.chunked_array([nodes.ids]).combine_chunks(), sides)


def _names(nodes: Nodes[Any, Any] | Vectors, rows: NDArray[np.int64]) -> list[Any]:
    ids = np.asarray(nodes.ids.take(rows)).tolist()
    return list(ids if nodes.sides is None else zip(np.asarray(nodes.sides.take(rows)), ids, strict=True))

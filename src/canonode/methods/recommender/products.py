"""Dot products between nodes' vectors: of given pairs, and the largest among a bounded pool."""

from __future__ import annotations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.links.choices import Choices
from canonode.scale.workers import in_parallel

_PAIRS_AT_ONCE = 256
_ROWS_AT_ONCE = 512
_CELL_NODES, _CELL_POOL = 1024, 16_384


def pair_products(
    vectors: Tensor, one: NDArray[np.int64], other: NDArray[np.int64], weights: Tensor | None = None
) -> NDArray[np.float32]:
    """A row for each pair, and a column for each column of `weights`, which weighs the dimensions."""
    # The flat side of a product goes on the left, where it takes half the time.
    flat = vectors.new_ones((1, vectors.shape[1])) if weights is None else weights.T.contiguous()
    runs = zip(*(torch.from_numpy(rows).split(_PAIRS_AT_ONCE) for rows in (one, other)), strict=True)
    parts = [flat @ vectors.index_select(0, a).mul_(vectors.index_select(0, b)).T for a, b in runs]
    return torch.cat(parts, 1).T.numpy()


def best_products(
    asking: Tensor,
    rows: NDArray[np.int64],
    offered: Tensor,
    pool: NDArray[np.int64],
    choices: Choices,
    count: int,
) -> NDArray[np.int64]:
    """For the vectors `asking` of `rows`, the unlinked nodes of `pool` with the largest positive products."""
    products, found = asking @ offered.T, np.full((len(rows), count), -1)
    owners, linked = choices.taken[rows][:, pool].nonzero()
    products[owners.astype(np.int64), linked.astype(np.int64)] = 0
    values, places = products.topk(min(count, len(pool)), sorted=False)
    found[:, : places.shape[1]] = np.where(values.numpy() > 0, pool[places.numpy()], -1)
    return found


def nearest_in_cells(
    units: Tensor, rows: NDArray[np.int64], choices: Choices, count: int
) -> NDArray[np.int64]:
    """The unlinked nodes nearest to each row, which is exact up to `_CELL_POOL` nodes.

    Beyond that, some nodes serve as centres, and a row searches only the nodes nearest to its own centre.
    """
    found = np.full((len(rows), count), -1)
    for is_member, others in choices.groups:
        places, centres = np.flatnonzero(is_member[rows]), units[np.flatnonzero(is_member)[::_CELL_NODES]]
        offered, cells = units[others], np.zeros(len(places), np.int64)
        if len(others) > _CELL_POOL and len(places):
            runs = torch.from_numpy(rows[places]).split(_ROWS_AT_ONCE)
            cells = torch.cat([(units[run] @ centres.T).argmax(1) for run in runs]).numpy()
        order = np.argsort(cells, kind="stable")
        cuts = np.flatnonzero(np.diff(cells[order], prepend=-1))
        for cell, members in zip(cells[order[cuts]], np.split(places[order], cuts[1:]), strict=False):
            near = (offered @ centres[cell]).topk(min(_CELL_POOL, len(others)), sorted=False).indices
            _search(found, members, units, rows, others[near.numpy()], choices)
    return found


def _search(
    found: NDArray[np.int64],
    places: NDArray[np.int64],
    units: Tensor,
    rows: NDArray[np.int64],
    pool: NDArray[np.int64],
    choices: Choices,
) -> None:
    def search(run: NDArray[np.int64]) -> None:
        found[run] = best_products(units[rows[run]], rows[run], offered, pool, choices, found.shape[1])

    offered = units[pool]
    list(
        in_parallel(search, np.array_split(places, len(places) // _ROWS_AT_ONCE + 1), torch.get_num_threads())
    )

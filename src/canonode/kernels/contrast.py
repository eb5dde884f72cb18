"""InfoNCE's sums over all pairs of rows, in tiles, so that no pass holds the whole matrix of pairs."""

import math
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from canonode.kernels.dense import add_product_, matmul
from canonode.kernels.memory import new_matrix

# Above this, e^(±1/τ) and its sums fit float32, so no pass has to look for each row's maximum.
MIN_TEMPERATURE = 0.02
_TILE = {"cpu": 512, "cuda": 4096}
# Tiles up to this total wait for the backward pass. It computes the others again.
_KEPT_BYTES = 512 << 20


def log_partitions(rows: Tensor, temperature: float, dtype: torch.dtype | None = None) -> Tensor:
    """log Σ_{k≠i} exp(z_i·z_k / τ) for each of some rows z of length 1, with gradients.

    A row's gradient lacks a multiple of that row, which scaling to length 1 would cancel. When the rows
    are nearly alike, that multiple is so large that its rounding would drown the rest. Without it,
    the pairs can be of a narrower `dtype` than the rows.
    """
    result: Tensor = _LogPartitions.apply(rows, temperature, dtype or rows.dtype)
    return result


class _Tiles:
    """The upper triangle of the symmetric matrix exp(z zᵀ / τ), with zeros on its diagonal."""

    def __init__(self, rows: Tensor, temperature: float, dtype: torch.dtype) -> None:
        # Powers of 2 take half the time of powers of e.
        self._rows, self._scaled = rows.to(dtype), (rows * (math.log2(math.e) / temperature)).to(dtype)
        side = min(_TILE[rows.device.type], len(rows))
        spans = [slice(start, min(start + side, len(rows))) for start in range(0, len(rows), side)]
        self._spans = [(down, across) for at, down in enumerate(spans) for across in spans[at:]]
        self._n_kept = min(len(self._spans), _KEPT_BYTES // (side * side * dtype.itemsize))
        self._slots = new_matrix(self._n_kept + 2, side * side, self._rows)
        self._filled = False

    def __iter__(self) -> Iterator[tuple[slice, slice, Tensor]]:
        for number, (down, across) in enumerate(self._spans):
            tile = self._slot(min(number, self._n_kept), down.stop - down.start, across.stop - across.start)
            if number >= self._n_kept or not self._filled:
                matmul(self._scaled[down], self._rows[across].T, out=tile).exp2_()
                if down == across:
                    tile.fill_diagonal_(0)
            yield down, across, tile
        self._filled = True

    def scratch_like(self, tile: Tensor) -> Tensor:
        return self._slot(-1, *tile.shape)

    def _slot(self, number: int, height: int, width: int) -> Tensor:
        return self._slots[number, : height * width].view(height, width)


class _LogPartitions(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, rows: Tensor, temperature: float, dtype: torch.dtype) -> Tensor:
        tiles = _Tiles(rows, temperature, dtype)
        sums = rows.new_zeros(len(rows))
        for down, across, tile in tiles:
            sums[down] += tile.sum(1)
            if down != across:
                sums[across] += tile.sum(0)
        context.tiles, context.temperature, context.dtype = tiles, temperature, dtype
        context.save_for_backward(rows, sums)
        return sums.log()

    @staticmethod
    @once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        rows, sums = context.saved_tensors
        # The graph outlives this pass, and must not hold the tiles into the next epoch.
        tiles, context.tiles = context.tiles or _Tiles(rows, context.temperature, context.dtype), None
        shares = (gradient / (sums * context.temperature)).to(context.dtype)
        centred = (rows - rows.mean(0)).to(context.dtype)
        total, pulls = torch.zeros_like(rows), torch.zeros_like(sums)
        for down, across, tile in tiles:
            pull = torch.add(shares[down, None], shares[across], out=tiles.scratch_like(tile)).mul_(tile)
            add_product_(total[down], pull, centred[across])
            pulls[down] += pull.sum(1)
            if down != across:
                add_product_(total[across], pull.T, centred[down])
                pulls[across] += pull.sum(0)
        total.addcmul_(pulls[:, None], centred, value=-1)
        # The pulls are mutual and so add up to zero. A bias would magnify what rounding leaves of that sum.
        return total.sub_(total.mean(0)), None, None

"""Random rows that depend on a number or an id alone, and so are the same in every graph and release."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from torch import Tensor

_KEYS_AT_ONCE = 2**16


def key_hashes(keys: pa.Array) -> NDArray[np.uint32]:
    runs = (
        keys[at : at + _KEYS_AT_ONCE].cast(pa.large_binary()) for at in range(0, len(keys), _KEYS_AT_ONCE)
    )
    return np.concatenate([np.fromiter(map(zlib.crc32, run.to_pylist()), np.uint32) for run in runs])


def signs(numbers: NDArray[Any], seed: int, width: int) -> Tensor:
    """A row of ±1 for each 32-bit number, by SplitMix64, as a library's generator may change its stream."""
    words = np.arange(1, -(-width // 64) + 1, dtype=np.uint64) * np.uint64(0x9E3779B97F4A7C15)
    state = (numbers.astype(np.uint64) | np.uint64(seed % 2**32 << 32))[:, None] + words
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        state = (state ^ state >> np.uint64(shift)) * np.uint64(factor)
    bits = np.unpackbits(state.astype("<u8").view(np.uint8), axis=1, count=width)
    return torch.from_numpy(bits).float().mul_(2).sub_(1)

"""The latest vectors that `NodeVectors` computed, found again by the content of what they came from.

Identity would not do as a key: arrays can be changed in place, and a worker process gets a new copy of
the graph for each fold.
"""

from __future__ import annotations

import hashlib
import pickle
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from threading import Lock
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from scipy import sparse

from canonode.graph.record import Graph
from canonode.methods.base import Embedder, VectorArray

# The latest vectors stay whatever their size.
_MOST_BYTES = 2**30


@dataclass
class _CacheSlot:
    lock: Lock = field(default_factory=Lock)
    vectors: VectorArray | None = None


_slots: OrderedDict[bytes, _CacheSlot] = OrderedDict()
_slots_lock = Lock()


def cached_vectors(graph: Graph, model: Embedder, compute: Callable[[Graph], VectorArray]) -> VectorArray:
    """`compute(graph)`, read-only. Of several threads that ask for the same, one computes it."""
    try:
        key = _digest([getattr(graph, part.name) for part in fields(graph)], model)
    except (pickle.PicklingError, AttributeError, TypeError, ValueError, RecursionError):
        # A user's encoder may hold a lambda or a cycle, and then nothing shows that two are the same.
        return compute(graph)
    with _slots_lock:
        slot = _slots.setdefault(key, _CacheSlot())
        _slots.move_to_end(key)
    with slot.lock:
        if slot.vectors is None:
            # A copy, since a method may hand back the graph's own features.
            slot.vectors = compute(graph).copy()
            slot.vectors.flags.writeable = False
            _drop_oldest()
        return slot.vectors


def _drop_oldest() -> None:
    with _slots_lock:
        sizes = {key: slot.vectors.nbytes for key, slot in _slots.items() if slot.vectors is not None}
        total = sum(sizes.values())
        for key in list(sizes)[:-1]:
            if total > _MOST_BYTES:
                total -= sizes[key]
                del _slots[key]


class _ContentPickler(pickle.Pickler):
    """Writes an array as its values, whether it is mapped, strided or on a device."""

    def persistent_id(self, part: Any) -> Any:
        if isinstance(part, torch.Tensor) and part.layout == torch.strided:
            values = part.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy()
            return str(part.dtype), tuple(part.shape), part.requires_grad, values
        if isinstance(part, pa.Table):
            # Its own pickle shows unused masks of gaps, which a copy lacks.
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, part.schema) as stream:
                stream.write_table(part)
            return hashlib.sha256(sink.getvalue()).digest()
        if isinstance(part, sparse.csr_array):
            return part.shape, part.indptr, part.indices, part.data
        if isinstance(part, np.ndarray) and not part.dtype.hasobject:
            return str(part.dtype), part.shape, hashlib.sha256(part.ravel().view(np.uint8).data).digest()
        return None


def _digest(*parts: Any) -> bytes:
    digest = hashlib.sha256()
    pickler = _ContentPickler(SimpleNamespace(write=digest.update), protocol=5)
    # Otherwise the bytes depend on which equal values are one object.
    pickler.fast = True
    pickler.dump(parts)
    return digest.digest()

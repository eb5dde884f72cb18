"""DeepWalk (Perozzi et al., KDD 2014) on gensim, alone and beside the features."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.errors import InputError, MissingExtraError
from canonode.graph.record import Graph, node_keys
from canonode.kernels.algebra import unit_rows_
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import Embedder, EpochCallback
from canonode.methods.baselines.raw import RawFeatures
from canonode.nn.encoders import MAX_WIDTH
from canonode.parameters import check_integer, check_shape
from canonode.tables.ids import match_ids

_WALKS_AT_ONCE = 1 << 15
_LONGEST_WALK = 1000


@dataclass(kw_only=True, eq=False, repr=False)
class DeepWalk(Embedder):
    """Skip-gram on random walks. It runs on the processor, and cannot embed nodes that it was not fitted on.

    Args:
        n_walks: The walks that start at each node.
        walk_length: The nodes in a walk.
        window: How far apart in a walk two nodes may be and still count as a pair.
        negatives: The negative samples for each pair. 0 is the original's hierarchical softmax.
        n_jobs: The threads. With more than one, a seed no longer fixes the result.
    """

    _method = "deepwalk"

    n_components: int = 128
    n_walks: int = 10
    walk_length: int = 40
    window: int = 5
    negatives: int = 5
    n_jobs: int = 1
    device: str = "auto"
    random_state: int | None = None

    def _check_parameters(self) -> None:
        check_integer("n_components", self.n_components, 1, MAX_WIDTH)
        check_integer("n_walks", self.n_walks, 1, 10_000)
        check_integer("walk_length", self.walk_length, 2, _LONGEST_WALK)
        check_integer("window", self.window, 1, _LONGEST_WALK)
        check_integer("negatives", self.negatives, 0, 100)
        check_integer("n_jobs", self.n_jobs, 1, 1024)
        resolve_device(self.device)

    def _require_libraries(self) -> None:
        if find_spec("gensim") is None:
            raise MissingExtraError("DeepWalk", "gensim")

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        self._require_libraries()
        from gensim.models import Word2Vec

        def rounds() -> Iterator[Iterator[NDArray[np.int64]]]:
            return random_walks(graph.adjacency, self.n_walks, self.walk_length, np.random.default_rng(seed))

        # Drawing the same walks twice costs little, and saves holding them all.
        names, visits = np.arange(graph.n_nodes).astype(str).astype(object), np.zeros(graph.n_nodes, np.int64)
        for block in chain.from_iterable(rounds()):
            np.add.at(visits, block.ravel(), 1)
        model = Word2Vec(
            vector_size=int(self.n_components),
            window=int(self.window),
            min_count=0,
            sg=1,
            hs=int(self.negatives == 0),
            negative=int(self.negatives),
            workers=int(self.n_jobs),
            seed=seed,
        )
        model.build_vocab_from_freq(dict(zip(names, visits.tolist(), strict=True)))
        rates = np.linspace(model.alpha, model.min_alpha, self.n_walks + 1).tolist()
        for done, blocks in enumerate(rounds()):
            # Gensim refuses a generator in case it needs several passes. It makes only one here.
            sentences = chain.from_iterable(names[block].tolist() for block in blocks)
            first, last = rates[done : done + 2]
            model.train(sentences, total_examples=graph.n_nodes, epochs=1, start_alpha=first, end_alpha=last)
            if on_epoch is not None:
                on_epoch(done + 1, self.n_walks, math.nan)  # Gensim's running loss saturates.
        self._keys = node_keys(graph).to_numpy(zero_copy_only=False)
        self._table: NDArray[np.float32] = model.wv[names.tolist()]
        self.summary_ = f"{self.n_walks} walks of {self.walk_length} from each node"
        self.notes_ = ()
        return torch.from_numpy(self._table.copy())

    def _transform(self, graph: Graph) -> Tensor:
        rows = match_ids(node_keys(graph), pa.array(self._keys, pa.large_string()))
        if len(new := graph.ids[rows < 0]):
            raise InputError(
                f"DeepWalk cannot embed new nodes, and the graph has {len(new):,}, such as "
                f"{new[:1].tolist()[0]!r}. Fit again on this graph, or use a method such as 'auto'."
            )
        return torch.from_numpy(self._table[rows])

    def _state(self) -> dict[str, Any]:
        return {"keys": self._keys, "table": self._table}

    def _restore(self, state: dict[str, Any]) -> None:
        check_shape("table of vectors", state["table"], len(state["keys"]), self.n_components)
        self._keys, self._table, self.notes_ = state["keys"], state["table"], ()


@dataclass(kw_only=True, eq=False, repr=False)
class DeepWalkWithFeatures(DeepWalk):
    """DeepWalk's `n_components` dimensions and then every feature, each part with rows of length 1."""

    _method = "deepwalk+features"

    feature_scaling: str = "auto"
    text_model: str | None = None

    def _asked_width(self) -> None:
        """The features add to `n_components`."""

    def _new_features(self) -> RawFeatures:
        return RawFeatures(feature_scaling=self.feature_scaling, text_model=self.text_model)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        self._new_features()._check_parameters()

    def _fit(self, graph: Graph, seed: int, on_epoch: EpochCallback | None) -> Tensor:
        self._features = self._new_features()
        features = self._features._fit(graph, seed, None)
        walked = super()._fit(graph, seed, on_epoch)
        self.summary_, self.notes_ = f"{self._features.summary_}; {self.summary_}", self._features.notes_
        return _joined(walked, features)

    def _transform(self, graph: Graph) -> Tensor:
        return _joined(super()._transform(graph), self._features._transform(graph))

    def _state(self) -> dict[str, Any]:
        return super()._state() | self._features._state()

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._features = self._new_features()
        self._features._restore(state)
        self.notes_ = self._features.notes_


def random_walks(
    adjacency: sparse.csr_array, n_walks: int, length: int, rng: np.random.Generator
) -> Iterator[Iterator[NDArray[np.int64]]]:
    """Rounds of one walk from each node, each as blocks with a walk in each row.

    A step picks an edge by its weight, and a lone node stays put.
    """
    first, degrees = adjacency.indptr[:-1], np.diff(adjacency.indptr)
    is_uniform = not adjacency.nnz or adjacency.data.min() == adjacency.data.max()
    # Each row's shares add up to 1, so that no row is lost in the rounding of a heavier one.
    totals = np.repeat(adjacency.astype(np.float64).sum(1), degrees)
    running = np.concatenate([[0], np.cumsum(adjacency.data / totals)])

    def one_round() -> Iterator[NDArray[np.int64]]:
        order = rng.permutation(len(degrees))
        for start in range(0, len(order), _WALKS_AT_ONCE):
            walks = np.repeat(order[start : start + _WALKS_AT_ONCE, None], length, 1)
            moving = np.flatnonzero(degrees[walks[:, 0]])
            for step in range(1, length):
                here, draws = walks[moving, step - 1], rng.random(len(moving))
                if is_uniform:
                    offsets = (draws * degrees[here]).astype(np.int64)
                else:
                    offsets = (
                        np.searchsorted(running, running[first[here]] + draws, "right") - 1 - first[here]
                    )
                walks[moving, step] = adjacency.indices[first[here] + np.minimum(offsets, degrees[here] - 1)]
            yield walks

    return (one_round() for _ in range(n_walks))


def _joined(*parts: Tensor) -> Tensor:
    return torch.cat([unit_rows_(part) for part in parts], 1)

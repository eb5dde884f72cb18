"""Estimates of a rank's peak memory for CCA-SSG, and the batch size that a budget allows."""

from __future__ import annotations

from dataclasses import dataclass

import torch

from canonode.errors import InputError
from canonode.files.resources import shown_size
from canonode.methods.cca_ssg.shards import sums_features_first
from canonode.methods.structure import WIDTH
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, Needs, Size
from canonode.tables.options import option

_BATCH_SIZES = (8192, 4096, 2048, 1024, 512, 256)
# Both sorted structures, two views' operators and their transposes, and the temporaries that make them.
_BYTES_AN_ENTRY = 120
# Libraries' work space, and blocks that the allocator keeps.
_OVERHEAD = 100_000_000
# Of a GPU's whole memory. What is free at the moment would differ between ranks and between runs.
_GPU_SHARE = 0.8


@dataclass(frozen=True)
class Footprint:
    """The estimates are for the worst graph, in which neighbourhoods overlap no more than they must.

    Attributes:
        value_bytes: The size of one number of a hidden layer.
    """

    size: Size
    n_ranks: int
    reads_edges: bool
    value_bytes: int
    width: int
    n_layers: int
    fanout: int

    def of_training(self, batch_size: int | None) -> int:
        """On a store, beyond the libraries."""
        if batch_size is not None:
            return self._with_weights(self._of_batches(int(batch_size)))
        return self._with_weights(self._of_full_batch(sums_features_first(self._n_features, self.width)))

    def in_memory(self, batch_size: int | None) -> int:
        """For a graph that is read whole, that graph included."""
        n_nodes, n_edges = self.size.n_nodes, self.size.n_edges
        training = self._of_full_batch(False) if batch_size is None else self._of_batches(int(batch_size))
        inference = 4 * n_nodes * 4 * self.width + 80 * n_edges
        return self._with_weights(max(training, inference) + 2 * n_nodes * self._row_bytes + 40 * n_edges)

    def of_inference(self) -> Needs:
        kept = 2 * self.width + WIDTH * (self.size.n_features == 0)
        return Needs(self.width, kept, 6 * self.width, self.width, 8 * self._n_weights)

    def batch_size_within(self, budget: Budget, given: int | None, device: torch.device) -> int | None:
        """The given size, or else full batch if that fits, or else the largest useful batch that does."""
        room = budget.spare
        if device.type == "cuda":
            room = int(_GPU_SHARE * torch.cuda.get_device_properties(device).total_memory)
        options = (None, *_BATCH_SIZES) if given is None else (given,)
        for batch_size in options:
            if self.of_training(batch_size) <= room:
                return batch_size
        least, work = self.of_training(options[-1]), f"Training in batches of {options[-1]:,} nodes"
        remedy = "lower batch_size, fanout or --dim (n_components= in Python)"
        if device.type == "cpu":
            budget.require(BASELINE_BYTES + least, work, remedy)
        raise InputError(
            f"{work} needs {shown_size(least)}, more than the {shown_size(room)} that {device} can spare. "
            f"Pass {option('device', 'cpu')}, or {remedy}."
        )

    def _of_full_batch(self, may_sum_first: bool) -> float:
        own, entries = self.size.n_nodes / self.n_ranks, 2 * self.size.n_edges / self.n_ranks
        if not self.reads_edges:
            return own * self._mlp_row_bytes
        reached = min(own + entries, self.size.n_nodes)
        features = own * self._projection_bytes
        if self._is_dense and may_sum_first:
            features = (reached + 2 * own) * self._n_features * self.value_bytes + own * self._row_bytes
        # A buffer that takes the halo's rows too, which a lone rank does without.
        halo = 2 * reached if self.n_ranks > 1 else 0
        layers = (own * (2 * self.n_layers + 4) + halo) * self.width * self.value_bytes
        return features + layers + (own + entries) * _BYTES_AN_ENTRY

    def _of_batches(self, batch_size: int) -> float:
        n_nodes = self.size.n_nodes
        rows = targets = min(batch_size, n_nodes) / self.n_ranks
        # The loss works in float32, on a few copies of each view.
        total = targets * 14 * self.width * 4
        if not self.reads_edges:
            return total + rows * self._mlp_row_bytes
        for _ in range(self.n_layers):
            entries = min(rows * (self.fanout + 1), 2 * self.size.n_edges + n_nodes)
            total += rows * 6 * self.width * self.value_bytes + entries * _BYTES_AN_ENTRY
            targets, rows = rows, min(entries, n_nodes)
        if self._is_dense:
            return total + (1.5 * rows + 2 * targets) * self._row_bytes
        return total + rows * (self._projection_bytes + 3 * self.width * self.value_bytes)

    @property
    def _n_features(self) -> int:
        return self.size.n_features or WIDTH

    @property
    def _row_bytes(self) -> float:
        return self.size.feature_bytes / self.size.n_nodes if self.size.n_features else 4 * WIDTH

    @property
    def _is_dense(self) -> bool:
        return self._row_bytes >= 4 * self._n_features

    @property
    def _projection_bytes(self) -> float:
        """A row of features, its transpose, and the copies that the first product makes."""
        return 4 * self._row_bytes

    @property
    def _mlp_row_bytes(self) -> float:
        """Batch normalisation works in float32."""
        return self._projection_bytes + (6 * self.n_layers + 2) * self.width * 4

    @property
    def _n_weights(self) -> int:
        return self.width * (self._n_features + (self.n_layers - 1) * self.width)

    def _with_weights(self, rest: float) -> int:
        """Adds the weights with their gradients and Adam's state, and the D×D algebra of the loss."""
        return int(rest + 4 * (8 * self._n_weights + 24 * self.width**2) + _OVERHEAD)

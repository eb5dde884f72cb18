"""Estimates of a rank's peak memory while it trains CCA-SSG, for any shape of graph."""

from dataclasses import dataclass

from canonode.methods.shards import sums_features_first

# Both sorted structures, two views' operators and their transposes, and the temporaries that make them.
_BYTES_PER_ENTRY = 150
_BYTES_PER_SAMPLED_ENTRY = 150
# Libraries' work space, and blocks that the allocator keeps.
_OVERHEAD = 96 << 20


@dataclass(frozen=True)
class Footprint:
    """The estimates are for the worst graph, in which neighbourhoods overlap no more than they must.

    Attributes:
        n_edges: Undirected edges that the encoder reads, so 0 for the MLP.
        feature_bytes: The size of all nodes' prepared features, dense or sparse.
        value_bytes: The size of one number of a hidden layer.
    """

    n_nodes: int
    n_edges: int
    n_features: int
    feature_bytes: int
    n_ranks: int
    width: int
    n_layers: int
    value_bytes: int

    def of_full_batch(self) -> int:
        own, entries = self.n_nodes / self.n_ranks, 2 * self.n_edges / self.n_ranks
        reached = min(own + entries, self.n_nodes)
        if not self.n_edges:
            return self._with_weights(own * (self._projection_bytes + self._normalised_bytes))
        features = own * self._projection_bytes
        if self._is_dense and sums_features_first(self.n_features, self.width):
            features = (reached + 2 * own) * self.n_features * self.value_bytes + own * self._row_bytes
        # A buffer for the halo in each direction, which a lone rank does without.
        halo = 2 * reached if self.n_ranks > 1 else 0
        layers = (own * (4 * self.n_layers + 1) + halo) * self.width * self.value_bytes
        return self._with_weights(features + layers + (own + entries) * _BYTES_PER_ENTRY)

    def of_batches(self, batch_size: int, fanout: int) -> int:
        rows = targets = min(batch_size, self.n_nodes) / self.n_ranks
        # The loss works in float32, on a few copies of each view.
        total = targets * 14 * self.width * 4
        if not self.n_edges:
            return self._with_weights(total + rows * (self._projection_bytes + self._normalised_bytes))
        for _ in range(self.n_layers):
            entries = min(rows * (fanout + 1), 2 * self.n_edges + self.n_nodes)
            total += rows * 6 * self.width * self.value_bytes + entries * _BYTES_PER_SAMPLED_ENTRY
            targets, rows = rows, min(entries, self.n_nodes)
        if self._is_dense:
            return self._with_weights(total + (1.5 * rows + 2 * targets) * self._row_bytes)
        return self._with_weights(total + rows * (self._projection_bytes + 3 * self.width * self.value_bytes))

    @property
    def _is_dense(self) -> bool:
        return self.feature_bytes >= 4 * self.n_nodes * self.n_features

    @property
    def _row_bytes(self) -> float:
        return self.feature_bytes / self.n_nodes

    @property
    def _projection_bytes(self) -> float:
        """A row of features, its transpose, and the copies that the first product makes."""
        return 4 * self._row_bytes

    @property
    def _normalised_bytes(self) -> int:
        """A row in the MLP, whose batch normalisation works in float32."""
        return (6 * self.n_layers + 2) * self.width * 4

    def _with_weights(self, rest: float) -> int:
        """Adds the weights with their gradients and Adam's state, and the D×D algebra of the loss."""
        n_weights = self.width * (self.n_features + (self.n_layers - 1) * self.width)
        return int(rest + 4 * (8 * n_weights + 24 * self.width**2) + _OVERHEAD)

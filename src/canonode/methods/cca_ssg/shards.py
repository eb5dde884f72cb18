"""CCA-SSG's full-batch loss, of which each rank holds only its own rows and the edges into them."""

from __future__ import annotations

from functools import partial

import numpy as np
import torch
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.dense import linear
from canonode.kernels.feature_products import prepare_inputs
from canonode.kernels.memory import as_tensor
from canonode.kernels.moments import pair_moments
from canonode.kernels.propagation import EdgeStructure, Propagation
from canonode.methods.training.views import Augmentation
from canonode.nn import CCALoss, GCNEncoder, MLPEncoder
from canonode.nn.augmentations import draw_survivors
from canonode.nn.encoders import Trunk
from canonode.scale.distributed.synced import normalised_together, propagated, summed, with_halo
from canonode.scale.job import Job

_DRAWS_AT_ONCE = 1 << 20
_CPU = torch.device("cpu")


def sums_features_first(n_features: int, width: int) -> bool:
    """Whether dense features are narrow enough to be summed over neighbours before the first weight.

    The ranks then exchange them once, and the first layer needs no messages at all.
    """
    return n_features <= 2 * width


class Shard:
    """Draws the very views that `MaskedViews` draws for the whole graph. `features` covers all nodes."""

    def __init__(
        self, encoder: GCNEncoder | MLPEncoder, job: Job, features: Matrix, dtype: torch.dtype
    ) -> None:
        self._encoder, self._halo, self._ranks, self._device = (
            encoder,
            job.space.edges.halo,
            job.ranks,
            job.ranks.device,
        )
        self._n_nodes, self._n_entries = job.store.n_nodes, len(job.store.neighbours)
        self._first_entry = int(job.store.starts[job.space.rows.start])
        self._reached: Tensor | None = None
        own = features[job.space.rows]
        if isinstance(encoder, GCNEncoder):
            ends, weights = job.space.edges.edge_list(self._device)
            self._edges = EdgeStructure(ends, weights, self._halo.n_own, n_sources=self._halo.n_rows)
            if isinstance(own, np.ndarray) and sums_features_first(*encoder.weights[0].shape):
                self._reached = with_halo(self._halo, as_tensor(own, self._device).to(dtype))
                return
        self._inputs = prepare_inputs(own, self._device, dtype)

    def draw_loss(self, loss: CCALoss, augmentation: Augmentation) -> Tensor:
        first, second = self._trunks(augmentation)
        total = partial(summed, self._ranks)
        moments = pair_moments(first.values, second.values, first.weight, self._n_nodes, total)
        return loss._of_moments(self._n_nodes, *moments)

    def _trunks(self, augmentation: Augmentation) -> list[Trunk]:
        encoder, weight = self._encoder, self._encoder.weights[0]
        masks, operators = [], []
        for _ in range(2):
            masks.append(
                draw_survivors(len(weight), augmentation.feature_mask, augmentation.generator, self._device)
            )
            if isinstance(encoder, GCNEncoder):
                operators.append(self._draw_propagation(augmentation))
        if isinstance(encoder, MLPEncoder):
            normalise = partial(normalised_together, self._ranks, self._n_nodes)
            return [
                encoder._normalised_by(normalise, chain.result())
                for chain in self._inputs.masked_times(weight, *masks)
            ]
        steps = [partial(propagated, self._halo, operator) for operator in operators]
        if self._reached is None:
            sums = [
                step(chain.result())
                for step, chain in zip(steps, self._inputs.masked_times(weight, *masks), strict=True)
            ]
        else:
            sums = [
                linear(operator.matrix @ self._reached, weight * mask[:, None])
                for operator, mask in zip(operators, masks, strict=True)
            ]
        return [
            encoder._from_first_sums(values, [step] * len(encoder.hidden_biases))
            for values, step in zip(sums, steps, strict=True)
        ]

    def _draw_propagation(self, augmentation: Augmentation) -> Propagation:
        """Every rank draws for all edges and keeps its own run, since the generator cannot skip ahead."""
        kept = []
        for start in range(0, self._n_entries, _DRAWS_AT_ONCE):
            count = min(_DRAWS_AT_ONCE, self._n_entries - start)
            drawn = draw_survivors(count, augmentation.edge_drop, augmentation.generator, _CPU)
            first = self._first_entry - start
            kept.append(drawn[max(first, 0) : max(first + self._edges.n_edges, 0)].clone())
        return self._edges.propagation(torch.cat(kept).to(self._device) if kept else None, self._completed)

    def _completed(self, out_degrees: Tensor) -> Tensor:
        self._halo.add_back_(out_degrees)
        return self._halo.fill_(out_degrees)

"""CCA-SSG's loss on mini-batches of nodes, whose rows the ranks divide among themselves."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from canonode.graph.record import Matrix
from canonode.kernels.dense import linear
from canonode.kernels.feature_products import prepare_inputs
from canonode.kernels.memory import as_tensor
from canonode.kernels.smoothing import weights_in_units
from canonode.methods.training.views import Augmentation
from canonode.nn import CCALoss, GCNEncoder, MLPEncoder
from canonode.nn.augmentations import draw_survivors
from canonode.nn.encoders import Trunk
from canonode.scale.distributed.ranks import Ranks
from canonode.scale.distributed.synced import normalised_together, summed
from canonode.scale.job import Job
from canonode.scale.sampling import Neighbours


@dataclass(frozen=True)
class Batches:
    """`features` and `neighbours` cover all nodes, and may be mapped from disk."""

    encoder: GCNEncoder | MLPEncoder
    features: Matrix
    neighbours: Neighbours
    size: int
    fanout: int
    ranks: Ranks
    dtype: torch.dtype

    def draw_loss(self, loss: CCALoss, augmentation: Augmentation) -> Tensor:
        """An estimate of the whole graph's loss, from two views of a fresh batch."""
        n_nodes, width = self.features.shape
        size, generator = min(self.size, n_nodes), augmentation.generator
        of_batch, *keys = torch.randint(2**63 - 1, (4,), generator=generator).tolist()
        masks = [
            draw_survivors(width, augmentation.feature_mask, generator, self.ranks.device) for _ in range(2)
        ]
        batch = np.sort(np.random.default_rng(of_batch).choice(n_nodes, size, replace=False, shuffle=False))
        nodes = np.array_split(batch, self.ranks.size)[self.ranks.rank]
        if isinstance(self.encoder, GCNEncoder):
            trunks = self._convolved(self.encoder, nodes, masks, float(augmentation.edge_drop), keys)
        else:
            normalise = partial(normalised_together, self.ranks, size)
            trunks = [self.encoder._normalised_by(normalise, rows) for rows in self._projected(nodes, masks)]
        first, second = (values if weight is None else linear(values, weight) for values, weight, _ in trunks)
        return loss._of_sample(first, second, size, n_nodes, partial(summed, self.ranks))

    def _convolved(
        self,
        encoder: GCNEncoder,
        nodes: NDArray[np.int64],
        masks: list[Tensor],
        edge_drop: float,
        keys: list[int],
    ) -> list[Trunk]:
        """Both views drop edges from one sample, or sampling would make them differ more than it should."""
        of_sample, *of_views = keys
        hops = []
        for _ in encoder.weights:
            hops.append(self.neighbours.sample(nodes, self.fanout, of_sample))
            nodes = hops[-1].sources
        outermost = hops.pop()
        views = [outermost.view(edge_drop, key, self.ranks.device) for key in of_views]
        if isinstance(self.features, np.ndarray):
            # Summing before the weight leaves far fewer rows to multiply, and needs no gradient.
            rows = as_tensor(self.features[nodes], self.ranks.device).to(self.dtype)
            sums = [
                linear(view @ rows, encoder.weights[0] * mask[:, None])
                for view, mask in zip(views, masks, strict=True)
            ]
        else:
            sums = list(map(outermost.product, views, self._projected(nodes, masks)))
        return [
            encoder._from_first_sums(
                values,
                [partial(hop.product, hop.view(edge_drop, key, self.ranks.device)) for hop in hops[::-1]],
            )
            for values, key in zip(sums, of_views, strict=True)
        ]

    def _projected(self, nodes: NDArray[np.int64], masks: list[Tensor]) -> list[Tensor]:
        inputs = prepare_inputs(self.features[nodes], self.ranks.device, self.dtype)
        return [chain.result() for chain in inputs.masked_times(self.encoder.weights[0], *masks)]


def stored_neighbours(job: Job, weight_unit: float) -> Neighbours:
    """The whole graph of the job's store, from which its unit was taken. Every rank must ask."""
    store, weights = job.store, job.store.weights
    if weights is None:
        return Neighbours(store.starts, store.neighbours)
    strengths = np.ravel(job.whole(job.space.degrees))
    return Neighbours(
        store.starts, store.neighbours, lambda at: weights_in_units(weights[at], weight_unit), strengths
    )

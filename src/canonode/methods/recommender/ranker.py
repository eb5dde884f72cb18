"""From the signals of a pair to its score: by a small network, or else by a fixed rule."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, silu

from canonode.kernels.adam import Adam
from canonode.methods.recommender.evidence import Signals

_HIDDEN = (64, 32)
_BATCH, _FEWEST_STEPS, _MOST_STEPS, _EPOCHS = 1024, 100, 1500, 20
_LEARNING_RATE, _WEIGHT_DECAY = 0.01, 0.1
_SCALING_PAIRS = 20_000


class PairSample(NamedTuple):
    """Pairs that are hidden edges, and a sample of those that are not.

    Attributes:
        edge_weights: The weight of each hidden edge, and 0 for the others.
        offsets: The logarithm of the factor by which sampling has raised each pair's odds of being an edge.
    """

    signals: Signals
    edge_weights: NDArray[np.float32]
    offsets: NDArray[np.float32]


@dataclass(frozen=True)
class Ranker:
    """`layers` holds weights and biases in turn, for the signals `names` over their typical sizes."""

    names: list[str]
    scales: Tensor
    layers: list[Tensor]

    @classmethod
    def fit(cls, parts: list[PairSample], names: list[str], generator: torch.Generator) -> Ranker:
        signals = torch.cat([_stacked(part.signals, names) for part in parts])
        weights, offsets = (torch.cat([torch.from_numpy(part[at]) for part in parts]) for at in (1, 2))
        is_edge, weights = (weights > 0).float(), torch.where(weights > 0, weights, 1)
        sample = signals[:: len(signals) // _SCALING_PAIRS + 1].abs()
        scales = torch.where(sample > 0, sample, torch.nan).nanmedian(0).values.nan_to_num(1).clamp_min(1e-12)
        inputs = _compressed(signals, scales)
        mean, spread = inputs.mean(0), inputs.std(0)
        # A signal that never varied here has taught nothing, and must not count where it does vary.
        gain = torch.where(spread > 1e-4, 1 / spread, 0)
        inputs = inputs.sub_(mean).mul_(gain).contiguous()
        layers = []
        for n_in, n_out in pairwise((len(names), *_HIDDEN, 1)):
            weight = torch.randn(n_in, n_out, generator=generator, dtype=torch.float32)
            layers += [weight / n_in**0.5, weight.new_zeros(n_out)]
        layers[-1] += is_edge.mean().logit(1e-6) - offsets.median()
        adam = Adam([part.requires_grad_() for part in layers], _LEARNING_RATE, _WEIGHT_DECAY, decoupled=True)
        n_steps = min(max(_EPOCHS * len(inputs) // _BATCH, _FEWEST_STEPS), _MOST_STEPS)
        for step in range(n_steps):
            batch = torch.randint(len(inputs), (_BATCH,), generator=generator)
            with torch.enable_grad():
                logits = _logits(inputs[batch], layers) + offsets[batch]
                binary_cross_entropy_with_logits(logits, is_edge[batch], weights[batch]).backward()
            adam.step(1 - step / n_steps)
        first, bias, *rest = (part.detach() for part in layers)
        return cls(names, scales, [first * gain[:, None], bias - (mean * gain) @ first, *rest])

    def __call__(self, signals: Signals) -> NDArray[np.float32]:
        return _logits(_compressed(_stacked(signals, self.names), self.scales), self.layers).sigmoid().numpy()


def fixed_rule(signals: Signals) -> NDArray[np.float32]:
    """Shared neighbours, votes, a link back and similar columns add up. Popularity decides the rest."""
    total = np.float32(0.01) * np.log1p(signals["first degree"] + signals["second degree"])
    total += (
        np.sqrt(signals.get("allocation", 0), dtype=np.float32)
        + signals["first votes"]
        + signals["second votes"]
    )
    total += np.sign(signals.get("returned", 0), dtype=np.float32)
    total += np.maximum(signals.get("content around", 0), 0, dtype=np.float32)
    return np.asarray(total / (1 + total))


def _stacked(signals: Signals, names: list[str]) -> Tensor:
    return torch.from_numpy(np.stack([signals[name] for name in names], dtype=np.float32)).T


def _compressed(signals: Tensor, scales: Tensor) -> Tensor:
    """Signals span orders of magnitude, so the network gets their signed logarithms."""
    return (signals / scales).abs_().log1p_().copysign_(signals)


def _logits(inputs: Tensor, layers: list[Tensor]) -> Tensor:
    for weight, bias in zip(layers[:-2:2], layers[1:-2:2], strict=True):
        inputs = silu(torch.addmm(bias, inputs, weight))
    return torch.addmm(layers[-1], inputs, layers[-2])[:, 0]

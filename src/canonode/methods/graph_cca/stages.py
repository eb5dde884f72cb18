"""The default method's fitted stages, and their form in a model file."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from canonode.kernels.algebra import Projection
from canonode.kernels.memory import reusing_memory
from canonode.methods.graph_cca.canonical import CanonicalMap
from canonode.methods.graph_cca.channels import N_WAVES, Channels
from canonode.methods.graph_cca.communities import Communities, Round
from canonode.methods.graph_cca.mix import NARROW, Mix
from canonode.methods.graph_cca.sketch import KeyedMap, Keys, Sketch
from canonode.parameters import check_integer, check_number, check_shape
from canonode.scale.space import RowMatrix, Space

_MOST_STEPS = 1000


class Stages(NamedTuple):
    """A model of format 1 has no sketch."""

    canonical: CanonicalMap
    sketch: Sketch | None
    channels: Channels
    output: Projection

    def __call__(self, space: Space, features: RowMatrix, keys: Keys) -> RowMatrix:
        with reusing_memory():
            joined = self.before_output(space.device)(space, features, keys)
        return space.map(self.output, joined)

    def before_output(self, device: torch.device) -> KeyedMap:
        """All stages but the last, with the work done that is the same for all nodes."""
        canonical = self.canonical.prepared(device)
        sketch = self.sketch.prepared(device) if self.sketch else None

        def joined(space: Space, features: RowMatrix, keys: Keys) -> RowMatrix:
            sketched = sketch(space, features, keys) if sketch else None
            return self.channels(space, canonical(space, features), sketched)

        return joined


def state_of(stages: Stages) -> dict[str, Any]:
    trees = {name: stage and asdict(stage) for name, stage in stages._asdict().items()}
    return {
        name: converted(tree, Tensor, lambda tensor: tensor.cpu().numpy()) for name, tree in trees.items()
    }


def restored(state: dict[str, Any], n_features: int) -> Stages:
    canonical, sketch, channels, output = (
        converted(state.get(name), np.ndarray, torch.tensor) for name in Stages._fields
    )
    if "whitenings" not in channels:
        channels |= _from_format_1(channels)
    stages = Stages(
        CanonicalMap(canonical["kinks"], Projection(**canonical["projection"]), canonical["correlations"]),
        sketch and Sketch(**sketch),
        Channels(
            Mix(**channels["mix"]),
            _communities(**channels["communities"]),
            {name: Projection(**saved) for name, saved in channels["whitenings"].items()},
            Projection(**channels["degree"]),
        ),
        Projection(**output),
    )
    _check_numbers(stages.channels, stages.sketch)
    _check_sizes(stages, n_features)
    return stages


def _communities(rounds: list[dict[str, Any]], **others: Any) -> Communities:
    fitted = tuple(
        Round(Projection(**saved["whitening"]), saved["recentring"], saved.get("reach")) for saved in rounds
    )
    return Communities(rounds=fitted, **others)


def _from_format_1(channels: dict[str, Any]) -> dict[str, Any]:
    """It has one round, and a neighbour channel that is as wide as the community's and not whitened."""
    width = len(channels["community_scales"])
    unchanged = {"mean": torch.zeros(width).float(), "weight": torch.eye(min(width, NARROW)).float()}
    return {
        "whitenings": {"neighbours": unchanged},
        "communities": {
            "scales": channels["community_scales"],
            "steps": 4,
            "rounds": [{"whitening": channels["community"], "recentring": 0.0}],
            "settling": 0,
        },
    }


def _check_numbers(channels: Channels, sketch: Sketch | None) -> None:
    mix, communities = channels.mix, channels.communities
    for steps in (mix.steps, communities.settling, communities.steps, len(communities.rounds)):
        check_integer("The saved number of steps", steps, 0, _MOST_STEPS)
    for one in communities.rounds:
        check_number("The saved recentring", one.recentring)
        check_integer("The saved reach", one.reach or 0, 0, _MOST_STEPS)
    for name in ("teleport", "extra_degree", "trust", "weakness"):
        check_number(f"The saved {name}", getattr(mix, name))
    for name, weight in mix.weights.items():
        check_number(f"The saved weight of {name}", weight)
    if sketch:
        check_integer("The saved seed", sketch.seed, 0, 2**32 - 1)
        check_number("The saved sharpness", sketch.sharpness)


def _check_sizes(stages: Stages, n_features: int) -> None:
    """Each stage must take what the one before it gives."""
    canonical, sketch, channels, output = stages
    if sketch:
        check_shape("sketch's mean", sketch.mean, n_features)
    if canonical.kinks is not None:
        check_shape("lift", canonical.kinks, n_features + 1, canonical.kinks.shape[1])
        n_features += canonical.kinks.shape[1]
    wide = canonical.projection.weight.shape[1]
    narrow = min(len(channels.communities.scales), wide, NARROW)
    check_shape("community scaling", channels.communities.scales, narrow)
    widths = {
        "own": wide,
        "neighbours": min(len(channels.whitenings["neighbours"].mean), wide),
        "diffusion": min(channels.mix.diffusion_width or wide, wide),
        "community": NARROW if sketch else narrow,
        "degree": 2,
        "roles": N_WAVES,
    } | ({"sketch": sketch.width} if sketch else {})
    sizes = [
        ("canonical", canonical.projection, n_features, wide),
        ("degree", channels.degree, 2, 2),
        ("output", output, sum(widths[name] for name in channels.mix.weights), output.weight.shape[1]),
    ]
    whitenings = [("community", one.whitening) for one in channels.communities.rounds]
    whitenings += [(name, channels.whitenings[name]) for name in ["neighbours"] + ["sketch"] * bool(sketch)]
    sizes += [(name, whitening, widths[name], widths[name]) for name, whitening in whitenings]
    for name, projection, n_in, n_out in sizes:
        check_shape(f"{name} mean", projection.mean, n_in)
        check_shape(f"{name} weight", projection.weight, n_in, n_out)


def converted(tree: Any, kind: type, convert: Callable[[Any], Any]) -> Any:
    """A tree of dictionaries and lists with each leaf of one kind converted."""
    if isinstance(tree, dict):
        return {name: converted(branch, kind, convert) for name, branch in tree.items()}
    if isinstance(tree, list | tuple):
        return [converted(branch, kind, convert) for branch in tree]
    return convert(tree) if isinstance(tree, kind) else tree

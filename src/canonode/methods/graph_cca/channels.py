"""What the closed form puts side by side: a node's own coordinates, and its near and far surroundings."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import torch
from torch import Tensor

from canonode.kernels.algebra import Projection, row_lengths, unit_rows
from canonode.kernels.memory import new_matrix
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.communities import Communities
from canonode.methods.graph_cca.mix import DIFFUSION_WIDTH, NARROW, Mix, checked_mix
from canonode.methods.graph_cca.sketch import sketch_width
from canonode.scale.space import RowMatrix, Space

N_WAVES = 32
_NEIGHBOUR_WIDTH = 32
_SKETCH_RIDGE = 0.2
# Keeping some of the first step counts paths of odd length too, which alone join users to items.
_SKETCH_TELEPORT = 0.3
# A hub's sketch is a mean of many rows, and says less of where the hub is.
_SKETCH_FADING = 0.15


@dataclass(frozen=True)
class Channels:
    """The fitted channels. Model files store these fields, so a changed formula needs a new field.

    Attributes:
        whitenings: For "neighbours" and "sketch".
        degree: Standardises the two columns of log degrees.
    """

    mix: Mix
    communities: Communities
    whitenings: dict[str, Projection]
    degree: Projection

    @classmethod
    def fit(
        cls, space: Space, coordinates: RowMatrix, sketched: RowMatrix, mix: Mix, generator: torch.Generator
    ) -> tuple[Channels, RowMatrix]:
        degrees, sketched = _log_degrees(space), space.keep(sketched)
        mean, moment = space.covariance(degrees)
        spread = max(float(moment[0, 0].clamp_min(0).sqrt()), 0.1)
        degree = Projection(mean, torch.eye(2, dtype=mean.dtype, device=mean.device) / spread)
        communities, community = Communities.fit(space, coordinates, sketched, mix)
        if all(one.reach for one in communities.rounds):
            # Where so few steps leave so little, more of them add nothing to the diffusion either.
            mix = replace(mix, steps=communities.steps)
        # The neighbours' weak directions are worth raising only if their strong ones say little.
        ridges = {"sketch": _SKETCH_RIDGE, "neighbours": 0.1 + 10 * (1 - mix.weakness) ** 2}
        # Each matrix takes the name of the one before it, whose memory is then free.
        sketched = _smoothed_once(space, sketched)
        near, whitenings = _near(space, _first_columns(space, coordinates, _NEIGHBOUR_WIDTH), sketched), {}
        del sketched
        for name in near:
            whitenings[name] = Projection.whitening(*space.covariance(near[name]), ridges[name])
            near[name] = space.keep(space.map(whitenings[name], near[name]))
        channels = cls(mix, communities, whitenings, degree)
        parts = channels._parts(space, coordinates, near, degrees) | {"community": community}
        channels = replace(channels, mix=checked_mix(space, mix, parts, generator))
        return channels, channels._joined(space, parts)

    def __call__(self, space: Space, coordinates: RowMatrix, sketched: RowMatrix | None) -> RowMatrix:
        sketched = sketched and space.keep(sketched)
        community = self.communities(space, coordinates, sketched, self.mix)
        sketched = sketched and _smoothed_once(space, sketched)
        narrow = _first_columns(space, coordinates, len(self.whitenings["neighbours"].mean))
        near = {
            name: space.map(self.whitenings[name], rows)
            for name, rows in _near(space, narrow, sketched).items()
        }
        del sketched
        parts = self._parts(space, coordinates, near, _log_degrees(space))
        return self._joined(space, parts | {"community": community})

    def _parts(
        self, space: Space, coordinates: RowMatrix, near: dict[str, RowMatrix], degrees: RowMatrix
    ) -> dict[str, RowMatrix]:
        """Each channel but the community, before it is weighed."""
        mix = self.mix
        parts = near | {"own": coordinates, "degree": space.map(self.degree, degrees)}
        if "diffusion" in mix.weights:
            strongest = _first_columns(space, coordinates, mix.diffusion_width)
            parts["diffusion"] = space.smooth(Operator.with_loops(), strongest, mix.steps, mix.teleport)
        if "roles" in mix.weights:
            parts["roles"] = space.map(_waves, parts["degree"], parts.get("diffusion", coordinates))
        return parts

    def _joined(self, space: Space, parts: dict[str, RowMatrix]) -> RowMatrix:
        typical_log_degree = float(self.degree.mean[0])

        def join(degrees: Tensor, *blocks: Tensor) -> Tensor:
            widths = [block.shape[1] for block in blocks]
            joined = new_matrix(len(degrees), sum(widths), degrees)
            places = joined.split_with_sizes(widths, 1)
            for (name, weight), block, columns in zip(self.mix.weights.items(), blocks, places, strict=True):
                factor = weight if name in ("own", "degree") else weight / row_lengths(block)
                if name == "sketch":
                    factor = factor * torch.exp(_SKETCH_FADING * (typical_log_degree - degrees.log1p()))
                torch.mul(block, factor, out=columns)
            return joined

        return space.map(join, space.degrees, *(parts[name] for name in self.mix.weights))


def joined_width(n_coordinates: int) -> int:
    """At most."""
    narrower = min(n_coordinates, DIFFUSION_WIDTH) + min(n_coordinates, _NEIGHBOUR_WIDTH)
    return n_coordinates + narrower + NARROW + sketch_width(n_coordinates) + N_WAVES + 2


def _smoothed_once(space: Space, sketched: RowMatrix) -> RowMatrix:
    return space.keep(space.map(unit_rows, space.smooth(Operator.with_loops(), sketched)))


def _near(space: Space, narrow: RowMatrix, once: RowMatrix | None) -> dict[str, RowMatrix]:
    """The channels that are whitened, before that."""
    near = {"neighbours": space.smooth(Operator.neighbour_sum(), narrow)}
    if once is not None:
        near["sketch"] = space.smooth(Operator.with_loops(), once, teleport=_SKETCH_TELEPORT)
    return {name: space.map(unit_rows, rows) for name, rows in near.items()}


@cache
def _spiral(device: torch.device) -> tuple[Tensor, Tensor]:
    """The waves' phases and frequencies."""
    turns = torch.arange(N_WAVES, dtype=torch.float32, device=device)
    radii = (-torch.log1p(-(turns + 0.5) / N_WAVES)).sqrt()
    return turns, radii * torch.stack([torch.cos(2.4 * turns), torch.sin(2.4 * turns)])


def _waves(degrees: Tensor, reached: Tensor) -> Tensor:
    """Cosines of the two columns in directions that spiral outwards, so that each role is a direction."""
    turns, frequencies = _spiral(degrees.device)
    # Nodes that the model knows nothing of must not seem to be told apart.
    return torch.addmm(turns, degrees, frequencies).cos_().mul_(reached[:, :1] != 0)


def _log_degrees(space: Space) -> RowMatrix:
    """Two columns: the log of each node's degree, and the mean of that over its neighbours."""
    own = space.map(torch.log1p, space.degrees)
    return space.map(lambda *both: torch.cat(both, 1), own, space.smooth(Operator.neighbour_mean(), own))


def _first_columns(space: Space, matrix: RowMatrix, count: int | None) -> RowMatrix:
    return space.map(lambda block: block[:, :count], matrix)

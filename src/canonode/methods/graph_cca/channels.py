"""What the closed form puts side by side: a node's own coordinates, and its near and far surroundings."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from canonode.kernels.algebra import Projection, row_lengths, unit_rows, unit_rows_
from canonode.kernels.memory import new_matrix
from canonode.kernels.smoothing import Operator
from canonode.methods.graph_cca.mix import DIFFUSION_WIDTH, NARROW, Mix, checked_mix
from canonode.methods.graph_cca.sketch import SKETCH_WIDTH
from canonode.scale.space import RowMatrix, Space

N_WAVES = 32
_NEIGHBOUR_WIDTH = 32
_COMMUNITY_STEPS = 4
_RIDGE = 0.1
_SKETCH_RIDGE = 0.2
# Keeping some of the first step counts paths of odd length too, which alone join users to items.
_SKETCH_TELEPORT = 0.3
# A hub's sketch is a mean of many rows, and says less of where the hub is.
_SKETCH_FADING = 0.15


@dataclass(frozen=True)
class Channels:
    """The fitted channels. Model files store these fields, so a changed formula needs a new field.

    Attributes:
        whitenings: For "neighbours", "sketch" and each round of "community".
        degree: Standardises the two columns of log degrees.
    """

    mix: Mix
    community_scales: Tensor
    whitenings: dict[str, Projection]
    community_rounds: int
    degree: Projection

    @classmethod
    def fit(
        cls, space: Space, coordinates: RowMatrix, sketched: RowMatrix, mix: Mix, generator: torch.Generator
    ) -> tuple[Channels, RowMatrix]:
        variances = _variances(space.covariance(_first_columns(space, coordinates, NARROW))[1], space).float()
        scales = (variances + 1e-2 * variances.mean() + 1e-12).rsqrt()
        degrees = _log_degrees(space)
        mean, moment = space.covariance(degrees)
        spread = max(float(_variances(moment, space)[0].clamp_min(0).sqrt()), 0.1)
        degree = Projection(mean, torch.eye(2, dtype=mean.dtype, device=mean.device) / spread)
        channels = cls(mix, scales, {}, 2 if mix.settling else 1, degree)

        ridges = {
            "sketch": _SKETCH_RIDGE,
            # The neighbours' weak directions are worth raising only if their strong ones say little.
            "neighbours": _RIDGE + 10 * (1 - mix.weakness) ** 2,
            # Two hard whitenings fit this very graph, and new nodes suffer. Trusted features need less.
            "community": _RIDGE + 1.5 * mix.trust * bool(mix.settling),
        }

        def whitening(name: str, rows: RowMatrix) -> Projection:
            channels.whitenings[name] = Projection.whitening(*space.covariance(rows), ridges[name.split()[0]])
            return channels.whitenings[name]

        parts = channels._parts(space, coordinates, sketched, degrees, whitening)
        channels = replace(channels, mix=checked_mix(space, mix, parts, generator))
        return channels, channels._joined(space, parts)

    def __call__(self, space: Space, coordinates: RowMatrix, sketched: RowMatrix | None) -> RowMatrix:
        parts = self._parts(
            space, coordinates, sketched, _log_degrees(space), lambda name, _: self.whitenings[name]
        )
        return self._joined(space, parts)

    def _parts(
        self,
        space: Space,
        coordinates: RowMatrix,
        sketched: RowMatrix | None,
        degrees: RowMatrix,
        whitening: Callable[[str, RowMatrix], Projection],
    ) -> dict[str, RowMatrix]:
        """Each channel before it is weighed. `whitening` fits one for the named rows, or looks it up."""

        def whitened(name: str, smoothed: RowMatrix) -> RowMatrix:
            rows = space.map(unit_rows, smoothed)
            return space.map(whitening(name, rows), rows)

        mix, loops = self.mix, Operator.with_loops()
        known = self.whitenings.get("neighbours")
        narrow = _first_columns(space, coordinates, len(known.mean) if known else _NEIGHBOUR_WIDTH)
        parts = {
            "own": coordinates,
            "neighbours": whitened("neighbours", space.smooth(Operator.neighbour_sum(), narrow)),
            "degree": space.map(self.degree, degrees),
        }
        if "diffusion" in mix.weights:
            strongest = _first_columns(space, coordinates, mix.diffusion_width)
            parts["diffusion"] = space.smooth(loops, strongest, mix.steps, mix.teleport)
        if "roles" in mix.weights:
            parts["roles"] = space.map(_waves, parts["degree"], parts.get("diffusion", coordinates))
        community = space.map(self._evened, coordinates)
        if sketched is not None:
            sketched = space.keep(sketched)
            once = space.map(unit_rows, space.smooth(loops, sketched))
            parts["sketch"] = whitened("sketch", space.smooth(loops, once, teleport=_SKETCH_TELEPORT))
            community = space.map(self._with_marks, community, _first_columns(space, sketched, NARROW))
        for number in range(self.community_rounds):
            start = space.map(unit_rows, community) if number else community
            smoothed = space.smooth(Operator.with_loops(mix.extra_degree), start, _COMMUNITY_STEPS)
            community = whitened(f"community {number}", smoothed)
        if mix.settling:
            community = space.smooth(loops, space.map(unit_rows, community), mix.settling)
        return parts | {"community": community}

    def _evened(self, coordinates: Tensor) -> Tensor:
        scales = self.community_scales.to(coordinates.device)
        return unit_rows_(coordinates[:, : len(scales)] * scales)

    def _with_marks(self, evened: Tensor, sketched: Tensor) -> Tensor:
        """Weak features have too few directions to find the communities by, so random ones join them."""
        start = unit_rows(sketched).mul_(self.mix.weakness)
        start[:, : evened.shape[1]].add_(evened, alpha=self.mix.trust)
        return start

    def _joined(self, space: Space, parts: dict[str, RowMatrix]) -> RowMatrix:
        typical_log_degree = float(self.degree.mean[0])

        def join(degrees: Tensor, *blocks: Tensor) -> Tensor:
            widths = [block.shape[1] for block in blocks]
            joined = new_matrix(len(degrees), sum(widths), degrees)
            places = joined.split(widths, 1)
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
    return n_coordinates + narrower + NARROW + SKETCH_WIDTH + N_WAVES + 2


def _waves(degrees: Tensor, reached: Tensor) -> Tensor:
    """Cosines of the two columns in directions that spiral outwards, so that each role is a direction."""
    turns = torch.arange(N_WAVES, dtype=torch.float32, device=degrees.device)
    radii = (-torch.log1p(-(turns + 0.5) / N_WAVES)).sqrt()
    frequencies = radii * torch.stack([torch.cos(2.4 * turns), torch.sin(2.4 * turns)])
    # Nodes that the model knows nothing of must not seem to be told apart.
    return torch.addmm(turns, degrees, frequencies).cos_().mul_(reached[:, :1] != 0)


def _log_degrees(space: Space) -> RowMatrix:
    """Two columns: the log of each node's degree, and the mean of that over its neighbours."""
    own = space.map(torch.log1p, space.degrees)
    return space.map(lambda *both: torch.cat(both, 1), own, space.smooth(Operator.neighbour_mean(), own))


def _first_columns(space: Space, matrix: RowMatrix, count: int | None) -> RowMatrix:
    return space.map(lambda block: block[:, :count], matrix)


def _variances(moment: Tensor, space: Space) -> Tensor:
    return moment.diagonal() * space.n_nodes / (space.n_nodes - 1)

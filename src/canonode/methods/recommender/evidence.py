"""What a graph says about pairs of nodes: which are worth scoring, and the signals that score them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor

from canonode.links.choices import Choices
from canonode.links.shortlists import blocks_of, marks, owners_of, values_at
from canonode.links.walks import Walks
from canonode.methods.link_cca.spectrum import Spectrum
from canonode.methods.recommender.content import Content
from canonode.methods.recommender.products import best_products, nearest_in_cells, pair_products
from canonode.scale.space import WholeSpace
from canonode.scale.workers import in_parallel

Signals: TypeAlias = dict[str, NDArray[np.float32]]

_MOST_RANK = 512
_NODES_FOR_A_DIRECTION = 4
# The ranks, and the powers of the eigenvalues, at which the directions are compared. The ranker picks.
_BANDS = ((8, 1), (32, 1), (128, 1), (_MOST_RANK, 1), (_MOST_RANK, 2), (_MOST_RANK, 4))
_N_ALIKE = 50
_VOTER_POWER = 0.25
_SHORTLIST = 40
# Walks find the rare nodes, but miss those that suit a node's broad taste. Those are well linked.
_POPULAR_POOL = 2048


@dataclass(frozen=True)
class Evidence:
    """All of it comes from the edges of `choices`, so an edge that they lack can leak into no signal.

    Attributes:
        directions: With `values`, the spectrum of link-cca.
        alike: Each node's voters: those whose neighbours are most like its own.
    """

    choices: Choices
    walks: Walks
    directions: Tensor
    values: Tensor
    alike: sparse.csr_array
    content: Content | None

    @classmethod
    def gather(
        cls,
        choices: Choices,
        content: Content | None,
        generator: torch.Generator,
        start: Spectrum | None = None,
    ) -> Evidence:
        """`start` is the spectrum of a part of the same edges, and saves time."""
        space, walks = WholeSpace(choices.adjacency, torch.device("cpu")), Walks(choices.adjacency)
        rank = min(_MOST_RANK, space.n_nodes // _NODES_FOR_A_DIRECTION + 1)
        spectrum = Spectrum.find(space, rank, generator) if start is None else start.refined(space)
        rows = np.arange(space.n_nodes)
        blocks = [rows[block] for block in blocks_of(walks.costs + _N_ALIKE)]
        alike = in_parallel(lambda block: walks.most_alike(block, _N_ALIKE), blocks, torch.get_num_threads())
        voters = sparse.vstack(list(alike), format="csr")
        return cls(choices, walks, space.whole(spectrum.directions), spectrum.values, voters, content)

    def __post_init__(self) -> None:
        # Made now, since threads will ask for them.
        _ = self._voted_for, self._traits, self._smoothed, self._pools

    def blocks(self, rows: NDArray[np.int64], extra: Any) -> list[slice]:
        """Runs of these rows whose walks, and `extra` pairs each, take a bounded amount of memory."""
        return list(blocks_of(self._costs[rows] + 8 * (4 * _SHORTLIST + np.asarray(extra))))

    def is_blank(self, rows: NDArray[Any]) -> NDArray[np.bool_]:
        """Whether nothing is known of each node: it has neither edges nor columns."""
        is_alone = np.asarray(self.choices.degrees[rows] == 0)
        return is_alone if self.content is None else is_alone & ~self.content.is_given[rows]

    def walked(self, rows: NDArray[np.int64]) -> dict[str, sparse.csr_array]:
        """`votes` for a node come from the row's voters, and `support` for the row from that node's."""
        walks, edges = self.walks, self.walks.adjacency[rows]
        found = {
            "votes": walks.onward(self.alike[rows], _VOTER_POWER),
            "support": walks.onward(edges, _VOTER_POWER, self._voted_for),
        }
        if self.choices.is_first is None:
            found |= {"allocation": walks.onward(edges, 1), "shared": walks.onward(edges, 0)}
        if self.choices.is_directed:
            forth, back = self.choices.links, self._reversed
            found |= {
                "returned": back[rows],
                "onward": walks.onward(forth[rows], 1, forth),
                "backward": walks.onward(back[rows], 1, back),
            }
        return found

    def nearest_by_content(self, rows: NDArray[np.int64]) -> NDArray[np.int64]:
        """Asked for all rows at once, since rows from one region share their search."""
        if self._smoothed is None:
            return np.empty((len(rows), 0), np.int64)
        return nearest_in_cells(self._smoothed, rows, self.choices, _SHORTLIST)

    def candidates(
        self,
        rows: NDArray[np.int64],
        walked: dict[str, sparse.csr_array],
        by_content: NDArray[np.int64],
        k: int,
    ) -> sparse.csr_array:
        """A few times `_SHORTLIST` for each row whatever its degree, and at least k if there are so many."""
        choices, n_nodes = self.choices, len(self.directions)
        lists = [choices.best(rows, walked[name], max(_SHORTLIST, k)) for name in walked.keys() - {"shared"}]
        by_taste = np.full((len(rows), _SHORTLIST), -1)
        for (is_member, _), (pool, vectors) in zip(choices.groups, self._pools, strict=True):
            own = rows[is_member[rows]]
            by_taste[is_member[rows]] = best_products(
                self.directions[own], own, vectors, pool, choices, _SHORTLIST
            )
        found = sum(lists, marks(np.hstack([by_taste, by_content]), n_nodes))
        return choices.allowed(rows, found + choices.popular(rows, max(k, _SHORTLIST // 4)))

    def signals(
        self, rows: NDArray[np.int64], walked: dict[str, sparse.csr_array], pairs: sparse.csr_array
    ) -> Signals:
        """For each entry of `pairs`. Which end is asked about matters only if links are directed."""
        one, other = rows[owners_of(pairs)], pairs.indices.astype(np.int64)
        signals = {name: values_at(matrix, pairs) for name, matrix in walked.items()}
        ends = {"votes": (signals.pop("votes"), signals.pop("support"))}
        ends |= {name: (values[one], values[other]) for name, values in self._traits.items()}
        if self.choices.is_first is None:
            signals["overlap"] = signals["shared"] / np.sqrt(
                self.walks.strengths[one] * self.walks.strengths[other]
            )
            degrees = self.choices.degrees
            is_turned = (degrees[one] > degrees[other]) | ((degrees[one] == degrees[other]) & (one > other))
            is_turned &= not self.choices.is_directed
        else:
            is_turned = self.choices.is_first[other]
        for name, (own, its) in ends.items():
            signals[f"first {name}"], signals[f"second {name}"] = np.where(is_turned, [its, own], [own, its])
        products = pair_products(self.directions, one, other, self._bands)
        cosines = products / (self._lengths[one] * self._lengths[other])
        for band in range(len(_BANDS)):
            signals[f"spectral product {band}"], signals[f"spectral cosine {band}"] = (
                products[:, band],
                cosines[:, band],
            )
        if self.content is not None and self._smoothed is not None:
            signals |= self.content.signals(one, other)
            signals["content around"] = pair_products(self._smoothed, one, other)[:, 0]
        return signals

    @cached_property
    def _voted_for(self) -> sparse.csr_array:
        return self.alike.T.tocsr()

    @cached_property
    def _reversed(self) -> sparse.csr_array:
        return self.choices.links.T.tocsr()

    @cached_property
    def _costs(self) -> NDArray[Any]:
        degrees, voted = self.choices.degrees, np.diff(self._voted_for.indptr)
        walks = (
            self.alike.astype(bool) @ degrees
            + self.walks.adjacency.astype(bool) @ voted
            + 2 * self.walks.costs
        )
        return np.asarray(np.minimum(walks, 4 * len(degrees)) // 2)

    @cached_property
    def _bands(self) -> Tensor:
        places = torch.arange(len(self.values))
        return torch.stack([self.values**power * (places < rank) for rank, power in _BANDS], 1)

    @cached_property
    def _lengths(self) -> NDArray[np.float32]:
        """The floor keeps rounding noise, in a node that the directions miss, from passing for a cosine."""
        rows = np.arange(len(self.directions))
        squares = pair_products(self.directions, rows, rows, self._bands)
        return np.asarray(np.sqrt(squares + 1e-6 * squares.mean(0) + 1e-18))

    @cached_property
    def _traits(self) -> Signals:
        walks = self.walks
        traits = {
            "degree": walks.degrees,
            "weight": np.log(np.where(walks.degrees, walks.strengths / np.maximum(walks.degrees, 1), 1)),
            "neighbours' degree": walks.adjacency @ np.log1p(walks.degrees) / walks.strengths,
            "voters": self.alike.sum(1),
            "voted for": self._voted_for.sum(1),
            "spectral length 1": self._lengths[:, 1],
            "spectral length 3": self._lengths[:, 3],
        }
        if self.choices.is_directed:
            traits["links out"] = np.diff(self.choices.links.indptr)
            traits["links in"] = np.diff(self._reversed.indptr)
        return {name: values.astype(np.float32) for name, values in traits.items()}

    @cached_property
    def _smoothed(self) -> Tensor | None:
        return None if self.content is None else self.content.smoothed(self.walks.adjacency)

    @cached_property
    def _pools(self) -> list[tuple[NDArray[np.int64], Tensor]]:
        pools = [others[:_POPULAR_POOL] for _, others in self.choices.groups]
        scales = torch.from_numpy(self.walks.strengths[:, None] ** 0.25)
        return [(pool, self.directions[pool] * self.values * scales[pool]) for pool in pools]

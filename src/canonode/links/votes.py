"""Ranks links across the sides of a graph: a node's nearest on its own side vote with their edges."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from canonode.answers.nearest import NearestRows
from canonode.links.shortlists import best_first, blocks_of, largest

VOTERS = 100
# This bounds the work for one node, however large the hubs among its voters.
_VOTES_EACH = 1000
# Voters that are all equally near, or a lone one, still count.
_LEAST_SAY = 1e-6
_TIE_BREAK = 1e-9


def by_vote(
    edges: sparse.csr_array,
    taken: sparse.csr_array,
    asked: NDArray[np.int64],
    voters: NearestRows,
    candidates: NDArray[np.int64],
    k: int,
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """For each asked row, the k `candidates` not `taken` with most votes and then -1, and their scores.

    A score is the mean strength of the voters' edges to the candidate. Ties go to the candidate with more
    edges and then to the earlier one, also among those without a vote, which fill a short list.
    """
    by_popularity = candidates[np.argsort(-np.diff(edges.indptr)[candidates], kind="stable")]
    links = edges[:, by_popularity]
    ballots, degrees = _ballots(links), np.diff(links.indptr)
    n_votes = np.diff(ballots.indptr)
    work = sum((n_votes[column] * (column >= 0) for column in voters.rows.T), degrees[asked] + np.int64(k))
    rows, scores = np.full((len(asked), k), -1), np.zeros((len(asked), k), np.float32)
    for block in blocks_of(work):
        linked = taken[asked[block]][:, by_popularity].astype(bool)
        votes = _says(voters.rows[block], voters.cosines[block], edges.shape[0]) @ ballots
        pool = largest(votes - votes * linked, k)
        pool = pool + _fillers(linked + pool.astype(bool), np.diff(pool.indptr) < k, k)
        if pool.nnz:
            best = best_first(pool, pool.data, k)
            rows[block] = np.where(best < 0, -1, by_popularity[pool.indices[best]])
            scores[block] = pool.data[best].clip(min=0)
    return rows, scores


def _ballots(links: sparse.csr_array) -> sparse.csr_array:
    """The strengths of each node's strongest edges. Among equal ones, an earlier column is a little ahead."""
    weights = links.data.astype(np.float64)
    # The median edge counts 1 in any unit, and one huge count or price does not decide the vote. This is
    # `kernels.smoothing.damped`, whose import would bring in torch.
    strengths = np.log1p(weights / np.median(weights)) / np.log(2) if links.nnz else weights
    strengths *= 1 - _TIE_BREAK * links.indices / links.shape[1]
    return largest(sparse.csr_array((strengths, links.indices, links.indptr), links.shape), _VOTES_EACH)


def _says(voters: NDArray[np.int64], cosines: NDArray[np.float32], n_nodes: int) -> sparse.csr_array:
    """Each voter's share of a vote, by its lead over the last, as tools differ in their range of cosines."""
    is_voter = voters >= 0
    owners, last = np.nonzero(is_voter)[0], cosines.min(axis=1, where=is_voter, initial=1)
    leads = cosines[is_voter].astype(np.float64) - last[owners] + _LEAST_SAY
    shares = leads / np.bincount(owners, leads)[owners]
    return sparse.csr_array((shares, (owners, voters[is_voter])), (len(voters), n_nodes))


def _fillers(taken: sparse.csr_array, is_short: NDArray[np.bool_], k: int) -> sparse.csr_array:
    """In each short row, -1 at the first k or more columns that are not taken."""
    counts = np.minimum(np.diff(taken.indptr) + k, taken.shape[1]) * is_short
    starts = np.concatenate([[0], np.cumsum(counts)])
    columns = np.arange(starts[-1]) - np.repeat(starts[:-1], counts)
    first = sparse.csr_array((np.ones(len(columns)), columns, starts), taken.shape)
    return first * taken - first

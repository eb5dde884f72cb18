"""The validated graph that every reader produces and every method takes."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from canonode.errors import InputError

# A float32 matrix with a row for each node: a C-contiguous array, or CSR with sorted indices.
Matrix: TypeAlias = "NDArray[np.float32] | sparse.csr_array"

_FLOAT32_MAX = float(np.finfo(np.float32).max)


class Split(NamedTuple):
    """Row numbers of the training, validation and test nodes."""

    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    test: NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Graph:
    """An undirected graph with optional node data. Build one with `read_graph` or `Graph.from_arrays`.

    Attributes:
        ids: One id for each node: an integer array, or an object array of `str`.
        adjacency: Symmetric float32 CSR with positive weights, sorted indices and no self-loops.
        features: Node features that came as a matrix, unscaled.
        columns: Node columns that came from tables, as they were read, with nulls for gaps.
        labels: A class number for each node, -1 where it has none. No method sees them.
        classes: The label value behind each class number.
        split: The public split of a named data set.
        sides: For a bipartite graph, the name of each node's side. Ids are unique within a side.
        sources: A line for each input, saying how it was understood.
        notes: What reading dropped, merged or assumed.
    """

    ids: NDArray[Any]
    adjacency: sparse.csr_array
    features: Matrix | None = None
    columns: pa.Table | None = None
    labels: NDArray[np.int64] | None = None
    classes: NDArray[Any] | None = None
    split: Split | None = None
    sides: NDArray[Any] | None = None
    sources: tuple[str, ...] = field(default=())
    notes: tuple[str, ...] = field(default=())

    def __post_init__(self) -> None:
        if self.n_nodes < 2:
            raise InputError(
                f"The graph has {self.n_nodes} node{'' if self.n_nodes == 1 else 's'}, and vectors describe "
                "nodes relative to each other. Give at least 2 nodes."
            )
        for name in ("adjacency", "features", "columns", "labels", "sides"):
            part = getattr(self, name)
            if part is not None and part.shape[0] != self.n_nodes:
                raise InputError(
                    f"There are {self.n_nodes:,} node ids, but {name} has {part.shape[0]:,} rows. "
                    "Give one row for each node."
                )

    @classmethod
    def from_arrays(cls, adjacency: Any, features: Any = None, ids: ArrayLike | None = None) -> Graph:
        """Build a graph from a square SciPy or NumPy matrix, keeping its node order.

        The entries are edge weights. Self-loops are dropped, and a pair of nodes gets the larger
        weight of its two directions. `ids` defaults to the row numbers.
        """
        entries = matrix_entries(adjacency, "adjacency")
        n_nodes = entries.shape[0]
        if entries.shape[1] != n_nodes:
            raise InputError(
                f"adjacency has shape {entries.shape}, but must be square, with a row and a column for each "
                "node. For a list of edges, use read_graph."
            )
        node_ids = np.arange(n_nodes) if ids is None else checked_ids(ids)
        if len(node_ids) != n_nodes:
            raise InputError(
                f"There are {len(node_ids):,} ids, but adjacency has {n_nodes:,} rows. Give one id for each "
                "row."
            )
        weights = None if np.all(entries.data == 1) else entries.data
        return cls(
            ids=node_ids,
            adjacency=undirected_adjacency(entries.row, entries.col, weights, n_nodes),
            features=None if features is None else checked_features(features),
        )

    @property
    def n_nodes(self) -> int:
        return len(self.ids)

    @property
    def n_edges(self) -> int:
        """The number of connected pairs."""
        return int(self.adjacency.nnz) // 2

    def __repr__(self) -> str:
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges)"


def node_keys(graph: Graph) -> pa.Array:
    """Text that identifies each node across graphs, whether a file held its id as a number or as text."""
    sides = None if graph.sides is None else pa.array(graph.sides, pa.large_string())
    return text_keys(pa.array(graph.ids), sides)


def text_keys(ids: pa.Array, sides: pa.Array | None = None) -> pa.Array:
    """`node_keys`, from the columns."""
    keys = ids.cast(pa.large_string())
    if not pa.types.is_integer(ids.type) and pc.all(pc.match_substring_regex(keys, r"^-?\d+\.0$")).as_py():
        # Whole numbers that passed through a spreadsheet.
        keys = pc.utf8_slice_codeunits(keys, 0, -2)
    if sides is None:
        return keys
    separator = pa.scalar("\x1f", pa.large_string())
    return pc.binary_join_element_wise(sides.cast(pa.large_string()), keys, separator)


class MergedEdges(NamedTuple):
    """An adjacency matrix, with counts of what merging dropped or joined."""

    adjacency: sparse.csr_array
    loops: int
    zeros: int
    repeats: int
    mutual: int


def undirected_adjacency(
    sources: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any] | None, n_nodes: int
) -> sparse.csr_array:
    """Merge an edge list of row numbers into the form of `Graph.adjacency`, as `merge_edges` does."""
    return merge_edges(sources, targets, weights, n_nodes).adjacency


def merge_edges(
    sources: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any] | None, n_nodes: int
) -> MergedEdges:
    """Merge an edge list of row numbers into the form of `Graph.adjacency`.

    Without weights every connected pair gets 1. With them, repeats in one direction add up, and the
    pair gets the larger of its two directions, so listing each edge both ways changes nothing.
    """
    keep = sources != targets
    if weights is None:
        values: NDArray[Any] = keep
    else:
        _check_weights(sources, targets, weights)
        values = np.where(keep, weights, 0).astype(np.float64)
    n_kept, n_positive = int(np.count_nonzero(keep)), int(np.count_nonzero(values))
    directed = sparse.coo_array((values, (sources, targets)), shape=(n_nodes, n_nodes)).tocsr()
    directed.eliminate_zeros()
    merged = directed.maximum(directed.T.tocsr())
    data = merged.data.astype(np.float32) if weights is None else stored_weights(merged.data)
    adjacency = sparse.csr_array((data, merged.indices, merged.indptr), shape=merged.shape)
    adjacency.sort_indices()
    return MergedEdges(
        adjacency,
        loops=len(keep) - n_kept,
        zeros=n_kept - n_positive,
        repeats=n_positive - directed.nnz,
        mutual=directed.nnz - merged.nnz // 2,
    )


def stored_weights(totals: NDArray[np.float64]) -> NDArray[np.float32]:
    if (largest := totals.max(initial=0)) > _FLOAT32_MAX:
        raise InputError(
            f"An edge's weight comes to {largest:.3g}, past the limit of {_FLOAT32_MAX:.3g}. "
            "Divide all weights by a common factor."
        )
    # A tiny weight, such as a p-value, must not round to no edge.
    return np.maximum(totals.astype(np.float32), np.finfo(np.float32).tiny)


def checked_features(features: Any, name: str = "features") -> Matrix | None:
    """Convert a matrix to the form of `Graph.features`. One without columns counts as none."""
    given = features if sparse.issparse(features) else _numeric_array(features, name)
    if given.ndim == 1:
        given = given.reshape(-1, 1)
    if given.ndim != 2 or given.dtype.kind == "c":
        raise InputError(
            f"{name} has shape {given.shape} and type {given.dtype}. Give real numbers, a row for each node."
        )
    if given.shape[1] == 0:
        return None
    with np.errstate(over="ignore"):
        if sparse.issparse(given):
            matrix = sparse.csr_array(given, dtype=np.float32, copy=True)
            matrix.sum_duplicates()
            matrix.eliminate_zeros()
        else:
            matrix = np.array(given, dtype=np.float32, order="C")
    if not np.isfinite(matrix.data if sparse.issparse(matrix) else matrix).all():
        entries = sparse.coo_array(matrix)
        first = np.flatnonzero(~np.isfinite(entries.data))[0]
        row, column = int(entries.row[first]), int(entries.col[first])
        value = sparse.csr_array(given)[row, column] if sparse.issparse(given) else given[row, column]
        raise InputError(
            f"{name} holds {value} at row {row}, column {column}. Replace it with a finite number "
            f"below {_FLOAT32_MAX:.1e}, such as the column's median."
        )
    return matrix


def checked_vectors(given: Any, name: str) -> Matrix | None:
    """`checked_features` for a matrix that is only read, so one that is already in form is not copied."""
    is_in_form = isinstance(given, np.ndarray) and given.dtype == np.float32 and given.ndim == 2
    is_ready = is_in_form and given.size and np.isfinite([given.min(), given.max()]).all()
    return given if is_ready else checked_features(given, name)


def checked_ids(ids: ArrayLike) -> NDArray[Any]:
    """Convert ids to the form of `Graph.ids`, refusing gaps and repeats."""
    values = np.asarray(ids) if hasattr(ids, "dtype") else np.array(ids, dtype=object)
    if values.ndim != 1:
        raise InputError(f"ids has shape {values.shape}. Give a flat list with one id for each node.")
    values = values.copy() if values.dtype.kind in "iu" else _integers_or_text(values.tolist())
    column = pa.array(values)
    if len(values) and pc.count_distinct(column).as_py() < len(values):
        counts = pc.value_counts(column)
        repeated = counts.filter(pc.greater(counts.field("counts"), 1))[0]["values"].as_py()
        raise InputError(f"The id {repeated!r} is given to more than one node. Make the ids unique.")
    return values


def _integers_or_text(items: list[Any]) -> NDArray[Any]:
    for position, item in enumerate(items):
        if item is None or (isinstance(item, float) and np.isnan(item)):
            raise InputError(f"The id at position {position} is {item}. Give every node an id.")
    items = [int(item) if isinstance(item, float) and item.is_integer() else item for item in items]
    if items and all(isinstance(item, int | np.integer) for item in items):
        for dtype in (np.int64, np.uint64):
            if np.iinfo(dtype).min <= min(items) and max(items) <= np.iinfo(dtype).max:
                return np.array(items, dtype=dtype)
    text = [
        item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item) for item in items
    ]
    return np.array(text, dtype=object)


def _numeric_array(values: Any, name: str) -> NDArray[Any]:
    try:
        array = np.asarray(values)
        return array if array.dtype.kind in "biufc" else array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a matrix of numbers ({error}). For a table with other columns, use read_graph."
        ) from error


def matrix_entries(given: Any, name: str) -> sparse.coo_array:
    """The stored entries of a SciPy or NumPy matrix of real numbers."""
    matrix = given if sparse.issparse(given) else _numeric_array(given, name)
    if matrix.ndim != 2 or matrix.dtype.kind == "c":
        raise InputError(
            f"{name} has shape {matrix.shape} and type {matrix.dtype}. Give a matrix of real numbers."
        )
    # SciPy has no half-precision sparse matrices.
    return sparse.coo_array(matrix.astype(np.float32) if matrix.dtype == np.float16 else matrix)


def _check_weights(sources: NDArray[Any], targets: NDArray[Any], weights: NDArray[Any]) -> None:
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if len(bad):
        first = bad[0]
        raise InputError(
            f"The edge between rows {sources[first]} and {targets[first]} has the weight {weights[first]}. "
            "Weights must be finite and at least 0: remove the edge or correct its weight."
        )

"""The validated graph that every reader produces and every method takes."""

from __future__ import annotations

from dataclasses import InitVar, dataclass, fields, replace
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from canonode.display import notebook_html
from canonode.errors import InputError
from canonode.graph.arrays import Matrix as Matrix
from canonode.graph.arrays import checked_features
from canonode.graph.edges import Edges
from canonode.graph.keys import check_distinct, checked_ids
from canonode.graph.keys import text_keys as text_keys
from canonode.graph.listed import ListedEdges
from canonode.graph.node_columns import NodeColumns
from canonode.wording import counted, listed, reading_lines

Keys = TypeVar("Keys", bound="NDArray[Any] | pa.Array")
Columns = TypeVar("Columns")
AnyNodes = TypeVar("AnyNodes", bound="Nodes[Any, Any]")


class Split(NamedTuple):
    """The nodes that a probe trains, chooses and tests on, as in `Graph.split` and from `split_nodes`.

    Attributes:
        train: The row numbers of the training nodes.
        validation: Those of the validation nodes.
        test: Those of the test nodes.

    Examples:
        >>> split = cn.evaluation.split_nodes(graph)
        >>> vectors[split.train].shape
        (48, 32)
    """

    train: NDArray[np.int64]
    validation: NDArray[np.int64]
    test: NDArray[np.int64]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Nodes(Generic[Keys, Columns]):
    """All of a graph but its adjacency. `Graph` describes the fields, and holds them in memory."""

    ids: Keys
    features: Matrix | None = None
    columns: Columns | None = None
    labels: NDArray[np.int64] | None = None
    classes: NDArray[Any] | None = None
    split: Split | None = None
    sides: Keys | None = None
    sources: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    _listed: ListedEdges | None = None
    _reading: dict[str, Any] | None = None

    @property
    def n_nodes(self) -> int:
        return len(self.ids)


# What readers and stores hold, since it need not fit in memory: Arrow ids, and columns where they lie.
ArrowNodes: TypeAlias = Nodes[pa.Array, NodeColumns]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Graph(Nodes[NDArray[Any], pa.Table]):
    """A graph with optional node data. Build one with `read_graph` or `Graph.from_arrays`.

    Attributes:
        ids: One id for each node: an integer array, or an object array of `str`.
        adjacency: Symmetric float32 CSR with positive weights, sorted indices and no self-loops. Of edges
            that were read with a direction, a sign, a time, a relation or columns, it is the undirected view.
        features: Node features that came as a matrix, unscaled.
        columns: An Arrow table of the node columns, as they were read, with nulls for gaps.
        labels: A class number for each node, -1 where it has none. No method sees them.
        classes: The label value behind each class number.
        split: The public split of a named data set.
        sides: For a bipartite graph, the name of each node's side. Ids are unique within a side.
        sources: A line for each input, saying how it was understood.
        notes: What reading dropped, merged or assumed.
        n_nodes: The number of nodes.
        n_edges: The number of connected pairs.

    Examples:
        >>> graph.n_nodes, graph.ids[:2].tolist(), graph.columns.column_names
        (480, ['P1001', 'P1002'], ['title', 'price', 'rating', 'tags', 'released'])
    """

    adjacency: sparse.csr_array
    # The ids, sides and adjacency that are known to be valid. `replace` hands them on, and is then instant.
    _valid: InitVar[tuple[Any, Any, Any]] = (None, None, None)

    def __post_init__(self, _valid: tuple[Any, Any, Any]) -> None:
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
        ids, sides, adjacency = _valid
        if self.ids is not ids or self.sides is not sides:
            check_distinct(np.asarray(self.ids), self.sides)
        if self.adjacency is not adjacency and (pair := Edges.of(self.adjacency).asymmetry(self.n_nodes)):
            raise InputError(
                f"adjacency must be symmetric: its entry {pair}. Use Graph.from_arrays, which gives a pair "
                "of nodes the larger weight of its two directions."
            )
        if self.adjacency is not adjacency and self._listed is not None:
            object.__setattr__(self, "_listed", self._listed.within(self.adjacency))
        object.__setattr__(self, "_valid", (self.ids, self.sides, self.adjacency))

    @classmethod
    def from_arrays(cls, adjacency: Any, features: Any = None, ids: ArrayLike | None = None) -> Graph:
        """Build a graph from matrices, keeping their node order.

        Args:
            adjacency: A square SciPy or NumPy matrix of edge weights. Self-loops are dropped, and a pair of
                nodes gets the larger weight of its two directions.
            features: A dense or sparse matrix with a row for each node.
            ids: An id for each node. None takes the row numbers.

        Examples:
            >>> cn.Graph.from_arrays(np.array([[0, 1, 0], [1, 0, 2], [0, 2, 0]]), ids=["a", "b", "c"])
            Graph(3 nodes, 2 edges)
        """
        edges, n_nodes = Edges.of(adjacency), np.shape(adjacency)[0]
        node_ids = np.arange(n_nodes) if ids is None else checked_ids(ids)
        if len(node_ids) != n_nodes:
            raise InputError(
                f"There are {len(node_ids):,} ids, but adjacency has {n_nodes:,} rows. Give one id for each "
                "row."
            )
        features = None if features is None else checked_features(features)
        merged = edges.adjacency(n_nodes)[0]
        return cls(ids=node_ids, adjacency=merged, features=features, _valid=(node_ids, None, merged))

    @property
    def n_edges(self) -> int:
        """The number of connected pairs."""
        return int(self.adjacency.nnz) // 2

    def __repr__(self) -> str:
        return f"Graph({self.n_nodes:,} nodes, {self.n_edges:,} edges)"

    def _repr_html_(self) -> str:
        kind = "text" if self.ids.dtype == object else "integers"
        rows = [("ids", f"{kind}, such as {listed(self.ids[:3].tolist())}")]
        if self.sides is not None:
            rows.append(("sides", listed(list(dict.fromkeys(self.sides.tolist())), 12)))
        rows += [] if self._listed is None else self._listed.described()
        if self.features is not None:
            rows.append(("features", counted(self.features.shape[1], "column")))
        if self.columns is not None and self.columns.num_columns:
            rows.append(("node columns", listed(self.columns.column_names, 12)))
        if self.labels is not None:
            values = "" if self.classes is None else f": {listed(self.classes.tolist())}"
            rows.append(("labels", f"on {counted(int((self.labels >= 0).sum()), 'node')}{values}"))
        return notebook_html([repr(self), rows, *reading_lines(self.sources, self.notes)])


def graph_of(nodes: Nodes[Any, Any], adjacency: sparse.csr_array) -> Graph:
    """Put together in memory, without checking them again, nodes and edges that Canonode itself made."""
    parts = {field.name: getattr(nodes, field.name) for field in fields(Nodes)}
    if isinstance(nodes, Graph) and nodes._listed is not None:
        parts["_listed"] = nodes._listed.within(adjacency)
    if not isinstance(nodes, Graph):
        parts["ids"] = np.array(nodes.ids.to_numpy(zero_copy_only=False))
        parts["sides"] = None if nodes.sides is None else _shared_text(nodes.sides)
        parts["columns"] = None if nodes.columns is None else nodes.columns.take(slice(None))
    return Graph(adjacency=adjacency, _valid=(parts["ids"], parts["sides"], adjacency), **parts)


def listed_edges(nodes: Nodes[Any, Any]) -> ListedEdges | None:
    """The edges as the input listed them, if they carry more than a weight. A member would be public."""
    return nodes._listed


def with_listed_edges(nodes: AnyNodes, edges: Edges | None) -> AnyNodes:
    """`edges` count only if they carry more than a weight. Their ends are rows of the nodes."""
    return replace(nodes, _listed=edges if isinstance(edges, ListedEdges) else None)


def how_read(nodes: Nodes[Any, Any]) -> dict[str, Any] | None:
    """The `Remembered` that a model will remember, if the graph was read from any input."""
    return nodes._reading


def gaps_of(nodes: Nodes[Any, Any]) -> tuple[str, ...] | None:
    """The words for no value that the graph was read with, if they were not the usual ones."""
    return tuple((nodes._reading or {}).get("gaps", ())) or None


def with_reading(nodes: AnyNodes, reading: dict[str, Any] | None) -> AnyNodes:
    return replace(nodes, _reading=reading)


def arrow_nodes(graph: Graph) -> ArrowNodes:
    parts = {field.name: getattr(graph, field.name) for field in fields(Nodes)}
    parts["ids"] = pa.array(graph.ids, pa.large_string() if graph.ids.dtype == object else None)
    parts["sides"] = None if graph.sides is None else pa.array(graph.sides, pa.large_string())
    parts["columns"] = None if graph.columns is None else NodeColumns.of(graph.columns)
    return Nodes(**parts)


def key_columns(nodes: ArrowNodes) -> pa.Table:
    """The columns that name the nodes: "id", and "side" in a bipartite graph."""
    sides = {} if nodes.sides is None else {"side": nodes.sides.cast(pa.large_string())}
    return pa.table({"id": nodes.ids} | sides)


def node_keys(graph: Graph) -> pa.Array:
    """`text_keys` of a graph's nodes."""
    sides = None if graph.sides is None else pa.array(graph.sides, pa.large_string())
    return text_keys(pa.array(graph.ids), sides)


def _shared_text(names: pa.Array) -> NDArray[Any]:
    """An object array in which equal text is one object."""
    distinct = pc.unique(names := names.cast(pa.large_string()))
    return np.asarray(distinct.to_numpy(zero_copy_only=False)[pc.index_in(names, distinct).to_numpy()])

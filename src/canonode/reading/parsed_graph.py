"""What the edges' input holds, whatever its format, before node tables join it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa

from canonode.errors import InputError
from canonode.graph.arrays import matrix_entries
from canonode.graph.edges import Edges
from canonode.graph.keys import checked_ids
from canonode.graph.listed import ListedEdges
from canonode.graph.record import ArrowNodes, Nodes
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.remembered import without_lost_columns
from canonode.tables.table import Table, columns_named


@dataclass(kw_only=True)
class ParsedGraph:
    """Nodes and edges in the input's own order, and what else the input says that reading needs.

    Attributes:
        nodes: Their sides, if any, come from `side_column`.
        end_names: The headers of the two ends, where there were any.
        directed: Whether the source says that edges have a direction; None where it does not say.
        attributes: Node columns that came with the graph, a row for each id.
        drawing: Those of them that make no features. They stay, since a saved model may read them.
        ignored: Those of the ignored columns that belong to the edges.
        reading: The `Remembered` that a model will remember.
    """

    origin: str
    description: str
    nodes: ArrowNodes
    edges: Edges
    end_names: tuple[str, str] = ("source", "target")
    directed: bool | None = None
    keeps_order: bool = False
    numbered_from_one: bool = False
    attributes: Table | None = None
    attributes_are_features: bool = True
    drawing: Sequence[str] = ()
    ignored: list[ColumnKey] = field(default_factory=list)
    reading: dict[str, Any] | None = None

    def update_nodes(self, **parts: Any) -> None:
        self.nodes = replace(self.nodes, **parts)

    def note(self, *notes: str) -> None:
        self.update_nodes(notes=(*self.nodes.notes, *notes))

    def check_rows(self, part: str, n_rows: int) -> None:
        if n_rows != self.nodes.n_nodes:
            raise InputError(
                f"{self.origin} has {self.nodes.n_nodes:,} nodes, but {n_rows:,} rows of {part}. Give one "
                "for each node."
            )


def side_column(names: Sequence[str], counts: Sequence[int]) -> pa.DictionaryArray:
    """The sides of nodes that are listed side by side, in a byte for each."""
    return pa.DictionaryArray.from_arrays(np.repeat(np.array([0, 1], np.int8), counts), pa.array(names))


def ignored_columns(edges: Table, options: Options) -> list[ColumnKey]:
    return [name for name in options.ignore if columns_named([edges], name)]


def ignored_positions(table: Table, options: Options) -> set[int]:
    return {position for name in options.ignore for _, position in columns_named([table], name)}


def refuse_columns(origin: str, layout: str, options: Options) -> None:
    """Only a table with a row for each edge has columns to name."""
    for column, name in [*[(options.weight, "weight")] * options.names_weights, *options.detail_columns]:
        raise InputError(
            f"{origin} is {layout}, with no column {column!r}. Drop {option(name)}, or give a table with a "
            "row for each edge."
        )


def as_listed(edges: Edges, options: Options) -> ListedEdges:
    weights = None if edges.weights is None else np.asarray(edges.weights, np.float64)
    directed, signed = bool(options.directed), bool(options.signed)
    return ListedEdges(edges.sources, edges.targets, weights, directed=directed, signed=signed)


def weight_rule(bad: float, signed: bool) -> tuple[str, str]:
    """What a weight must be, and the remedy for one that is not."""
    if signed:
        return "a finite number", "Correct it"
    if -np.inf < bad < 0:
        remedy = f"If negative weights are dislikes, pass {option('signed', True)}. Otherwise correct it"
    else:
        remedy = f"Correct it, or to read the graph without weights pass {option('weight', 'none')}"
    return "a finite number from 0 up", remedy


def parse_matrix(
    origin: str, description: str, matrix: Any, options: Options, ids: Any = None, first_id: int = 0
) -> ParsedGraph:
    """Take a matrix's entries as weighted edges. With `bipartite`, its rows and columns are the two sides."""
    options = without_lost_columns(options, lambda _: False)
    refuse_columns(origin, "a matrix", options)
    if options.signed and options.weight is not None:
        raise InputError(
            f"{origin}: {option('signed', True)} takes the signs from the weights. Drop it, or "
            f"{option('weight', 'none')}."
        )
    entries = matrix_entries(matrix, origin)
    n_rows, n_columns = entries.shape
    if n_rows != n_columns and not options.bipartite:
        raise InputError(
            f"{origin} has {n_rows:,} rows and {n_columns:,} columns, but an adjacency matrix is square. If "
            f"rows and columns are two kinds of node, pass {option('bipartite', True)}."
        )
    is_weighted = options.signed or (options.weight is None and not np.all(entries.data == 1))
    if not is_weighted:
        entries = entries.copy()
        entries.eliminate_zeros()
    edges = Edges(entries.row, entries.col, entries.data if is_weighted else None)
    if (bad := edges.first_bad_weight(options.signed)) is not None:
        rule, remedy = weight_rule(entries.data[bad], options.signed)
        raise InputError(
            f"{origin}, row {entries.row[bad] + first_id}, column {entries.col[bad] + first_id}: the "
            f"weight is {entries.data[bad]}, but must be {rule}. {remedy}."
        )
    if options.keeps_details:
        edges = as_listed(edges, options)
    row_ids = pa.array(np.arange(n_rows) + first_id if ids is None else checked_ids(ids))
    parsed = ParsedGraph(
        origin=origin,
        description=f"{description}, {'weighted' if is_weighted else 'unweighted'}",
        nodes=Nodes(ids=row_ids),
        edges=edges,
    )
    parsed.check_rows("adjacency", n_rows)
    if options.bipartite:
        parsed.end_names = ("row", "column")
        parsed.edges = replace(edges, targets=entries.col.astype(np.int64) + n_rows)
        parsed.update_nodes(
            ids=pa.concat_arrays([row_ids, pa.array(np.arange(n_columns) + first_id).cast(row_ids.type)]),
            sides=side_column(parsed.end_names, entries.shape),
        )
    return parsed

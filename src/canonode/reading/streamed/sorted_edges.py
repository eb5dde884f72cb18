"""An edge table of any length to the adjacency files of a store. DuckDB does the joins and the sort."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from canonode.errors import InputError
from canonode.files.allowance import require_room_for_ids
from canonode.files.mapped import growing_array, map_array, write_array, write_tables
from canonode.graph.edges import Edges, MergeCounts, stored_weights
from canonode.graph.listed import row_slices
from canonode.reading.edge_details import with_details
from canonode.reading.edge_table import (
    end_columns,
    hint_at_two_kinds,
    merge_spellings,
    suggests_two_kinds,
    without_edges,
)
from canonode.reading.ends import find_ends
from canonode.reading.parsed_graph import ParsedGraph
from canonode.reading.streamed.engine import query
from canonode.reading.streamed.spooling import write_alike
from canonode.reading.weights import read_weights
from canonode.tables.cells import is_text
from canonode.tables.options import Options
from canonode.tables.table import Table

_BLOCK_ROWS = 2**18
# The keys that the edges are sorted by have 31 bits for a node.
_MOST_NODES = 2**31 - 1
# `ends` is 1 for a source, 2 for a target and 3 for both.
_DISTINCT = """
    SELECT id, bit_or(ends) AS ends FROM (
        SELECT source AS id, 1::TINYINT AS ends FROM edges UNION ALL SELECT target, 2::TINYINT FROM edges
    ) GROUP BY id ORDER BY id
"""
# Each edge becomes two entries. A key's bits are the row, the column, and whether the edge ran the other way.
_ENTRIES = """
    SELECT unnest([(s.rank << 32) | (t.rank << 1), (t.rank << 32) | (s.rank << 1) | 1]) AS key {weight}
    FROM edges JOIN sources s ON edges.source = s.id JOIN targets t ON edges.target = t.id {links}
    ORDER BY key
"""
_IN_ORDER = """
    SELECT s.rank AS source, t.rank AS target
    FROM edges JOIN sources s ON edges.source = s.id JOIN targets t ON edges.target = t.id ORDER BY place
"""


@dataclass
class SortedEdges:
    """Reads an edge table in two steps, since the nodes' order is known only after the node tables join.

    Attributes:
        scratch: A folder for temporary files.
        table: The ends and weights, between the two steps.
    """

    scratch: Path
    table: pa.Table | None = None
    _sides: tuple[tuple[pa.Array, NDArray[Any]], ...] = ()

    def read_nodes(self, table: Table, options: Options) -> ParsedGraph:
        """What `parse_edge_table` gives, with mapped edges if they carry details, and else with none."""
        ends = find_ends(table, options)
        weights = read_weights(table, ends, options, gather=self.spool)
        edges = self._ends(table, ends)
        self.table = edges if weights.values is None else edges.append_column("weight", [weights.values])
        spellings, used = self._distinct(edges)
        sides = [spellings.filter((used & end) > 0) for end in (1, 2)] if options.bipartite else [spellings]
        ids: list[pa.Array] = []
        for spelled in sides:
            distinct, merged = merge_spellings(table, spelled)
            nodes = np.arange(len(distinct), dtype=np.int32) if merged is None else merged
            self._sides += ((spelled, nodes + sum(map(len, ids))),)
            ids.append(distinct)
        if not options.bipartite and suggests_two_kinds(table, ends):
            by_node = np.zeros(len(ids[0]), np.int8)
            np.bitwise_or.at(by_node, self._sides[0][1], used)
            hint_at_two_kinds(table, ends, int((by_node == 3).sum()))
        parsed = without_edges(table, ends, ids, weights, options)
        if not options.keeps_details:
            return parsed
        parsed.edges = Edges(*self._numbered(edges, parsed.nodes.n_nodes), weights.values)
        return with_details(parsed, table, ends, options, self.spool)

    def write_adjacency(self, folder: Path, rank: NDArray[Any]) -> MergeCounts:
        """Write what `Edges.adjacency` would give. `rank` is each of the graph's nodes' row."""
        assert self.table is not None
        if len(rank) > _MOST_NODES:
            raise InputError(f"The graph has over {_MOST_NODES:,} nodes, the limit for streaming. Split it.")
        is_weighted = "weight" in self.table.column_names
        sql = _ENTRIES.format(weight=", weight" * is_weighted, links="WHERE weight >= 0" * is_weighted)
        batches = self._joined(sql, self.table, rank)
        self.table, self._sides = None, ()
        with closing(batches):
            return _write_entries(folder, len(rank), batches)

    def spool(self, name: str, blocks: Iterator[NDArray[Any]]) -> NDArray[Any]:
        """A `Gather` into a mapped file."""
        first, file = next(blocks), self.scratch / f"{name}.npy"
        with growing_array(file, first.dtype, *first.shape[1:]) as append:
            for block in chain([first], blocks):
                append(block)
        return map_array(file)

    def _joined(self, sql: str, edges: pa.Table, rank: NDArray[Any]) -> Generator[pa.RecordBatch, None, None]:
        sides = [pa.table({"id": ids, "rank": rank[nodes].astype(np.int64)}) for ids, nodes in self._sides]
        return query(sql, {"edges": edges, "sources": sides[0], "targets": sides[-1]}, self.scratch)

    def _numbered(self, edges: pa.Table, n_nodes: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The node at each end of each edge, in the table's order, which a join does not keep by itself."""
        blocks = (np.arange(*rows.indices(len(edges))) for rows in row_slices(len(edges), _BLOCK_ROWS))
        edges = edges.append_column("place", [self.spool("places", blocks)])
        with closing(self._joined(_IN_ORDER, edges, np.arange(n_nodes))) as batches:
            pairs = (np.stack(batch.columns, 1, dtype=np.int32) for batch in batches)
            ends = self.spool("ends", chain([np.zeros((0, 2), np.int32)], pairs))
        return ends[:, 0], ends[:, 1]

    def _ends(self, table: Table, ends: tuple[int, int]) -> pa.Table:
        names, (source, target) = ["source", "target"], (table.columns[position] for position in ends)
        if source.type == target.type and (is_text(source) or pa.types.is_integer(source.type)):
            return pa.table(end_columns(table, ends), names=names)

        def converted(start: int) -> pa.Table:
            columns = [column[start : start + _BLOCK_ROWS] for column in table.columns]
            block = replace(table, columns=columns, place=lambda row: table.place(start + row))
            return pa.table(end_columns(block, ends), names=names)

        blocks = map(converted, range(0, max(table.n_rows, 1), _BLOCK_ROWS))
        return write_alike(table.origin, self.scratch / "ends.arrow", blocks)

    def _distinct(self, edges: pa.Table) -> tuple[pa.Array, NDArray[np.int8]]:
        kind = pa.large_string() if is_text(edges["source"]) else edges["source"].type
        schema = pa.schema({"id": kind, "ends": pa.int8()})
        # Through a file, so that the ids are counted before they are held.
        with closing(query(_DISTINCT, {"edges": edges}, self.scratch)) as batches:
            tables = (pa.table(batch).cast(schema) for batch in batches)
            found = write_tables(self.scratch / "ids.arrow", chain([schema.empty_table()], tables))
        require_room_for_ids(len(found), found["id"].nbytes)
        return pa.concat_arrays(found["id"].chunks or [pa.array([], kind)]), np.array(found["ends"])


def _write_entries(folder: Path, n_nodes: int, batches: Iterator[pa.RecordBatch]) -> MergeCounts:
    starts, counts = np.zeros(n_nodes + 1, np.int64), dict.fromkeys(("loops", "zeros", "kept"), 0)
    n_directed, has_weights = 0, False
    with (
        growing_array(folder / "neighbours.npy", np.int32) as add_neighbours,
        growing_array(folder / "weights.npy", np.float32) as add_weights,
    ):
        for keys, totals in _without_repeats(batches, counts):
            pairs = keys >> 1
            is_first = _is_first(pairs)
            if totals is not None:
                weights = stored_weights(np.maximum.reduceat(totals, np.flatnonzero(is_first)))
                has_weights = has_weights or bool((weights != 1).any())
                add_weights(weights)
            pairs = pairs[is_first]
            rows = pairs >> 31
            add_neighbours(pairs & (2**31 - 1))
            starts[rows[0] + 1 : rows[-1] + 2] += np.bincount(rows - rows[0])
            n_directed += len(keys)
    write_array(folder / "starts.npy", np.cumsum(starts, out=starts))
    if not has_weights:
        (folder / "weights.npy").unlink()
    # Everything was counted from both of its ends.
    repeats, mutual = counts["kept"] - n_directed, n_directed - starts[-1]
    twice = starts[-1], counts["loops"], counts["zeros"], repeats, mutual
    return MergeCounts(*(int(count) // 2 for count in twice))


def _without_repeats(
    batches: Iterator[pa.RecordBatch], counts: dict[str, int]
) -> Iterator[tuple[NDArray[np.int64], NDArray[np.float64] | None]]:
    """Blocks of distinct keys and their summed weights. Both directions of a pair are in one block."""
    held, held_totals = np.zeros(0, np.int64), np.zeros(0)
    weights = None
    for batch in batches:
        keys = batch["key"].to_numpy()
        keep = keys >> 32 != (keys >> 1) & (2**31 - 1)
        n_proper = int(np.count_nonzero(keep))
        if batch.num_columns > 1:
            weights = batch["weight"].to_numpy()
            keep &= weights > 0
        keys = np.concatenate([held, keys[keep]])
        counts["loops"] += len(keep) - n_proper
        counts["zeros"] += n_proper - (len(keys) - len(held))
        counts["kept"] += len(keys) - len(held)
        if not len(keys):
            continue
        is_first = _is_first(keys)
        keys = keys[is_first]
        # The last pair may go on in the next batch.
        cut = int(np.searchsorted(keys, keys[-1] & ~1))
        held, totals = keys[cut:], None
        if weights is not None:
            with np.errstate(over="ignore"):
                totals = np.add.reduceat(np.append(held_totals, weights[keep]), np.flatnonzero(is_first))
            totals, held_totals = totals[:cut], totals[cut:]
        if cut:
            yield keys[:cut], totals
    if len(held):
        yield held, None if weights is None else held_totals


def _is_first(rising: NDArray[np.int64]) -> NDArray[np.bool_]:
    return np.concatenate([[True], rising[1:] != rising[:-1]])

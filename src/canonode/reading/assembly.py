"""A parsed graph and its node tables, put into order as a `Graph`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse

from canonode.errors import InputError
from canonode.files.allowance import require_room, require_room_for_ids
from canonode.graph.edges import MergeCounts
from canonode.graph.listed import Gather, ListedEdges, gather_in_memory
from canonode.graph.node_columns import take_cells
from canonode.graph.record import (
    ArrowNodes,
    Graph,
    Matrix,
    Nodes,
    Split,
    gaps_of,
    graph_of,
    with_listed_edges,
    with_reading,
)
from canonode.reading.joined_columns import join_columns
from canonode.reading.labels import Labels, encode_labels
from canonode.reading.node_ids import title_at
from canonode.reading.node_tables import Joined, assign_roles, check_repeats, inverse_rows, join, read_ids
from canonode.reading.parsed_graph import ParsedGraph
from canonode.reading.spelling import suspect_ids
from canonode.tables.ids import (
    as_integers,
    as_keys,
    as_stored,
    canonical_order,
    has_zero_fractions,
    without_zero_fractions,
)
from canonode.tables.numbers import Gaps
from canonode.tables.options import Options, option
from canonode.tables.table import Table
from canonode.tables.vocabulary import named_ends
from canonode.wording import counted, listed, shown


class Assembly:
    """A parsed graph whose node tables have joined it.

    Attributes:
        own: The graph's own attributes, if it has any. These and the `joined` tables are its `parts`.
        n_own: How many nodes the graph had before.
        order: The graph's nodes in canonical order.
        rank: The place of each in that order.
    """

    def __init__(self, parsed: ParsedGraph, tables: Sequence[tuple[Table, Options]], options: Options):
        self.parsed, self.n_own = parsed, parsed.nodes.n_nodes
        own = [] if parsed.attributes is None or not parsed.attributes.names else [parsed.attributes]
        self.parts = assign_roles([*own, *(table for table, _ in tables)], options, parsed.origin)
        self.own, self.joined = self.parts[: len(own)], self.parts[len(own) :]
        for part in self.own:
            part.nodes = np.arange(self.n_own)
            drawn = [at for at in part.kept if part.table.names[at] in parsed.drawing]
            part.read_as = dict.fromkeys(drawn, "drawing") | part.read_as
            if not parsed.attributes_are_features:
                part.ignored = set(range(len(part.table.names)))
        n_ids = max([self.n_own, *(table.n_rows for table, _ in tables)]) + self.n_own * bool(tables) // 2
        require_room_for_ids(n_ids, n_ids * parsed.nodes.ids.nbytes // max(self.n_own, 1))
        for part, (_, table_options) in zip(self.joined, tables, strict=True):
            try:
                _join(part, parsed, table_options)
            except InputError as error:
                if named_ends(part.table.names)[0] is None:
                    raise
                raise InputError(f"{error} Or, if these are the edges, give them first.") from error
        if len(ids := parsed.nodes.ids) < 2:
            state = f"has only the node {listed(ids.to_pylist())}" if len(ids) else "is empty"
            raise InputError(
                f"{parsed.origin} {state} ({parsed.description}). Give a graph of at least 2 nodes."
            )
        self.order = _order(parsed, self.n_own)
        self.rank: NDArray[Any] = np.empty(len(ids), np.int32 if len(ids) < 2**31 else np.int64)
        self.rank[self.order] = np.arange(len(ids))

    def merged_in_memory(self) -> tuple[sparse.csr_array, MergeCounts]:
        edges = self.parsed.edges
        size = len(edges.sources) * (45 if edges.weights is None else 80)
        require_room(size, f"Merging the {len(edges.sources):,} edges of {self.parsed.origin}")
        return edges.renumbered(self.rank).adjacency(len(self.rank))

    def graph(self) -> Graph:
        adjacency, counts = self.merged_in_memory()
        nodes = self.nodes(counts)
        # The columns are copied into the nodes' order, with a place for every node, and text ids to Python.
        tables, n_nodes = () if nodes.columns is None else nodes.columns.tables, nodes.n_nodes
        size = sum(2 * table.nbytes + 8 * table.num_columns * (n_nodes - len(table)) for table in tables)
        require_room(size + 8 * nodes.ids.nbytes, f"Holding the {n_nodes:,} nodes of {self.parsed.origin}")
        return graph_of(nodes, adjacency)

    def nodes(self, merged: MergeCounts, gather: Gather = gather_in_memory) -> ArrowNodes:
        parsed, nodes, order, rank = self.parsed, self.parsed.nodes, self.order, self.rank
        ids, rows = nodes.ids.take(order), [inverse_rows(rank[part.nodes], len(rank)) for part in self.parts]
        notes = [*nodes.notes, *merge_notes(parsed, merged)]
        if not merged.pairs:
            notes.append(f"{parsed.origin}: there are no edges.")
        notes += [note for part in self.joined for note in part.table.notes]
        if not parsed.keeps_order:
            sides = () if nodes.sides is None else nodes.sides.unique().to_pylist()
            for some in [nodes.ids.filter(pc.equal(nodes.sides, side)) for side in sides] or [nodes.ids]:
                notes += [f"{note[0].upper()}{note[1:]}." for note in suspect_ids(some)]
        for part, own_rows in zip(self.joined, rows[len(self.own) :], strict=True):
            notes += self._coverage_notes(part, own_rows >= 0)
        gaps = gaps_of(with_reading(nodes, parsed.reading))
        labels, classes = _labels(self.parts, rows, ids, gaps, notes) or (None, nodes.classes)
        if labels is None and nodes.labels is not None:
            labels = np.pad(nodes.labels, (0, len(order) - self.n_own), constant_values=-1)[order]
        if labels is not None and (unlabelled := int((labels < 0).sum())):
            notes.append(f"No label for {counted(unlabelled, 'node')}.")
        edges = parsed.edges if isinstance(parsed.edges, ListedEdges) else None
        roles = "".join(f", {role}" for part in self.own for role in part.roles)
        kept = "" if edges is None else "".join(f"; {title}: {text}" for title, text in edges.described())
        assembled: ArrowNodes = Nodes(
            ids=as_stored(ids),
            features=_features(nodes.features, order),
            columns=join_columns(self.parts, rows, notes, gaps),
            labels=labels,
            classes=classes,
            split=nodes.split and Split(*(rank[part].astype(np.int64) for part in nodes.split)),
            sides=None if nodes.sides is None else nodes.sides.take(order),
            sources=(f"{parsed.origin}: {parsed.description}{roles}{kept}", *map(_describe, self.joined)),
            notes=tuple(notes),
        )
        assembled = with_reading(assembled, parsed.reading)
        return assembled if edges is None else with_listed_edges(assembled, edges.renumbered(rank, gather))

    def _coverage_notes(self, part: Joined, has_row: NDArray[np.bool_]) -> Iterator[str]:
        nodes, order, lacking = self.parsed.nodes, self.order, ~has_row
        if nodes.sides is not None:
            sides = nodes.sides.indices.to_numpy()
            lacking &= np.isin(sides[order], sides[part.nodes])
        added = has_row & (order >= self.n_own)
        for which, text in ((order[lacking], "no row for {}"), (order[added], "{} with a row but no edge")):
            if len(which):
                examples = listed(nodes.ids.take(which[:3]).to_pylist())
                yield f"{part.table.origin}: {text.format(counted(len(which), 'node'))}, such as {examples}."


def _join(part: Joined, parsed: ParsedGraph, options: Options) -> None:
    read_ids(part, parsed.nodes, parsed.end_names, options)
    # Matrix Market counts from 1, but the table beside a matrix from SciPy counts from 0.
    ids = as_integers(as_keys(part.ids)) if parsed.numbered_from_one else None
    if ids is not None and pc.min(ids).as_py() == 0 and pc.max(ids).as_py() < parsed.nodes.n_nodes:
        parsed.update_nodes(ids=pc.subtract(parsed.nodes.ids, 1))
        parsed.note(f"{parsed.origin}: numbered its nodes from 0, as {part.table.origin} does.")
    parsed.numbered_from_one = False
    known, parsed.nodes = parsed.nodes, join(part, parsed.nodes)
    if 0 < known.n_nodes <= part.nodes.min():
        raise InputError(
            f"No id in {part.table.origin} matches an edge's end in {parsed.origin}. The edges have "
            f"{listed(known.ids[:4].to_pylist())}; {title_at(part.table, part.id_position)} has "
            f"{listed(part.ids[:4].to_pylist())}. Spell the ids alike, or name the right columns with "
            f"{option('node_id')}, --source and --target."
        )
    check_repeats(
        part,
        " If they are edges of another kind, give a folder of all the tables, which is read as a database.",
    )


def _order(parsed: ParsedGraph, n_own: int) -> NDArray[np.int64]:
    if parsed.keeps_order:
        return np.concatenate([np.arange(n_own), n_own + canonical_order(as_keys(parsed.nodes.ids[n_own:]))])
    if pa.types.is_integer(parsed.nodes.ids.type):
        order = np.argsort(parsed.nodes.ids.to_numpy())
    else:
        order = canonical_order(keys := as_keys(parsed.nodes.ids))
        if has_zero_fractions(keys) and pc.all(pc.match_substring_regex(keys, r"^-?\d+([.,]0+)?$")).as_py():
            # `12.0` sorts as 12 does; the first sort breaks ties between the two.
            order = order[canonical_order(without_zero_fractions(keys).take(order))]
    sides = parsed.nodes.sides
    return order if sides is None else order[np.argsort(sides.indices.to_numpy()[order], kind="stable")]


def merge_notes(parsed: ParsedGraph, merged: MergeCounts, directions: bool = True) -> list[str]:
    """What merging the edges did, with or without what it did to their `directions`."""
    weighted, notes = parsed.edges.weights is not None, []
    if merged.loops:
        notes.append(f"dropped {counted(merged.loops, 'self-loop')}")
    if merged.zeros:
        notes.append(f"dropped {counted(merged.zeros, 'edge')} of weight 0")
    edges = parsed.edges if isinstance(parsed.edges, ListedEdges) else None
    if merged.repeats:
        how = ", adding the weights" * weighted + "; each still counts in what the edges carry" * bool(edges)
        notes.append(f"merged {counted(merged.repeats, 'repeated edge')}{how}")
    if edges is not None and edges.signed:
        n_dislikes = edges.n_dislikes
        notes.append(
            f"kept {counted(n_dislikes, 'edge')} of negative weight as dislikes, which link no nodes"
            if n_dislikes
            else f"no weight is negative, so {option('signed', True)} found no dislikes. If another column "
            f"holds the signs, name it with {option('weight')}"
        )
    one_way = merged.pairs - merged.mutual
    if edges is not None and edges.directed:
        if merged.pairs and not one_way:
            notes.append("every link is listed both ways")
    elif directions:
        if merged.mutual:
            how = ", keeping the larger weight" * weighted
            notes.append(f"merged {counted(merged.mutual, 'pair')} listed both ways{how}")
        if parsed.directed or (parsed.directed is None and one_way and parsed.nodes.sides is None):
            notes.append(
                f"edges are treated as undirected; {one_way:,} had one direction only. If the direction "
                f"matters, pass {option('directed', True)}"
            )
    return [f"{parsed.origin}: {note}." for note in notes]


def _labels(
    parts: list[Joined], rows: list[NDArray[np.int64]], ids: pa.Array, gaps: Gaps, notes: list[str]
) -> Labels | None:
    found = [
        (part.table.origin, take_cells(part.table.columns[part.label], own_rows))
        for part, own_rows in zip(parts, rows, strict=True)
        if part.label is not None
    ]
    if not found:
        return None
    origin, column = found[0]
    for other_origin, other in found[1:]:
        if not pa.types.is_nested(column.type) and not pa.types.is_nested(other.type):
            column, other = as_keys(column), as_keys(other)
            differs = pc.not_equal(without_zero_fractions(column), without_zero_fractions(other))
            if differs.true_count:
                node = pc.index(differs, True).as_py()
                raise InputError(
                    f"The node {shown(ids[node].as_py())} has the label {shown(column[node].as_py())} in "
                    f"{origin}, but {shown(other[node].as_py())} in {other_origin}. Correct one, or rename "
                    "one column."
                )
            column = pc.coalesce(column, other)
    return encode_labels(column, origin, gaps, notes)


def _features(features: Matrix | None, order: NDArray[np.int64]) -> Matrix | None:
    if features is None or (len(order) == features.shape[0] and np.array_equal(order, np.arange(len(order)))):
        return features
    added = len(order) - features.shape[0]
    if isinstance(features, np.ndarray):
        return np.pad(features, ((0, added), (0, 0)))[order]
    features.resize((len(order), features.shape[1]))
    return features[order]


def _describe(part: Joined) -> str:
    table = part.table
    roles = list(part.roles)
    if part.ignored:
        roles.append("ignored " + listed([table.names[position] for position in sorted(part.ignored)]))
    roles.append(counted(len(part.kept), "other column"))
    return f"{table.origin}: {table.description}; {counted(table.n_rows, 'row')}; {', '.join(roles)}"

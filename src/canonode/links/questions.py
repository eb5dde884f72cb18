"""What a recommender will be asked, read and checked before its long fit."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from canonode.answers.descriptions import Descriptions, Shown
from canonode.answers.lookup import rows_asked, side_names, without_vectors
from canonode.graph.record import Graph, listed_edges
from canonode.links.given_pairs import links_to_find
from canonode.links.one_relation import relation_of
from canonode.reading.assembly import Assembly
from canonode.reading.database.catalogue import is_database
from canonode.reading.edge_table import parse_edge_table
from canonode.reading.graph_reader import input_options, read_graph, read_inputs
from canonode.reading.parsed_graph import ParsedGraph
from canonode.store.stored_graph import is_store
from canonode.tables.options import Options
from canonode.tables.table import Table, columns_named, folded

EDGE_OPTIONS: tuple[str, ...] = ("source", "target", "weight", "ignore", "layout", "gaps", "comments")
EDGE_OPTIONS += ("header", "delimiter", "encoding", "decimal", "sheet")


def read_test(test: Any, graph: Graph, arguments: Mapping[str, Any]) -> Graph:
    """Read test links as `read_graph` read the graph's edges with `arguments`. They may lack the weights.

    Unless `arguments` name the ends, they are the columns headed like the graph's sides, if there are such.
    """
    if is_store(test):
        return read_graph(test)
    if is_database(test):
        return read_graph(**{**arguments, "edges": test, "nodes": None})
    like, sides = input_options(arguments)[1][0], side_names(without_vectors(graph))
    if like.weight and is_database(arguments.get("edges")):
        like = replace(like, weight=str(like.weight).rpartition(".")[2])
    edges = listed_edges(graph)

    def from_table(table: Table, options: Options) -> ParsedGraph:
        asked = str(like.weight).lower()
        is_position = asked.removeprefix("-").isdecimal()
        # In two columns, a position such as -1 could only be one of the ends.
        has_it = len(table.names) > 2 if is_position else columns_named([table], asked)
        weight = like.weight if like.weight is None or has_it else False
        ends = [_header_of(side, table, is_table=relation_of(graph) is not None) for side in sides]
        if len(set(ends) - {None}) == 2 and like.source is None and like.target is None:
            options = replace(options, source=ends[0], target=ends[1])
        # Two columns are the ends, whatever else the graph's table had.
        for name in ("time", "relation") if len(table.names) > 2 else ():
            column = getattr(like, name)
            if column is not None and (str(column).lstrip("-").isdecimal() or columns_named([table], column)):
                options = replace(options, **{name: column})
        if edges is not None:
            options = replace(options, directed=edges.directed, signed=edges.signed and weight is not False)
        return parse_edge_table(table, replace(options, weight=weight))

    own = {name: getattr(like, name) for name in EDGE_OPTIONS if name != "weight"}
    parsed, _, options = read_inputs(
        {"edges": test, "bipartite": len(sides) == 2, **own}, from_table=from_table
    )
    return Assembly(parsed, [], replace(options, ignore=())).graph()


def _header_of(side: str, table: Table, *, is_table: bool) -> str | None:
    """A column headed like the side or, if that may be a database's table, like a key to it."""
    if columns_named([table], side):
        return side
    stems = {folded(side), folded(side).removesuffix("s")} if is_table else set()
    keys = (name for name in table.names if folded(name).removesuffix("id").rstrip("_ ") in stems)
    return next(keys, None)


def check_questions(
    graph: Graph, test: Graph | None, *, node: Any, side: str | None, nodes: Any, show: Shown
) -> None:
    """Refuse now what `recommend` and `evaluate` would refuse after a fit to the graph."""
    named = without_vectors(graph)
    rows_asked(named, node, side, Descriptions.of(named, graph, nodes, show).shown)
    if test is not None:
        links_to_find(graph, test, side)

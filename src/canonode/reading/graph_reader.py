"""`read_graph`: files, tables and graph objects to a `Graph`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pyarrow as pa
from scipy import sparse

from canonode.errors import InputError, warn
from canonode.graph.record import Graph, graph_of, with_reading
from canonode.reading.assembly import Assembly, merge_notes
from canonode.reading.database.catalogue import is_database, is_hetero_data
from canonode.reading.database.database_graph import database_graph
from canonode.reading.database.mixed_tables import refuse_mixed_tables, spare_columns
from canonode.reading.edge_table import parse_edge_table
from canonode.reading.formats.layout_choice import EdgeReader, names_ends, parse_layout, refuse_second_table
from canonode.reading.formats.layouts import as_rows
from canonode.reading.formats.objects import parse_object, tensor_values
from canonode.reading.formats.recognition import Loader, load, load_table
from canonode.reading.node_tables import among_ids, settle_nodes
from canonode.reading.parsed_graph import ParsedGraph
from canonode.store.stored_graph import is_store, open_store
from canonode.tables.frames import is_instance
from canonode.tables.header import edge_table
from canonode.tables.options import ColumnKey, Options, option
from canonode.tables.remembered import (
    DATABASE,
    GRAPH,
    SWITCHES,
    Remembered,
    id_header,
    reading_of,
    recalled,
    recalled_id,
)
from canonode.tables.table import Sheet, Table, columns_named
from canonode.wording import counted


def read_graph(
    edges: Any,
    nodes: Any = None,
    *,
    label: ColumnKey | None = None,
    ignore: ColumnKey | Iterable[ColumnKey] = (),
    roles: Mapping[Any, str] | None = None,
    source: ColumnKey | None = None,
    target: ColumnKey | None = None,
    weight: ColumnKey | Literal[False] | None = None,
    node_id: ColumnKey | Sequence[ColumnKey | None] | None = None,
    header: bool | Sequence[bool | None] | None = None,
    delimiter: str | Sequence[str | None] | None = None,
    encoding: str | Sequence[str | None] | None = None,
    decimal: str | Sequence[str | None] | None = None,
    sheet: str | int | Sequence[str | int | None] | None = None,
    bipartite: bool = False,
    directed: bool = False,
    signed: bool = False,
    time: ColumnKey | None = None,
    relation: ColumnKey | None = None,
    edge_columns: ColumnKey | Iterable[ColumnKey] = (),
    keys: Mapping[str, str] | None = None,
    layout: str | None = None,
    comments: bool = True,
    gaps: str | Iterable[str] | None = None,
) -> Graph:
    """Read a graph, guessing whatever is left as None. `Graph.sources` and `Graph.notes` say what was done.

    A column is named by its header, or else by its position from 0 (-1 is the last). `header`, `delimiter`,
    `encoding`, `decimal` and `sheet` take one value for all inputs, or a list with one for each, edges first.
    Nodes come out sorted by id, except from graph objects, which keep their order.

    Args:
        edges: An edge table or graph file (CSV, TSV, Parquet, Excel, JSON, GraphML, GEXF, GML, Pajek,
            Matrix Market, npz, h5ad), a pandas, Polars or Arrow table, a SciPy matrix, a NetworkX graph,
            PyTorch Geometric `Data`, or AnnData. Or a store from `canonode prepare`, which takes no other
            argument. Or `HeteroData` or the path of a database, as in `read_database`.
        nodes: A node table or several, as paths or objects. They join on id.
        label: The node column to keep as labels, out of the features.
        ignore: Columns to leave out.
        roles: What node columns hold, such as `{"zip": "category"}`: "number", "date", "category", "tags",
            "text" or "vector".
        source: The edge column with one end.
        target: The edge column with the other end.
        weight: The edge column with the weights; False or "none" for an unweighted graph.
        node_id: The id column of the node tables, or a list with one for each. With "row", the rows are the
            nodes in the order of their numbers. It may also name the node attribute that holds a graph's ids.
        header: Whether the first row of a text file or sheet holds the column names.
        delimiter: What separates cells, such as ";", "tab" or "space".
        encoding: The encoding of text files, such as "cp1250".
        decimal: The decimal mark, "." or ",".
        sheet: The name or position of a workbook's sheet.
        bipartite: Whether sources and targets are two kinds of node, each with ids of its own.
        directed: Whether an edge leads from its source to its target, and not back.
        signed: Whether weights may be negative. Such an edge is a dislike, and no link.
        time: The edge column with each edge's date, or a number that grows with time.
        relation: The edge column with each edge's kind, such as the middle one of triples.
        edge_columns: Further edge columns to describe the nodes by, such as an amount.
        keys: For a database, as in `read_database`.
        layout: What the first table's rows are: "edges"; the rows of a "matrix"; "lists", each a node and
            then its neighbours; or "baskets" of items.
        comments: Whether a line of a text file that starts with # or % is a comment.
        gaps: The cells that stand for no value, beside empty ones, in place of the usual words and of the
            label -1. With `gaps=""` only an empty cell is a gap.

    Raises:
        InputError: For input that cannot be used, naming the file, the value and the remedy.

    Examples:
        >>> cn.read_graph("bought_together.csv", nodes="products.csv", label="department")
        Graph(480 nodes, 2,206 edges)
    """
    return graph_from(dict(locals()))


READING_OPTIONS = tuple(inspect.signature(read_graph).parameters)


def graph_from(arguments: Mapping[str, Any]) -> Graph:
    """`read_graph` on some of its arguments. Under "remembered" they may have a model's `Remembered`."""
    edges = arguments["edges"]
    if is_store(edges):
        refuse_reading_options(arguments)
        return open_store(edges).graph()
    if is_database(edges):
        for name in ("nodes", "source", "target", "node_id", "sheet", "bipartite", "edge_columns", "layout"):
            if not _is_unset(name, arguments.get(name)):
                reason = "whose edge tables keep all their columns" * (name == "edge_columns")
                raise InputError(
                    f"{'HeteroData' if is_hetero_data(edges) else edges} is a database, "
                    f"{reason or 'whose keys say how its tables join'}. Drop {option(name)}."
                )
        reading = arguments.get("remembered")
        keys = arguments.get("keys") or (reading or {}).get("keys")
        return _database(edges, keys, recalled(input_options(arguments)[1][0], reading))
    return Assembly(*read_inputs(arguments)).graph()


def read_database(
    database: Any,
    *,
    label: str | None = None,
    keys: Mapping[str, str] | None = None,
    ignore: str | Iterable[str] = (),
    roles: Mapping[str, str] | None = None,
    time: str | None = None,
    weight: str | Literal[False] | None = None,
    signed: bool = False,
    relation: str | None = None,
    gaps: str | Iterable[str] | None = None,
) -> Graph:
    """Read several tables as one graph. `Graph.sides` has each node's table, and ids are unique within one.

    Each table with a key is a kind of node, and each foreign key makes edges. Where no foreign key is
    declared, they are found from names and values, and `Graph.notes` lists each guess. A column is named as
    "Table.column", or by its position as "Table.0".

    Args:
        database: A SQLite or DuckDB file, which is only read; a folder of tables; a dict of name to table;
            or PyTorch Geometric `HeteroData`.
        label: The column to keep as labels. It makes neither features nor edges.
        keys: Foreign keys, such as `{"orders.buyer": "people.id"}`. A column that points to itself is its
            table's key.
        ignore: Tables or columns to leave out.
        roles: What columns hold, as in `read_graph`.
        time: The column with the time of the edges that its table makes. A name without a table means that
            column in every table that makes edges.
        weight: Likewise, the column with their weights. All other edges weigh 1.
        signed: Whether those weights may be negative.
        relation: Likewise, the column with their kinds, each of which becomes a relation.
        gaps: The cells that stand for no value, as in `read_graph`.

    Raises:
        InputError: For a database that cannot be read, has no relation, or has an ambiguous key.

    Examples:
        >>> import pyarrow as pa
        >>> people = pa.table({"id": [1, 2], "town": ["Leeds", "York"]})
        >>> orders = pa.table({"id": [7, 8, 9], "buyer": [1, 1, 2]})
        >>> shop = cn.read_database({"people": people, "orders": orders}, keys={"orders.buyer": "people.id"})
        >>> shop, sorted(set(shop.sides))
        (Graph(5 nodes, 3 edges), ['orders', 'people'])
    """
    return _database(database, keys, input_options(dict(locals()))[0])


def _database(given: Any, keys: Mapping[str, str] | None, options: Options) -> Graph:
    graph = database_graph(given, keys, options)
    return with_reading(graph, reading_of(options, DATABASE) | {"keys": dict(keys or {})})


def node_inputs(arguments: Mapping[str, Any]) -> list[Any]:
    """A list may be several inputs, or one table given as its rows."""
    if not isinstance(nodes := arguments.get("nodes"), list | tuple):
        return [] if nodes is None else [nodes]
    rows = [item for item in nodes if isinstance(item, list | tuple | dict)]
    is_columns = any(isinstance(row, dict) and all(isinstance(c, list) for c in row.values()) for row in rows)
    return list(nodes) if len(rows) < len(nodes) or is_columns or not nodes else [nodes]


def input_options(arguments: Mapping[str, Any]) -> tuple[Options, list[Options]]:
    """From `read_graph`'s arguments, the options that all inputs share, and those of each, edges first."""
    n_tables, roles = len(node_inputs(arguments)), arguments.get("roles")
    if not isinstance(roles, Mapping | None):
        raise InputError(f"roles is {roles!r}. Give a dict such as {{'zip': 'category'}}.")
    columns = ("label", "source", "target", "weight", "time", "relation")
    given: dict[str, Any] = {name: arguments.get(name) for name in columns}
    given |= {name: _several(arguments.get(name)) for name in ("ignore", "edge_columns")}
    given |= {name: arguments.get(name, False) for name in SWITCHES}
    given["comments"] = arguments.get("comments", True)
    if (gaps := arguments.get("gaps")) is not None:
        given["gaps"] = tuple(map(str, _several(gaps)))
    named = _several(arguments.get("node_id"))
    given["own_id"] = next((name for name in named[:1] if isinstance(name, str)), None)
    shared = Options(has_node_tables=n_tables > 0, roles=tuple((roles or {}).items()), **given)
    per_input = ("header", "delimiter", "encoding", "decimal", "sheet")
    values = {name: _one_each(name, arguments.get(name), n_tables + 1, "input") for name in per_input}
    values["layout"] = [arguments.get("layout"), *[None] * n_tables]
    values["node_id"] = [None, *_one_each("node_id", arguments.get("node_id"), n_tables, "node table")]
    own = [{name: each[i] for name, each in values.items()} for i in range(n_tables + 1)]
    return shared, [replace(shared, **each) for each in own]


def read_inputs(
    arguments: Mapping[str, Any], load: Loader = load, from_table: EdgeReader = parse_edge_table
) -> tuple[ParsedGraph, list[tuple[Table, Options]], Options]:
    """What `Assembly` takes. Streaming brings its own ways to open a file and to number the edges' ends."""
    shared, (edge_options, *node_options) = input_options(arguments)
    if arguments.get("keys"):
        raise InputError("--key (keys= in Python) is for a database file or a folder of tables. Drop it.")
    sheets = load_nodes(node_inputs(arguments), node_options, load)
    spare, reading = None, arguments.get("remembered")
    loaded, options = _load_edges(load, arguments["edges"], recalled(edge_options, reading))
    if isinstance(loaded, ParsedGraph):
        parsed = loaded
    elif (unfolded := parse_layout(loaded, options, from_table)) is not None:
        parsed = unfolded
    else:
        table = edge_table(loaded, options, partial(_among_nodes, sheets))
        options = replace(recalled(edge_options, reading, table), bipartite=options.bipartite)
        spare = spare_columns(table, options) if len(sheets) > 1 else None
        parsed = from_table(table, options)
        if options.layout is None:
            refuse_second_table(table, parsed.nodes.ids)
        del table
    del loaded
    # Arrow keeps the memory of a large edge table for itself unless asked.
    pa.default_memory_pool().release_unused()
    tables, id_columns = [], []
    for number, (sheet, options) in enumerate(zip(sheets, node_options, strict=True)):
        options = recalled_id(options, reading, number)
        table = settle_nodes(sheet, options, parsed.nodes.ids)
        tables.append((table, recalled_id(options, reading, number, table)))
        id_columns.append(id_header(*tables[-1]))
    parsed.reading = parsed.reading or reading_of(recalled(edge_options, reading), GRAPH)
    parsed.reading["node_id"] = id_columns
    refuse_mixed_tables(parsed, spare, tables)
    node_tables = [table for table, _ in tables] + ([parsed.attributes] if parsed.attributes else [])
    ignored = tuple(
        name for name in shared.ignore if name not in parsed.ignored or columns_named(node_tables, name)
    )
    return parsed, tables, replace(shared, ignore=ignored)


def load_nodes(given: Sequence[Any], options: Sequence[Options], load: Loader = load) -> list[Table | Sheet]:
    names = [f"the node table {i + 1}" if len(given) > 1 else "the node table" for i in range(len(given))]
    remedy = "Give it first, as the edges"
    return [load_table(*each, remedy, load) for each in zip(given, options, names, strict=True)]


def refuse_reading_options(arguments: Mapping[str, Any]) -> None:
    """Check that `read_graph`'s arguments, whose edges are a store, ask for nothing else."""
    for name, value in arguments.items():
        if not (name == "edges" or _is_unset(name, value)):
            raise InputError(
                f"{arguments['edges']} is a store, whose files were read when it was prepared. Drop "
                f"{option(name)}, or prepare it again with that option."
            )


def _is_unset(name: str, value: Any) -> bool:
    is_empty = (name in SWITCHES or isinstance(value, list | tuple | dict)) and not value
    return value is None or is_empty or (name == "comments" and value is True)


def as_graph(graph: Any, reading: Remembered | None = None) -> Graph:
    """Convert an object whose node order the caller knows, and so can match vectors to."""
    if (converted := graph if isinstance(graph, Graph) else converted_object(graph, reading)) is None:
        raise InputError(
            f"Expected a Graph, but got {type(graph).__name__}. Read files, tables and stores with "
            "graph = canonode.read_graph(edges, nodes); row i of the vectors then belongs to graph.ids[i]."
        )
    return converted


def converted_object(given: Any, reading: Remembered | None = None) -> Graph | None:
    """A matrix or another library's graph, with a warning of any changes. None for anything else."""
    if is_hetero_data(given):
        return graph_from({"edges": given, "remembered": reading})
    if (parsed := parse_object(given, recalled(Options(), reading))) is None:
        return None
    assembly = Assembly(parsed, [], Options())
    adjacency, counts = assembly.merged_in_memory()
    is_symmetric = counts.mutual == counts.pairs and not (
        parsed.edges.weights is not None and parsed.edges.asymmetry(parsed.nodes.n_nodes)
    )
    if changes := [*parsed.nodes.notes, *merge_notes(parsed, counts, directions=not is_symmetric)]:
        advice = "To choose how it is read, or to read it without this warning, use canonode.read_graph."
        warn(" ".join([*changes, advice]))
    return graph_of(assembly.nodes(counts), adjacency)


def _several(columns: Any) -> Any:
    return () if columns is None else (columns,) if isinstance(columns, str | int | float) else tuple(columns)


def _one_each(name: str, value: Any, count: int, noun: str) -> list[Any]:
    value = value if isinstance(value, list | tuple) else [value]
    if len(value) <= 1:
        return [value[0] if value else None] * count
    if len(value) != count:
        raise InputError(
            f"{option(name)} has {len(value)} values for {counted(count, noun)}. Give one for all, or one "
            "for each."
        )
    return list(value)


def _load_edges(load: Loader, given: Any, options: Options) -> tuple[ParsedGraph | Table | Sheet, Options]:
    """The input, and the options with what it says of itself."""
    given = tensor_values(given) if is_instance(given, "torch", "Tensor") else given
    if options.layout == "matrix" and sparse.issparse(given) and len(set(given.shape)) > 1:
        options = replace(options, bipartite=True)
    loaded = load(as_rows(given, options.layout), options, "the edge table", True)
    is_recalled = "layout" in options.remembered and options.layout != "edges" and options.target is None
    if is_recalled and not isinstance(loaded, ParsedGraph) and names_ends(loaded):
        options = replace(options, layout=None)
        loaded = load(given, options, "the edge table", True)
    if isinstance(loaded, Sheet) and re.match(r"% *bip\b", loaded.comment):
        # KONECT says in its first line that each column has a numbering of its own.
        options = replace(options, bipartite=True, layout=options.layout or "edges")
    is_asked = options.bipartite and "bipartite" not in options.remembered
    if is_asked and isinstance(loaded, ParsedGraph) and loaded.nodes.sides is None:
        raise InputError(
            f"{loaded.origin} already tells its nodes apart. Drop {option('bipartite', True)}, which is for "
            "edge tables and matrices."
        )
    return loaded, options


def _among_nodes(sheets: list[Table | Sheet], cells: list[str]) -> set[str]:
    tables = [sheet.build(True) if isinstance(sheet, Sheet) else sheet for sheet in sheets]
    columns = [c for table in tables for c in (*table.columns[:3], table.index) if c is not None]
    return set().union(*(among_ids(cells, c) for c in columns if not pa.types.is_nested(c.type)))

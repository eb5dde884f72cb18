"""GRAPH: the edge file and the reading options, defined once for every command."""

from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated, Any

import typer

import canonode as cn
from canonode.cli.flags import flag
from canonode.cli.lines import remark_on_reading
from canonode.cli.progress import stage
from canonode.errors import InputError

_graph = partial(flag, panel="Graph (a COLUMN is a header, or a position from 0; -1 is the last)")
_edges = partial(flag, panel="Edges that carry more than a weight")
_dialect = partial(flag, panel="Dialect (one value for all files, or one for each, edges first)")
_ONE_FOR_EACH_FILE = ("node_id", "delimiter", "encoding", "decimal", "sheet")
Edges = Annotated[
    str,
    typer.Argument(
        metavar="EDGES",
        help="An edge table or its parts, a graph file, a database or a store.",
        show_default=False,
    ),
]


@dataclass(frozen=True)
class GraphOptions:
    """The arguments of `read_graph`, as the command line spells them."""

    edges: Edges
    nodes: Annotated[
        list[str] | None, _graph("--nodes", "FILE", "A node table. Repeat it for several; they join on id.")
    ] = None
    label: Annotated[
        str | None, _graph("--label", "COLUMN", "The node column of labels, kept out of the features.")
    ] = None
    ignore: Annotated[list[str] | None, _graph("--ignore", "COLUMN", "Leave a column out. Repeatable.")] = (
        None
    )
    roles: Annotated[
        list[str] | None,
        _graph(
            "--role", "COLUMN=ROLE", "Read a node column as number, date, category, tags, text or vector."
        ),
    ] = None
    source: Annotated[str | None, _graph("--source", "COLUMN", "The edge column with one end.")] = None
    target: Annotated[str | None, _graph("--target", "COLUMN", "The edge column with the other end.")] = None
    weight: Annotated[
        str | None, _graph("--weight", "COLUMN", "The edge column with the weights, or 'none'.")
    ] = None
    node_id: Annotated[
        list[str] | None,
        _graph("--node-id", "COLUMN", "The id column of all node tables, or of each; or 'row'."),
    ] = None
    bipartite: Annotated[
        bool, _graph("--bipartite", "", "Sources and targets are two kinds of node, with their own ids.")
    ] = False
    layout: Annotated[
        str | None, _graph("--layout", "NAME", "What the rows are: edges, matrix, lists or baskets.")
    ] = None
    gaps: Annotated[
        list[str] | None,
        _graph("--gap", "WORD", "A cell that means no value, in place of NA, -1 and the like. Repeatable."),
    ] = None
    no_comments: Annotated[
        bool, _graph("--no-comments", "", "Lines that start with # or % are rows, and not comments.")
    ] = False
    directed: Annotated[bool, _edges("--directed", "", "An edge leads from source to target only.")] = False
    signed: Annotated[bool, _edges("--signed", "", "A negative weight is a dislike.")] = False
    time: Annotated[str | None, _edges("--time", "COLUMN", "Each edge's date, or time as a number.")] = None
    relation: Annotated[
        str | None, _edges("--relation", "COLUMN", "Each edge's kind, such as the middle of a triple.")
    ] = None
    edge_columns: Annotated[
        list[str] | None, _edges("--edge-column", "COLUMN", "Describe the nodes by it too. Repeatable.")
    ] = None
    keys: Annotated[
        list[str] | None,
        _graph("--key", "COLUMN=COLUMN", "In a database, a foreign key: orders.buyer=people.id. Repeatable."),
    ] = None
    header: Annotated[
        list[bool] | None,
        _dialect("--header/--no-header", "", "Whether the first row holds the column names."),
    ] = None
    delimiter: Annotated[
        list[str] | None, _dialect("--delimiter", "MARK", "Such as ';', 'tab' or 'space'.")
    ] = None
    encoding: Annotated[list[str] | None, _dialect("--encoding", "NAME", "Such as utf-16 or cp1250.")] = None
    decimal: Annotated[list[str] | None, _dialect("--decimal", "MARK", "The decimal mark, '.' or ','.")] = (
        None
    )
    sheet: Annotated[
        list[str] | None, _dialect("--sheet", "NAME", "A workbook's sheet, by name or position.")
    ] = None

    @property
    def files(self) -> list[str]:
        return [self.edges, *(self.nodes or ())]

    def arguments(self) -> dict[str, Any]:
        """The keyword arguments of `read_graph`."""
        options = asdict(self)
        for name in _ONE_FOR_EACH_FILE:
            # An empty value leaves that file to the guess.
            options[name] = [value or None for value in options[name] or ()]
        options["gaps"] = self.gaps or None
        options["comments"] = not options.pop("no_comments")
        options["roles"] = {}
        for setting in self.roles or ():
            column, _, role = setting.rpartition("=")
            if not column:
                raise InputError(f"--role is {setting!r}. Give COLUMN=ROLE, such as zip=category.")
            options["roles"][column] = role
        options["keys"] = {}
        for setting in self.keys or ():
            column, _, target = setting.partition("=")
            if not (column and target):
                raise InputError(f"--key is {setting!r}. Give two columns, such as orders.buyer=people.id.")
            options["keys"][column] = target
        return options

    def read(self) -> "cn.Graph":
        with stage("Reading"):
            return cn.read_graph(**self.arguments())

    def read_aloud(self) -> "cn.Graph":
        graph = self.read()
        remark_on_reading(graph.sources, graph.notes)
        return graph

    def tables_to_show(self, graph: "cn.Graph", show: list[str] | None) -> list[str] | None:
        """None where the graph's own columns will do."""
        # They were read with the user's dialect, but lack the label and what was ignored.
        held = [] if graph.columns is None else graph.columns.column_names
        return None if set(show or ()) <= set(held) else self.nodes

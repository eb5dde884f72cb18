"""GRAPH: the edge file and the reading options, defined once for every command."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from canonode.cli.lines import remark
from canonode.errors import InputError

if TYPE_CHECKING:
    from canonode.graph.record import Graph
    from canonode.store.stored_graph import Store

_GRAPH = "Graph (a COLUMN is a header, or a position from 0; -1 is the last)"
_DIALECT = "Dialect (one value for all files, or one for each, edges first)"
_ONE_FOR_EACH_FILE = ("node_id", "delimiter", "encoding", "decimal", "sheet")


def _option(flag: str, metavar: str, text: str, panel: str = _GRAPH) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel=panel, show_default=False)


@dataclass(frozen=True)
class GraphOptions:
    """The arguments of `read_graph`, as the command line spells them."""

    edges: Annotated[str, typer.Argument(metavar="EDGES", help="An edge table, a graph file or a store.")]
    nodes: Annotated[
        list[str] | None, _option("--nodes", "FILE", "A node table. Repeat it for several; they join on id.")
    ] = None
    label: Annotated[
        str | None, _option("--label", "COLUMN", "The node column of labels, kept out of the features.")
    ] = None
    ignore: Annotated[list[str] | None, _option("--ignore", "COLUMN", "Leave a column out. Repeatable.")] = (
        None
    )
    roles: Annotated[
        list[str] | None,
        _option(
            "--role", "COLUMN=ROLE", "Read a node column as number, date, category, tags, text or vector."
        ),
    ] = None
    source: Annotated[str | None, _option("--source", "COLUMN", "The edge column with one end.")] = None
    target: Annotated[str | None, _option("--target", "COLUMN", "The edge column with the other end.")] = None
    weight: Annotated[
        str | None, _option("--weight", "COLUMN", "The edge column with the weights, or 'none'.")
    ] = None
    node_id: Annotated[
        list[str] | None, _option("--node-id", "COLUMN", "The id column of all node tables, or of each.")
    ] = None
    bipartite: Annotated[
        bool, _option("--bipartite", "", "Sources and targets are two kinds of node, with their own ids.")
    ] = False
    header: Annotated[
        list[bool] | None,
        _option("--header/--no-header", "", "Whether the first row holds the column names.", _DIALECT),
    ] = None
    delimiter: Annotated[
        list[str] | None, _option("--delimiter", "MARK", "Such as ';', 'tab' or 'space'.", _DIALECT)
    ] = None
    encoding: Annotated[
        list[str] | None, _option("--encoding", "NAME", "Such as utf-16 or cp1250.", _DIALECT)
    ] = None
    decimal: Annotated[
        list[str] | None, _option("--decimal", "MARK", "The decimal mark, '.' or ','.", _DIALECT)
    ] = None
    sheet: Annotated[
        list[str] | None, _option("--sheet", "NAME", "A workbook's sheet, by name or position.", _DIALECT)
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
        options["roles"] = {}
        for setting in self.roles or ():
            column, _, role = setting.rpartition("=")
            if not column:
                raise InputError(f"--role is {setting!r}. Give COLUMN=ROLE, such as zip=category.")
            options["roles"][column] = role
        return options

    def read(self) -> "Graph":
        from canonode.cli.progress import stage

        options = self.arguments()
        with stage("Reading"):
            from canonode.reading.graph_reader import read_graph

            return read_graph(**options)

    def read_aloud(self) -> "Graph":
        graph = self.read()
        self.say_what_was_read(graph)
        return graph

    def open_store(self) -> "Store":
        from canonode.reading.graph_reader import refuse_reading_options
        from canonode.store.stored_graph import open_store

        refuse_reading_options(self.arguments())
        return open_store(self.edges)

    @staticmethod
    def say_what_was_read(graph: "Graph | Store") -> None:
        for source in graph.sources:
            remark(f"Read {source}")
        for note in graph.notes:
            remark(f"Note: {note}")


def takes_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each of the command's dataclass parameters in its place.

    For `GraphOptions | None`, EDGES may be left out.
    """
    parameters, groups = [], {}
    for own in inspect.signature(command).parameters.values():
        is_optional = own.annotation == GraphOptions | None
        kind = GraphOptions if is_optional else own.annotation
        if not (isinstance(kind, type) and is_dataclass(kind)):
            parameters.append(own)
            continue
        fields = dict(inspect.signature(kind).parameters)
        groups[own.name] = _optional_graph if is_optional else kind, list(fields)
        if is_optional:
            fields["edges"] = fields["edges"].replace(default=None)
        parameters += fields.values()
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        built = {
            own: build(**{name: values.pop(name) for name in names}) for own, (build, names) in groups.items()
        }
        command(**built, **values)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _optional_graph(**values: Any) -> GraphOptions | None:
    if values["edges"] is None and any(values.values()):
        raise InputError("Options for reading a graph are given, but no EDGES. Name the edge file first.")
    return None if values["edges"] is None else GraphOptions(**values)

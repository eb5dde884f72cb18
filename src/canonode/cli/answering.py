"""`similar`, `clusters`, `links` and `labels`: the commands that ask vectors, and print or write a table."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

import canonode as cn
from canonode.cli.flags import takes_groups
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, remark_on_reading, result, results_table
from canonode.cli.progress import stage
from canonode.errors import InputError
from canonode.files.atomic import check_output
from canonode.wording import counted, listed, shown

if TYPE_CHECKING:
    import pyarrow as pa

_ROWS_ON_A_TERMINAL = 30
_ROWS_AT_ONCE = 50_000
_CLUSTERS_DESCRIBED = 50
_TYPICAL_MEMBERS = 3

app = typer.Typer()

VectorsArgument = Annotated[str, typer.Argument(metavar="VECTORS", help="A file of vectors, from any tool.")]
AnswerOutput = Annotated[
    str | None,
    typer.Option("-o", "--output", metavar="OUT", help="Write the table as .parquet, .csv or .tsv."),
]
Count = Annotated[int, typer.Option("-k", metavar="N", help="How many for each node.")]
For = Annotated[str | None, typer.Option("--for", metavar="ID", help="A node. Else every node.")]
Side = Annotated[str | None, typer.Option(metavar="NAME", help="Ask about one side or kind of node.")]
ForRelation = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The kind of link, if there are several: an edge table, say."),
]
Exact = Annotated[
    bool | None,
    typer.Option("--exact/--approximate", help="Compare all pairs, or use an index. Else chosen by size."),
]
Nodes = Annotated[
    list[str] | None, typer.Option(metavar="FILE", help="A node table with columns to show. Repeatable.")
]
Show = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN", help="Put a node column beside each id. Repeatable.")
]


@dataclass(frozen=True)
class AnswerRequest:
    """The options that all four commands take."""

    vectors: str
    output: str | None
    nodes: list[str] | None
    show: list[str] | None

    def check(self, *inputs: str) -> None:
        check_answer_output(self.output, [self.vectors, *(self.nodes or ()), *inputs])

    def ask(
        self, title: str, question: Callable[..., "pa.Table"], *arguments: Any, **options: Any
    ) -> "pa.Table":
        with stage(title):
            return question(
                self.vectors, *arguments, **{"nodes": self.nodes, "show": self.show or (), **options}
            )


def check_answer_output(output: str | None, inputs: list[str]) -> None:
    from canonode.vectors.vector_blocks import TABLE_ENDINGS, checked_ending

    if output is not None:
        checked_ending(output, TABLE_ENDINGS)
        check_output(output, inputs)


def deliver(
    table: "pa.Table", output: str | None, in_full: bool = False, announce: Callable[[str], None] = result
) -> None:
    """Write the table, or print it: on a terminal only its start, unless `in_full`."""
    from canonode.answers.answer_files import write_table

    if output is not None:
        with stage("Writing"):
            write_table(output, table)
        announce(f"Wrote {counted(len(table), 'row')} to {output}")
        return
    is_cut = not in_full and len(table) > _ROWS_ON_A_TERMINAL and sys.stdout and sys.stdout.isatty()
    _print(table[:_ROWS_ON_A_TERMINAL] if is_cut else table)
    if is_cut:
        remark(f"These are the first of {len(table):,} rows. For all, pass -o FILE or use a pipe.")


@app.command(
    epilog="Example: canonode similar vectors.parquet P1001 --nodes products.csv --show title",
    context_settings={"ignore_unknown_options": True},  # An id may be -5.
)
def similar(
    vectors: VectorsArgument,
    node: Annotated[
        str | None, typer.Argument(metavar="[ID]", help="A node. Without it, every node.")
    ] = None,
    k: Count = 10,
    output: AnswerOutput = None,
    nodes: Nodes = None,
    show: Show = None,
    side: Side = None,
    among: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The side of the results, or both. Else the node's own."),
    ] = None,
    exact: Exact = None,
    vector: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Ask about the vectors of this file, in place of an id."),
    ] = None,
) -> None:
    """List the nearest nodes, by cosine, to one node or to each."""
    request = AnswerRequest(vectors, output, nodes, show)
    request.check(*([vector] if vector else []))
    try:
        table = request.ask(
            "Searching", cn.similar, node, k=k, side=side, among=among, exact=exact, vector=vector
        )
    except InputError as error:
        if node and node.startswith("--") and repr(node) in str(error):
            raise InputError(f"No such option or id: {node}. See: canonode similar --help") from error
        raise
    deliver(table, output, in_full=node is not None)


@app.command(epilog="Example: canonode clusters vectors.parquet --nodes products.csv --show title")
def clusters(
    vectors: VectorsArgument,
    k: Annotated[
        int | None, typer.Option("-k", metavar="N", help="How many clusters. Else chosen from the vectors.")
    ] = None,
    output: AnswerOutput = None,
    nodes: Nodes = None,
    show: Show = None,
    side: Side = None,
    seed: Annotated[int, typer.Option(metavar="N", help="The random seed.")] = 0,
) -> None:
    """Put the nodes into groups, numbered from the largest."""
    import numpy as np

    request = AnswerRequest(vectors, output, nodes, show)
    request.check()
    table = request.ask("Clustering", cn.clusters, k=k, side=side, random_state=seed)
    deliver(table, output)
    groups = table["cluster"].to_numpy()
    sizes, typical_first = np.bincount(groups), np.lexsort((-table["cosine"].to_numpy(), groups))
    names = table.column(table.column_names.index("cluster") - len(show) if show else "id")
    hint = "" if k else " For another number, pass -k."
    remark(f"Found {counted(len(sizes), 'cluster')}.{hint} The most typical nodes:")
    for group, members in enumerate(np.split(typical_first, sizes.cumsum()[:-1])[:_CLUSTERS_DESCRIBED]):
        first = members[:_TYPICAL_MEMBERS]
        # A column to show is blank for the other kinds of node.
        pairs = zip(names.take(first).to_pylist(), table["id"].take(first).to_pylist(), strict=True)
        typical = [node if name is None else name for name, node in pairs]
        sides = table["side"].take(members).unique().to_pylist() if "side" in table.column_names else []
        kind = f" of {shown(sides[0])}" if len(sides) == 1 and side is None else ""
        remark(f"  {group} ({counted(len(members), 'node')}{kind}): {listed(typical)}")


@app.command(epilog="Example: canonode links vectors.parquet bought_together.csv --for P1001")
@takes_groups
def links(
    vectors: VectorsArgument,
    files: GraphOptions,
    k: Count = 10,
    node: For = None,
    output: AnswerOutput = None,
    show: Show = None,
    side: Side = None,
    exact: Exact = None,
    for_relation: ForRelation = None,
) -> None:
    """Suggest links that do not exist yet, from given vectors. See also: recommend."""
    from canonode.links.one_relation import one_relation

    request = AnswerRequest(vectors, output, files.nodes, show)
    request.check(*files.files)
    graph = files.read_aloud()
    remark_on_reading((), one_relation(graph, for_relation).notes)
    question = {"node": node, "side": side, "nodes": files.tables_to_show(graph, show)}
    table = request.ask(
        "Searching", cn.suggest_links, graph, k=k, exact=exact, relation=for_relation, **question
    )
    deliver(table, output, in_full=node is not None)


@app.command(epilog="Example: canonode labels vectors.parquet --labels known.csv --label topic -o topics.csv")
def labels(
    vectors: VectorsArgument,
    labels: Annotated[str, typer.Option(metavar="FILE", help="A table of ids and the known labels.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="Its column of labels. Blank is unknown.")],
    node_id: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its column of ids.")] = None,
    gaps: Annotated[
        list[str] | None,
        typer.Option("--gap", metavar="WORD", help="A cell that means no label, in place of NA and -1."),
    ] = None,
    output: AnswerOutput = None,
    nodes: Nodes = None,
    show: Show = None,
    side: Side = None,
) -> None:
    """Predict a label for each node that has none, with a confidence."""
    from canonode.answers.answer_tables import detail_of

    request = AnswerRequest(vectors, output, nodes, show)
    request.check(labels)
    table = request.ask(
        "Predicting", cn.predict_labels, labels, label=label, node_id=node_id, gaps=gaps or None, side=side
    )
    deliver(table, output)
    remark(detail_of(table, "summary"))


def _print(table: "pa.Table") -> None:
    from canonode.answers.answer_tables import FIGURES
    from canonode.tables.cells import as_text

    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        columns = [
            [f"{cell:.3f}" if name in FIGURES else as_text(cell) or "" for cell in cells]
            for name, cells in table[start : start + _ROWS_AT_ONCE].to_pydict().items()
        ]
        rows = list(zip(*columns, strict=True))
        results_table(rows if start else [tuple(table.column_names), *rows])

"""The options of `similar`, `clusters`, `links` and `labels`."""

from typing import Annotated

import typer

from canonode.cli.graph_options import GraphOptions, takes_groups

app = typer.Typer()

VectorsArgument = Annotated[str, typer.Argument(metavar="VECTORS", help="A file of vectors, from any tool.")]
AnswerOutput = Annotated[
    str | None,
    typer.Option("-o", "--output", metavar="OUT", help="Write the table as .parquet, .csv or .tsv."),
]
Count = Annotated[int, typer.Option("-k", metavar="N", help="How many for each node.")]
Side = Annotated[str | None, typer.Option(metavar="NAME", help="Ask about one side of a bipartite graph.")]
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
) -> None:
    """List the nearest nodes, by cosine, to one node or to each."""
    from canonode.cli.answering import AnswerRequest, run_similar

    run_similar(AnswerRequest(vectors, output, nodes, show), node, k=k, side=side, among=among, exact=exact)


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
    from canonode.cli.answering import AnswerRequest, run_clusters

    run_clusters(AnswerRequest(vectors, output, nodes, show), k=k, side=side, random_state=seed)


@app.command(epilog="Example: canonode links vectors.parquet bought_together.csv --for P1001")
@takes_groups
def links(
    vectors: VectorsArgument,
    graph: GraphOptions,
    k: Count = 10,
    node: Annotated[str | None, typer.Option("--for", metavar="ID", help="A node. Else every node.")] = None,
    output: AnswerOutput = None,
    show: Show = None,
    side: Side = None,
    exact: Exact = None,
) -> None:
    """Suggest links that do not exist yet, for one node or for each."""
    from canonode.cli.answering import AnswerRequest, run_links

    run_links(AnswerRequest(vectors, output, graph.nodes, show), graph, node, k=k, side=side, exact=exact)


@app.command(epilog="Example: canonode labels vectors.parquet --labels known.csv --label topic -o topics.csv")
def labels(
    vectors: VectorsArgument,
    labels: Annotated[str, typer.Option(metavar="FILE", help="A table of ids and the known labels.")],
    label: Annotated[str, typer.Option(metavar="COLUMN", help="Its column of labels. Blank is unknown.")],
    node_id: Annotated[str | None, typer.Option(metavar="COLUMN", help="Its column of ids.")] = None,
    output: AnswerOutput = None,
    nodes: Nodes = None,
    show: Show = None,
    side: Side = None,
) -> None:
    """Predict a label for each node that has none, with a confidence."""
    from canonode.cli.answering import AnswerRequest, run_labels

    run_labels(AnswerRequest(vectors, output, nodes, show), labels, label=label, node_id=node_id, side=side)

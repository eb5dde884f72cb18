"""The options of `evaluate` and `check`."""

from typing import Annotated, Any

import typer

from canonode.cli.graph_options import GraphOptions, takes_groups
from canonode.cli.model_options import ModelOptions

app = typer.Typer()

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def _for_labels(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, rich_help_panel="Reading the labels", show_default=False
    )


@app.command(epilog="Example: canonode evaluate vectors.parquet --labels nodes.csv --label topic")
def evaluate(
    vectors: Annotated[
        str,
        typer.Argument(metavar="VECTORS", help="From any tool: Parquet, CSV, TSV, npz or word2vec text."),
    ],
    labels: Annotated[
        str, typer.Option(metavar="FILE", help="A node table, joined by id; or a graph file or store.")
    ],
    label: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="The column of labels: a header, or a position from 0."),
    ] = None,
    task: Annotated[
        str, typer.Option(metavar="NAME", help="auto, classification, regression or clustering.")
    ] = "auto",
    splits: Annotated[int, typer.Option(metavar="N", min=1, max=1000, help="How many random splits.")] = 5,
    seed: Annotated[int, typer.Option(metavar="N", min=0, max=2**32 - 1, help="The random seed.")] = 0,
    as_json: Json = False,
    node_id: Annotated[str | None, _for_labels("--node-id", "COLUMN", "The id column.")] = None,
    header: Annotated[
        bool | None, _for_labels("--header/--no-header", "", "Whether the first row holds the column names.")
    ] = None,
    delimiter: Annotated[str | None, _for_labels("--delimiter", "MARK", "Such as ';' or 'tab'.")] = None,
    encoding: Annotated[str | None, _for_labels("--encoding", "NAME", "Such as utf-16 or cp1250.")] = None,
    decimal: Annotated[str | None, _for_labels("--decimal", "MARK", "The decimal mark, '.' or ','.")] = None,
    sheet: Annotated[str | None, _for_labels("--sheet", "NAME", "A workbook's sheet.")] = None,
) -> None:
    """Score how well vectors predict a label, beside a trivial guess."""
    from canonode.cli.judging import print_evaluation

    given = {"node_id": node_id, "header": header, "delimiter": delimiter, "encoding": encoding}
    given |= {"decimal": decimal, "sheet": sheet}
    print_evaluation(
        vectors, labels, as_json, label=label, task=task, n_splits=splits, random_state=seed, **given
    )


@app.command(epilog="Example: canonode check edges.csv --nodes nodes.csv")
@takes_groups
def check(
    graph: GraphOptions,
    model: ModelOptions,
    hidden: Annotated[float, typer.Option(metavar="SHARE", help="The share of the edges to hide.")] = 0.1,
    as_json: Json = False,
) -> None:
    """Judge a method without labels: hide edges, fit, and see if the vectors find them."""
    from canonode.cli.judging import print_verdict

    print_verdict(graph, model, hidden, as_json)

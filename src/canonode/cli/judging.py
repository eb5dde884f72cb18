"""`inspect`, `evaluate` and `check`: the commands that examine files or vectors, and print what they find."""

from typing import Annotated, Any

import typer

import canonode as cn
from canonode.cli.answering import ForRelation
from canonode.cli.flags import flag, takes_groups
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark_on_reading, result, result_json, results_table
from canonode.cli.model_options import ModelOptions
from canonode.cli.next_steps import print_prose, print_uses_of_check
from canonode.cli.process import importing
from canonode.cli.progress import stage
from canonode.parameters import check_number

app = typer.Typer()

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_LABELS = "Reading the labels"


@app.command()
@takes_groups
def inspect(files: GraphOptions) -> None:
    """Show how the files are understood, and what is dropped or merged."""
    graph = files.read()
    with stage("Inspecting"):
        sections = cn.inspect_graph(graph)
    for number, (title, rows) in enumerate(sections.items()):
        if number:
            result()
        result(title)
        results_table(rows)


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
    node_id: Annotated[str | None, flag("--node-id", "COLUMN", "The id column.", _LABELS)] = None,
    header: Annotated[
        bool | None,
        flag("--header/--no-header", "", "Whether the first row holds the column names.", _LABELS),
    ] = None,
    delimiter: Annotated[str | None, flag("--delimiter", "MARK", "Such as ';' or 'tab'.", _LABELS)] = None,
    encoding: Annotated[str | None, flag("--encoding", "NAME", "Such as utf-16 or cp1250.", _LABELS)] = None,
    decimal: Annotated[
        str | None, flag("--decimal", "MARK", "The decimal mark, '.' or ','.", _LABELS)
    ] = None,
    sheet: Annotated[str | None, flag("--sheet", "NAME", "A workbook's sheet.", _LABELS)] = None,
    gaps: Annotated[
        list[str] | None, flag("--gap", "WORD", "A cell that means no label, in place of NA and -1.", _LABELS)
    ] = None,
) -> None:
    """Score how well vectors predict a label, beside a trivial guess."""
    given: dict[str, Any] = {
        "node_id": node_id,
        "header": header,
        "delimiter": delimiter,
        "encoding": encoding,
    }
    given |= {"decimal": decimal, "sheet": sheet, "gaps": gaps or None}
    with stage("Scoring"):
        with importing():
            from canonode.evaluation.scores import metric_rows, protocol_lines

        evaluation = cn.evaluation.evaluate(
            vectors, labels, label=label, task=task, n_splits=splits, random_state=seed, **given
        )
    remark_on_reading(evaluation.sources, evaluation.notes)
    if as_json:
        result_json(evaluation.to_dict())
        return
    for line in protocol_lines(evaluation):
        result(line)
    result()
    results_table(metric_rows(evaluation))


@app.command(epilog="Example: canonode check edges.csv --nodes nodes.csv")
@takes_groups
def check(
    files: GraphOptions,
    options: ModelOptions,
    hidden: Annotated[float, typer.Option(metavar="SHARE", help="The share of the edges to hide.")] = 0.1,
    for_relation: ForRelation = None,
    as_json: Json = False,
) -> None:
    """Say what a method's vectors are good for: hide edges, fit, and see if they find them."""
    check_number("--hidden", hidden, positive=True, below=1)
    with stage("Starting"):
        with importing():
            from canonode.evaluation.verdict import score_rows
            from canonode.pipeline.graph_input import GraphInput
            from canonode.pipeline.planning import require_memory_to_check

        model = options.build()
        require_memory_to_check(model, GraphInput(files.arguments()))
    graph = files.read_aloud()
    require_memory_to_check(model, GraphInput({"edges": graph}))
    with stage("Fitting without the hidden edges") as show_epoch:
        verdict = cn.evaluation.check(
            graph,
            model,
            hidden=hidden,
            relation=for_relation,
            random_state=model.get_params()["random_state"],
            on_epoch=show_epoch,
        )
    if as_json:
        result_json(verdict.to_dict())
        return
    result(verdict.headline)
    if rows := score_rows(verdict):
        result()
        results_table(rows)
    result()
    print_prose(" ".join(verdict.details))
    print_uses_of_check(verdict, graph, files, options)

"""`evaluate` and `check`: the commands that judge vectors, in a table or as JSON."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

import canonode as cn
from canonode.cli.answering import ForRelation
from canonode.cli.flags import flag, takes_groups
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark_on_reading, result, result_json, results_table
from canonode.cli.model_options import ModelOptions
from canonode.cli.next_steps import print_prose, print_uses_of_check
from canonode.cli.progress import stage
from canonode.parameters import check_number
from canonode.wording import counted

if TYPE_CHECKING:
    from canonode.evaluation.scores import Evaluation, Spread

app = typer.Typer()

Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

_LABELS = "Reading the labels"
# Each metric's title, and the guess that stands beside it.
_METRICS = {
    "accuracy": ("accuracy", "the commonest class"),
    "macro_f1": ("macro F1", "the commonest class"),
    "roc_auc": ("ROC AUC", "the commonest class"),
    "nmi": ("clustering NMI", "shuffled clusters"),
    "ari": ("clustering ARI", "shuffled clusters"),
    "r2": ("R²", "the mean"),
    "mae": ("mean absolute error", "the mean"),
}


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
) -> None:
    """Score how well vectors predict a label, beside a trivial guess."""
    given: dict[str, Any] = {
        "node_id": node_id,
        "header": header,
        "delimiter": delimiter,
        "encoding": encoding,
    }
    given |= {"decimal": decimal, "sheet": sheet}
    with stage("Scoring"):
        evaluation = cn.evaluation.evaluate(
            vectors, labels, label=label, task=task, n_splits=splits, random_state=seed, **given
        )
    remark_on_reading(evaluation.sources, evaluation.notes)
    if as_json:
        result_json(evaluation.to_dict())
        return
    for line in _protocol(evaluation):
        result(line)
    result()
    rows: list[tuple[str, ...]] = [("", "vectors", "baseline", "")]
    for name, spread in evaluation.metrics.items():
        title, guess = _METRICS[name]
        rows.append((title, _shown(spread), _shown(evaluation.baselines[name]), guess))
    results_table(rows)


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
        from canonode.evaluation.grading import FEWEST_PAIRS
        from canonode.pipeline.graph_input import GraphInput
        from canonode.pipeline.planning import require_memory_to_check

        model = options.build()
        require_memory_to_check(model, GraphInput(files.arguments()))
    graph = files.read_aloud()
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
    # Scores from a handful of pairs would look like a verdict.
    if verdict.n_scored >= FEWEST_PAIRS:
        rows = [
            (name, *(f"{value:.3f}" for value in (auc, verdict.recalls[name], precision)))
            for name, (auc, precision) in verdict.scores.items()
        ]
        result()
        results_table([("", "AUC", "recall@10", "average precision"), *rows])
    result()
    print_prose(" ".join(verdict.details))
    print_uses_of_check(verdict, graph, files, options)


def _protocol(evaluation: "Evaluation") -> list[str]:
    classes = f" in {evaluation.n_classes:,} classes" if evaluation.n_classes else ""
    runs = counted(evaluation.n_splits, "split" if evaluation.n_test else "run")
    sizes = f"{evaluation.n_train:,} training, {evaluation.n_validation:,} validation"
    return [
        f"{evaluation.task.capitalize()} of {evaluation.label!r}: {evaluation.n_scored:,} nodes{classes}; "
        f"{evaluation.n_labelled:,} of {evaluation.n_nodes:,} have a label.",
        f"Mean ± standard deviation over {runs}"
        + (f" into {sizes} and {evaluation.n_test:,} test nodes." if evaluation.n_test else "."),
    ]


def _shown(spread: "Spread") -> str:
    form = ",.0f" if abs(spread.mean) >= 1000 else ".3f"
    return f"{spread.mean:z{form}} ± {spread.std:{form}}"

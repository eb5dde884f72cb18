"""`evaluate` and `check`: call the library, and print a table or JSON."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, result, results_table
from canonode.cli.model_options import ModelOptions
from canonode.cli.progress import stage
from canonode.parameters import check_number
from canonode.wording import counted

if TYPE_CHECKING:
    from canonode.evaluation.scores import Evaluation, Spread
    from canonode.methods.base import Embedder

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


def print_evaluation(vectors: str, labels: str, as_json: bool, **settings: Any) -> None:
    with stage("Scoring"):
        from canonode.evaluation.scores import evaluate

        evaluation = evaluate(vectors, labels, **settings)
    for source in evaluation.sources:
        remark(f"Read {source}")
    for note in evaluation.notes:
        remark(f"Note: {note}")
    if as_json:
        _print_json(evaluation.to_dict())
        return
    for line in _protocol(evaluation):
        result(line)
    result()
    rows: list[tuple[str, ...]] = [("", "vectors", "baseline", "")]
    for name, spread in evaluation.metrics.items():
        title, guess = _METRICS[name]
        rows.append((title, _shown(spread), _shown(evaluation.baselines[name]), guess))
    results_table(rows)


def print_verdict(files: GraphOptions, options: ModelOptions, hidden: float, as_json: bool) -> None:
    check_number("--hidden", hidden, positive=True, below=1)
    with stage("Starting"):
        from canonode.evaluation.verdict import check

        model = options.build()
    _require_memory(model, files)
    graph = files.read_aloud()
    with stage("Fitting without the hidden edges") as show_epoch:
        verdict = check(graph, model, hidden=hidden, random_state=model._draw_seed(), on_epoch=show_epoch)
    if as_json:
        _print_json(verdict.to_dict())
        return
    result(verdict.headline)
    if verdict.scores:
        result()
        scores = [(name, *(f"{value:.3f}" for value in score)) for name, score in verdict.scores.items()]
        results_table([("", "AUC", "average precision"), *scores])
    result()
    for sentence in verdict.details:
        result(sentence)


def _require_memory(model: Embedder, files: GraphOptions) -> None:
    from canonode.cli.planning import guessed_size
    from canonode.pipeline.estimating import estimate
    from canonode.scale.memory_plan import BASELINE_BYTES, Budget, Size
    from canonode.store.stored_graph import is_store

    size = Size.of(files.open_store()) if is_store(files.edges) else guessed_size(estimate(files.arguments()))
    Budget.of(None).require(
        BASELINE_BYTES + model._whole_bytes(size),
        f"Checking about {size.n_nodes:,} nodes, which is done in memory,",
        "check a part of the graph",
    )


def _protocol(evaluation: Evaluation) -> list[str]:
    classes = f" in {evaluation.n_classes:,} classes" if evaluation.n_classes else ""
    runs = counted(evaluation.n_splits, "split" if evaluation.n_test else "run")
    sizes = f"{evaluation.n_train:,} training, {evaluation.n_validation:,} validation"
    return [
        f"{evaluation.task.capitalize()} of {evaluation.label!r}: {evaluation.n_scored:,} nodes{classes}; "
        f"{evaluation.n_labelled:,} of {evaluation.n_nodes:,} have a label.",
        f"Mean ± standard deviation over {runs}"
        + (f" into {sizes} and {evaluation.n_test:,} test nodes." if evaluation.n_test else "."),
    ]


def _shown(spread: Spread) -> str:
    form = ",.0f" if abs(spread.mean) >= 1000 else ".3f"
    return f"{spread.mean:z{form}} ± {spread.std:{form}}"


def _print_json(values: dict[str, Any]) -> None:
    for line in json.dumps(values, indent=2).splitlines():
        result(line)

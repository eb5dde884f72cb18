"""`similar`, `clusters`, `links` and `labels`: check, ask the library, and print or write the table."""

from __future__ import annotations

import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from canonode.answers.answer_files import check_table_path, write_table
from canonode.answers.answer_tables import FIGURES, detail_of
from canonode.answers.clustering import clusters
from canonode.answers.labelling import predict_labels
from canonode.answers.pairs import similar, suggest_links
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, result, results_table
from canonode.cli.progress import stage
from canonode.errors import InputError
from canonode.files.atomic import check_output
from canonode.tables.cells import as_text
from canonode.wording import counted, listed

_ROWS_ON_A_TERMINAL = 30
_ROWS_AT_ONCE = 50_000
_CLUSTERS_DESCRIBED = 50
_TYPICAL_MEMBERS = 3


@dataclass(frozen=True)
class AnswerRequest:
    """The options that all four commands take."""

    vectors: str
    output: str | None
    nodes: list[str] | None
    show: list[str] | None

    def check(self, *inputs: str) -> None:
        if self.output is not None:
            check_table_path(self.output)
            check_output(self.output, [self.vectors, *(self.nodes or ()), *inputs])

    def ask(self, title: str, question: Callable[..., pa.Table], *arguments: Any, **options: Any) -> pa.Table:
        with stage(title):
            return question(
                self.vectors, *arguments, **{"nodes": self.nodes, "show": self.show or (), **options}
            )

    def deliver(self, table: pa.Table, in_full: bool = False) -> None:
        if self.output is not None:
            with stage("Writing"):
                write_table(self.output, table)
            result(f"Wrote {counted(len(table), 'row')} to {self.output}")
            return
        is_cut = not in_full and len(table) > _ROWS_ON_A_TERMINAL and sys.stdout and sys.stdout.isatty()
        _print(table[:_ROWS_ON_A_TERMINAL] if is_cut else table)
        if is_cut:
            remark(f"These are the first of {len(table):,} rows. For all, pass -o FILE or use a pipe.")


def run_similar(request: AnswerRequest, node: str | None, **options: Any) -> None:
    request.check()
    try:
        table = request.ask("Searching", similar, node, **options)
    except InputError as error:
        if node and node.startswith("--") and repr(node) in str(error):
            raise InputError(f"No such option or id: {node}. See: canonode similar --help") from error
        raise
    request.deliver(table, in_full=node is not None)


def run_links(request: AnswerRequest, files: GraphOptions, node: str | None, **options: Any) -> None:
    request.check(*files.files)
    graph = files.read_aloud()
    # The graph's columns were read with the user's dialect, but lack the label and what was ignored.
    held = [] if graph.columns is None else graph.columns.column_names
    nodes = None if set(request.show or ()) <= set(held) else request.nodes
    table = request.ask("Searching", suggest_links, graph, node=node, nodes=nodes, **options)
    request.deliver(table, in_full=node is not None)


def run_clusters(request: AnswerRequest, **options: Any) -> None:
    request.check()
    table = request.ask("Clustering", clusters, **options)
    request.deliver(table)
    groups = table["cluster"].to_numpy()
    sizes, typical_first = np.bincount(groups), np.lexsort((-table["cosine"].to_numpy(), groups))
    names = table.column(table.column_names.index("cluster") - len(request.show) if request.show else "id")
    hint = "" if options["k"] else " For another number, pass -k."
    remark(f"Found {counted(len(sizes), 'cluster')}.{hint} The most typical nodes:")
    for group, members in enumerate(np.split(typical_first, sizes.cumsum()[:-1])[:_CLUSTERS_DESCRIBED]):
        typical = names.take(members[:_TYPICAL_MEMBERS]).to_pylist()
        remark(f"  {group} ({counted(len(members), 'node')}): {listed(typical)}")


def run_labels(request: AnswerRequest, labels: str, **options: Any) -> None:
    request.check(labels)
    table = request.ask("Predicting", predict_labels, labels, **options)
    request.deliver(table)
    remark(detail_of(table, "summary"))


def _print(table: pa.Table) -> None:
    for start in range(0, max(len(table), 1), _ROWS_AT_ONCE):
        columns = [
            [f"{cell:.3f}" if name in FIGURES else as_text(cell) or "" for cell in cells]
            for name, cells in table[start : start + _ROWS_AT_ONCE].to_pydict().items()
        ]
        rows = list(zip(*columns, strict=True))
        results_table(rows if start else [tuple(table.column_names), *rows])

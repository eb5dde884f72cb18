"""Loading a sweep's data sets, and finding its mistakes before the hours that it takes."""

from __future__ import annotations

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import numpy as np

from canonode.bench.method_specs import MethodSpec
from canonode.bench.sweep import Dataset
from canonode.datasets.named import DownloadError, load_dataset
from canonode.errors import InputError
from canonode.evaluation.probes import usable_split
from canonode.graph.record import Graph
from canonode.pipeline.graph_input import GraphInput
from canonode.pipeline.progress_events import ProgressCallback
from canonode.tables.options import option
from canonode.wording import reading_lines


def load_datasets(
    own: GraphInput | None, names: Sequence[str], n_seeds: int, tell: ProgressCallback
) -> list[Dataset]:
    """One that cannot be downloaded keeps its place in the table, with the reason."""
    datasets = []
    if own is not None:
        tell("stage", "Reading")
        graph = own.read()
        for line in reading_lines(graph.sources, graph.notes):
            tell("remark", line)
        datasets.append(
            Dataset(Path(own.edges).name if isinstance(own.edges, str | PathLike) else "graph", graph)
        )
    for name in dict.fromkeys(name.lower() for name in names or ([] if own else ["cora"])):
        tell("stage", f"Loading {name}")
        try:
            datasets.append(Dataset(name, load_dataset(name), name))
        except DownloadError as error:
            datasets.append(Dataset(name, None, name, str(error)))
    if all(dataset.graph is None for dataset in datasets):
        raise InputError(datasets[0].problem)
    for dataset in datasets:
        if dataset.graph is not None:
            _check_labels(dataset.title, dataset.graph, n_seeds)
    return datasets


def check_specs(
    specs: Sequence[MethodSpec], datasets: Sequence[Dataset], use_recipes: bool, device: str
) -> None:
    for spec in specs:
        spec.source_digest()
        recipes = {spec.recipe_for(dataset.name) if use_recipes else None for dataset in datasets}
        for recipe in () if spec.function else recipes or {None}:
            spec.build(recipe, 0, device)


def _check_labels(title: str, graph: Graph, n_seeds: int) -> None:
    if graph.labels is None:
        raise InputError(f"{title} has no labels to score against. Name their column with {option('label')}.")
    labels = graph.labels[graph.labels >= 0]
    if 2 * (n_classes := len(np.unique(labels))) > len(labels) >= 10:
        raise InputError(
            f"{title} has {n_classes:,} classes among {len(labels):,} labelled nodes, so most cannot be "
            f"learned. Give {option('label')} a column of categories."
        )
    for seed in range(n_seeds):
        try:
            usable_split(graph, seed)
        except InputError as error:
            raise InputError(f"{title}, seed {seed}: {error}") from error

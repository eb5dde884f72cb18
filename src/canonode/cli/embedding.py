"""`embed` and `transform`: check, read, compute, write, and say what happened."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark, result
from canonode.cli.model_options import ModelOptions
from canonode.cli.progress import stage
from canonode.errors import InputError
from canonode.graph import Graph
from canonode.io.atomic import atomic_output, check_output
from canonode.io.vectors import check_vector_path, write_vectors
from canonode.io.wording import counted

if TYPE_CHECKING:
    from canonode.methods.base import Embedder, Vectors


def embed_files(
    files: GraphOptions, options: ModelOptions, output: str, model_path: str | None = None
) -> tuple[Graph, Vectors]:
    start = time.perf_counter()
    _check_outputs(output, model_path, files.files)
    with stage("Starting"):
        model = options.build()
    graph = files.read_aloud()
    with stage("Fitting") as show_epoch:
        vectors = model.fit_transform(graph, on_epoch=show_epoch)
    for note in model.notes_:
        remark(f"Note: {note}")
    with stage("Writing"), _saved_with_the_vectors(model, model_path):
        write_vectors(output, graph, vectors)
    _close(model, graph, vectors, start, output + (f" and the model to {model_path}" if model_path else ""))
    return graph, vectors


def transform_files(model_path: str, files: GraphOptions, output: str, device: str | None) -> None:
    start = time.perf_counter()
    _check_outputs(output, None, [model_path, *files.files])
    with stage("Loading the model"):
        from canonode.methods.registry import load

        model = load(model_path)
        if device is not None:
            model.set_params(device=device)._check_parameters()
    graph = files.read_aloud()
    with stage("Transforming"):
        vectors = model.transform(graph)
    with stage("Writing"):
        write_vectors(output, graph, vectors)
    _close(model, graph, vectors, start, output)


def _check_outputs(output: str, model_path: str | None, inputs: list[str]) -> None:
    check_vector_path(output)
    check_output(output, inputs)
    if model_path is None:
        return
    check_output(model_path, inputs)
    try:
        check_output(model_path, [output])
    except InputError as error:
        raise InputError(
            f"-o {output} and --save-model {model_path} are the same file. Give each its own name."
        ) from error


@contextmanager
def _saved_with_the_vectors(model: Embedder, path: str | None) -> Iterator[None]:
    """Put the model in place only once the block has finished, so that an earlier pair still matches."""
    if path is None:
        yield
        return
    with atomic_output(path) as pending:
        try:
            model.save(pending)
        except InputError as error:
            # The outer block words a failed write again, with the user's name for the file.
            raise (error.__cause__ if isinstance(error.__cause__, OSError) else error) from None
        yield


def _close(model: Embedder, graph: Graph, vectors: Vectors, start: float, destination: str) -> None:
    result(f"Model: {model.summary_}")
    result(
        f"Embedded {counted(graph.n_nodes, 'node')} and {counted(graph.n_edges, 'edge')} in "
        f"{time.perf_counter() - start:.1f} s. Wrote vectors of {counted(vectors.shape[1], 'dimension')} "
        f"to {destination}"
    )

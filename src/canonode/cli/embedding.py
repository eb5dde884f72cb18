"""`embed`, `transform` and `report`: check, read, compute, write, and say what happened."""

from __future__ import annotations

from typing import TYPE_CHECKING

from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark
from canonode.cli.model_options import ModelOptions
from canonode.cli.outputs import Outputs
from canonode.cli.progress import stage
from canonode.cli.reporting import report_aloud
from canonode.cli.scale_options import ScaleOptions
from canonode.scale.distributed.launch import rank_and_count
from canonode.store.stored_graph import is_store, own_files
from canonode.vectors.vector_files import write_vectors

if TYPE_CHECKING:
    from canonode.methods.base import Embedder


def embed_files(files: GraphOptions, options: ModelOptions, outputs: Outputs, scale: ScaleOptions) -> None:
    _check(outputs, files.files, scale)
    with stage("Starting"):
        model = options.build()
    _run(model, files, outputs, scale)


def transform_files(
    model_path: str, files: GraphOptions, outputs: Outputs, device: str | None, scale: ScaleOptions
) -> None:
    _check(outputs, [model_path, *files.files], scale)
    with stage("Loading the model"):
        from canonode.methods.registry import load

        model = load(model_path)
        if device is not None:
            model.set_params(device=device)._check_parameters()
    _run(model, files, outputs, scale)


def _check(outputs: Outputs, inputs: list[str], scale: ScaleOptions) -> None:
    scale.check()
    if rank_and_count()[0] == 0:
        outputs.check(
            [*inputs, *(str(file) for path in filter(is_store, inputs) for file in own_files(path))]
        )


def _run(model: Embedder, files: GraphOptions, outputs: Outputs, scale: ScaleOptions) -> None:
    """Fit the model unless it is fitted, and write the graph's vectors."""
    from canonode.cli.planning import plan_in_memory
    from canonode.cli.row_blocks import run_in_blocks
    from canonode.methods.base import Scalable
    from canonode.scale.memory_plan import Budget

    plan = plan_in_memory(model, files, outputs, scale)
    if plan is None:
        assert isinstance(model, Scalable)
        run_in_blocks(model, files, outputs, scale)
        return
    graph = files.read_aloud()
    remark(plan)
    if model.__sklearn_is_fitted__():
        with stage("Transforming"):
            vectors = model.transform(graph)
    else:
        with stage("Fitting") as show_epoch:
            vectors = model.fit_transform(graph, on_epoch=show_epoch)
        for note in model.notes_:
            remark(f"Note: {note}")
    if outputs.keeps_vectors:
        with stage("Writing"), outputs.saving(model):
            write_vectors(outputs.vectors, graph, vectors)
        outputs.announce(model, graph.n_nodes, graph.n_edges, vectors.shape[1])
    if outputs.report is not None:
        from canonode.report.subject import Subject

        subject = Subject.of(model, graph, vectors, Budget.of(scale.memory_bytes))
        del vectors
        report_aloud(subject, outputs)

"""`embed_to`: a graph of any size to a file of vectors."""

from __future__ import annotations

import copy
import os
from pathlib import Path
from typing import Any

from canonode.errors import InputError
from canonode.files.allowance import NoRoomError, keeping_to
from canonode.files.atomic import expanded
from canonode.kernels.hardware import auto_meaning
from canonode.methods.base import Embedder, EpochCallback, Scalable
from canonode.methods.introspection import (
    check_before_fitting,
    check_parameters,
    device_of,
    remembered_reading,
)
from canonode.methods.registry import unfitted_model
from canonode.pipeline.graph_input import GraphInput
from canonode.pipeline.outputs import Outputs
from canonode.pipeline.planning import may_work_in_memory, plan_in_memory
from canonode.pipeline.preparing import memory_limit
from canonode.pipeline.progress_events import ProgressCallback, unheard
from canonode.pipeline.row_blocks import run_in_blocks
from canonode.pipeline.run import Run
from canonode.reading.graph_reader import READING_OPTIONS, converted_object
from canonode.report.subject import Subject
from canonode.scale.distributed.launch import rank_and_count
from canonode.scale.memory_plan import Budget
from canonode.tables.options import option
from canonode.vectors.vector_files import write_vectors


def embed_to(
    edges: Any,
    to: str | os.PathLike[str] | None,
    method: str | Embedder = "auto",
    *,
    memory: str | float | None = None,
    scratch: str | os.PathLike[str] | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    save_model: str | os.PathLike[str] | None = None,
    report: str | os.PathLike[str] | None = None,
    align_to: Any = None,
    on_epoch: EpochCallback | None = None,
    on_progress: ProgressCallback | None = None,
    **options: Any,
) -> Embedder:
    """Write a vector for each node, working in memory or in row blocks, and return the fitted model.

    Under torchrun, every rank makes the same call with a store. Rank 0 writes, and gets the callbacks.

    Args:
        edges: A store, a `Graph`, or whatever `read_graph` takes.
        to: The file for the vectors: .parquet, .csv, .tsv or .npz. None writes only the model or the report.
        method: A method's name or an estimator, which is left as it is. A fitted one is not fitted again,
            and the graph is read as at its fit where no option says otherwise.
        memory: The most that this process may use, in bytes or such as "6GB". None takes most free memory.
        scratch: The folder for what does not fit in memory. By default the checkpoint, or beside `to`.
        checkpoint: A folder for the progress of a fit. The same call resumes a stopped one.
        save_model: A file for the fitted model.
        report: A file for the HTML report.
        align_to: As in `Embedder.fit`.
        on_epoch: As in `Embedder.fit`.
        on_progress: Is called with a kind and a line of text, for all that the command line shows. The kind
            is "stage", "remark", "result", or "error" just before a silent rank ends this process.
        **options: Those of `read_graph`, such as `nodes`, and those of `make_model`, such as `recipe`.

    Raises:
        InputError: For input that cannot be used, and for work that does not fit the memory or the disk.
        LostRankError: When another rank has stopped.

    Examples:
        >>> fitted = cn.embed_to("bought_together.csv", "out.parquet", nodes="products.csv", n_components=16)
        >>> cn.read_vectors("out.parquet").vectors.shape
        (480, 16)
    """
    reading = {name: options.pop(name) for name in READING_OPTIONS if name in options}
    model = _own_model(method, options)
    remembered = remembered_reading(model)
    edges = edges if reading else converted_object(edges, remembered) or edges
    graph = GraphInput({"edges": edges, **reading}, remembered)
    outputs = Outputs(*(None if path is None else os.fspath(path) for path in (to, save_model, report)))
    run = Run(
        graph=graph,
        outputs=outputs,
        fits=not model.__sklearn_is_fitted__(),
        budget=Budget.of(memory_limit(memory)),
        scratch=_folder("scratch", scratch),
        checkpoint=_folder("checkpoint", checkpoint),
        align_to=align_to,
        tell=on_progress or unheard,
        on_epoch=on_epoch,
    )
    if not outputs.wanted:
        raise InputError("There is nothing to write. Give a file for the vectors, the model or the report.")
    if run.checkpoint is not None and not run.fits:
        raise InputError("The model is fitted already, and only a fit can resume. Leave the checkpoint out.")
    if align_to is not None and not run.fits:
        raise InputError(f"The model is fitted already, and keeps its own space. Drop {option('align_to')}.")
    if rank_and_count()[0] == 0:
        outputs.check([*graph.files, *([align_to] if isinstance(align_to, str | os.PathLike) else [])])
    with auto_meaning(device_of(model)), keeping_to(run.budget.size, run.budget.is_given):
        if not (may_work_in_memory(model, run) and _ran_in_memory(model, run)):
            assert isinstance(model, Scalable)
            run_in_blocks(model, run)
    return model


def _own_model(method: str | Embedder, parameters: dict[str, Any]) -> Embedder:
    """A checked model that the run may change."""
    if isinstance(method, Embedder) and method.__sklearn_is_fitted__():
        if fixed := sorted(parameters.keys() - {"device"}):
            raise InputError(f"The model is fitted already, so it takes only device=. Drop {fixed[0]}=.")
        model = copy.copy(method)
        model.set_params(**parameters)
        check_parameters(model)
    else:
        model = unfitted_model(method, parameters)
        check_before_fitting(model)
    return model


def _folder(name: str, given: str | os.PathLike[str] | None) -> Path | None:
    if given is None:
        return None
    # A shell leaves the ~ in --scratch=~/big alone.
    folder = expanded(given)
    if not os.fspath(given) or (folder.exists() and not folder.is_dir()):
        raise InputError(
            f"{option(name)} is {os.fspath(given)!r}, which is not a folder. Give a folder, or a new name."
        )
    return folder


def _ran_in_memory(model: Embedder, run: Run) -> bool:
    """False, with nothing written, if reading shows that the work is for row blocks after all."""
    run.tell("stage", "Reading")
    try:
        graph = run.graph.read()
    except NoRoomError:
        if isinstance(model, Scalable) and run.graph.can_start_again:
            return False
        raise
    with plan_in_memory(model, run, graph) as plan:
        if plan is None:
            run.graph.put_back(graph)
            return False
        run.begin(graph, plan)
        vectors = (
            model.fit_transform(graph, on_epoch=run.on_epoch, align_to=run.align_to)
            if run.fits
            else model.transform(graph)
        )

    def write() -> int:
        if run.outputs.vectors is not None:
            write_vectors(run.outputs.vectors, graph, vectors, space=model.space_)
        return int(vectors.shape[1])

    run.write(model, graph, write)
    if run.outputs.report is not None:
        subject = Subject.of(model, graph, vectors, run.budget)
        vectors = subject.vectors  # The report needs the memory of those that it does not show.
        run.report(subject)
    return True

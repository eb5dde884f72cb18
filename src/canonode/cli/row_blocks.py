"""`embed` and `transform` in row blocks, on one rank or several."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import torch

from canonode._version import __version__
from canonode.cli.graph_options import GraphOptions
from canonode.cli.lines import remark
from canonode.cli.outputs import Outputs
from canonode.cli.planning import guessed_size, plan_in_blocks, resumes, scratch_parent
from canonode.cli.progress import stage
from canonode.cli.reporting import report_aloud
from canonode.cli.scale_options import ScaleOptions
from canonode.errors import InputError
from canonode.kernels.hardware import resolve_device
from canonode.methods.base import Scalable
from canonode.methods.on_stores import fit_store, transform_store, write_store_vectors
from canonode.pipeline.estimating import estimate
from canonode.pipeline.preparing import prepare
from canonode.report.subject import Subject
from canonode.scale.checkpoint import WORK_FOLDER, Checkpoint, sole_use
from canonode.scale.distributed.launch import rank_and_count
from canonode.scale.distributed.ranks import LostRankError, Ranks, joined
from canonode.scale.job import Job
from canonode.scale.memory_plan import BASELINE_BYTES, Budget, Size
from canonode.store.stored_graph import Store, is_store


def run_in_blocks(model: Scalable, files: GraphOptions, outputs: Outputs, scale: ScaleOptions) -> None:
    """Fit the model unless it is fitted, and write the graph's vectors. Only rank 0 speaks and writes."""
    with _claimed_checkpoint(outputs, scale.checkpoint), _scratch(outputs, scale) as folder:
        subject = _embed(model, files, outputs, scale, folder)
        # By now the blocks' memory is free, and no other rank waits.
        if subject is not None:
            report_aloud(subject, outputs)


def _embed(
    model: Scalable, files: GraphOptions, outputs: Outputs, scale: ScaleOptions, folder: Path
) -> Subject | None:
    """Gives rank 0 what its report needs, if one is asked for."""
    budget, is_fitted = Budget.of(scale.memory_bytes), model.__sklearn_is_fitted__()
    with joined(_own_device(model), partial(_leave, folder)) as ranks:
        is_first = ranks.rank == 0
        store = _open(model, files, budget, outputs, scale, folder)
        budget, size = budget._replace(size=int(ranks.gather(budget.size).min())), Size.of(store)
        given = model.get_params()
        earlier = {} if scale.checkpoint is None else Checkpoint.chosen_in(Path(scale.checkpoint))
        model.set_params(**{name: earlier[name] for name in given if name in earlier and given[name] is None})
        adapted = None if is_fitted else model._adapt(size, budget, ranks.size)
        is_resumed = resumes(scale)
        plan, line = plan_in_blocks(model, size, budget, outputs, scale)
        checkpoint = _checkpoint(scale.checkpoint, model, given, store, ranks)
        if is_first:
            files.say_what_was_read(store)
            remark(f"{line}{f'; {adapted}' if adapted else ''}.")
            if is_resumed:
                remark(f"Resuming from the checkpoint {scale.checkpoint}")
        job = Job(store, ranks, plan.layout, folder, checkpoint)
        with stage("Transforming" if is_fitted else "Fitting") if is_first else nullcontext() as show_epoch:
            vectors = transform_store(model, job) if is_fitted else fit_store(model, job, show_epoch)
        subject: Subject | None = None

        def sample(start: int, block: Any) -> None:
            nonlocal subject
            subject = subject or Subject.of(model, store, block.copy(), budget)
            subject.take(start, block)

        on_block = None if outputs.report is None else sample
        if is_first and outputs.keeps_vectors:
            for note in () if is_fitted else model.notes_:
                remark(f"Note: {note}")
            with stage("Writing"), outputs.saving(model):
                width = write_store_vectors(outputs.vectors, job, vectors, on_block)
            outputs.announce(model, store.n_nodes, store.n_edges, width)
        else:
            write_store_vectors(None, job, vectors, on_block)
        if checkpoint is not None:
            checkpoint.clear()
    return subject


def _open(
    model: Scalable, files: GraphOptions, budget: Budget, outputs: Outputs, scale: ScaleOptions, folder: Path
) -> Store:
    """The given store, or a temporary one of the given tables."""
    if is_store(files.edges):
        return files.open_store()
    arguments, is_fitted = files.arguments(), model.__sklearn_is_fitted__()
    guess = estimate(arguments)
    # Refuses before the long reading. A store that keeps the columns holds the node data twice.
    keep_columns = is_fitted or outputs.report is not None
    size, store_bytes = guessed_size(guess), guess.store_bytes - guess.feature_bytes * (not keep_columns)
    plan_in_blocks(model, size, budget, outputs, scale, max(store_bytes, 0))
    settings = {} if is_fitted else model.get_params()
    with stage("Reading"):
        store = prepare(
            folder / "store",
            arguments,
            memory=budget.size - BASELINE_BYTES // 2,
            scaling=settings.get("feature_scaling", "auto"),
            text_model=settings.get("text_model"),
            keep_columns=keep_columns,
            with_identity=scale.checkpoint is not None,
        )
    pa.default_memory_pool().release_unused()
    return store


def _checkpoint(
    path: str | None, model: Scalable, given: dict[str, Any], store: Store, ranks: Ranks
) -> Checkpoint | None:
    """`given` has the model's parameters as the user set them."""
    if path is None:
        return None
    parameters = {name: value for name, value in model.get_params().items() if name != "device"}
    run = {"graph": store.identity, "method": model._method, **parameters}
    run |= {"number of ranks": ranks.size, "Canonode": __version__}
    chosen = {name: value for name, value in parameters.items() if value != given[name]}
    return Checkpoint(Path(path), run, ranks, chosen)


@contextmanager
def _claimed_checkpoint(outputs: Outputs, path: str | None) -> Iterator[None]:
    if path is None:
        yield
        return
    folder = Path(os.path.realpath(path))
    for output in filter(None, (outputs.vectors, outputs.model, outputs.report)):
        target = Path(os.path.realpath(Path(output).expanduser()))
        if folder.is_relative_to(target) or target.is_relative_to(folder / WORK_FOLDER):
            raise InputError(f"The checkpoint {path} needs the place of the output {output}. Move either.")
    is_new = not folder.exists()
    _make_folder(Path(path))
    with sole_use(Path(path)) if rank_and_count()[0] == 0 else nullcontext():
        try:
            yield
        except InputError:
            # A refused run leaves nothing behind.
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
            raise


def _own_device(model: Scalable) -> torch.device:
    """Ranks on one machine take a GPU each."""
    name = model.get_params()["device"]
    if name in ("auto", "cuda") and torch.cuda.is_available() and rank_and_count()[1] > 1:
        name = f"cuda:{os.environ.get('LOCAL_RANK', '0')}"
    device = resolve_device(name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


@contextmanager
def _scratch(outputs: Outputs, scale: ScaleOptions) -> Iterator[Path]:
    # In a checkpoint the name is fixed, so that resuming clears what a killed run left.
    is_fixed = scale.checkpoint is not None and scale.scratch is None
    name = f".canonode-scratch.{rank_and_count()[0] if is_fixed else secrets.token_hex(6)}"
    folder = scratch_parent(outputs, scale) / name
    shutil.rmtree(folder, ignore_errors=True)
    _make_folder(folder)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Give one that you can write to in "
            "--scratch or --checkpoint."
        ) from error


def _leave(scratch: Path, error: LostRankError) -> None:
    with suppress(OSError):
        remark(f"Error: {error}")
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(2)

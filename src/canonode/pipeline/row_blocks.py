"""`embed_to` in row blocks, on one rank or several."""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from canonode._version import __version__
from canonode.errors import InputError, LostRankError
from canonode.files.atomic import real_path
from canonode.files.leftovers import discard, hidden_path
from canonode.methods.base import Scalable, VectorArray
from canonode.methods.earlier import earlier_on_store
from canonode.methods.introspection import device_of, feature_width, method_name
from canonode.methods.on_stores import (
    adapt_to_budget,
    fit_store,
    plain_parameters,
    transform_store,
    write_store_vectors,
)
from canonode.pipeline.planning import least_size, plan_in_blocks
from canonode.pipeline.preparing import build_store
from canonode.pipeline.run import Run
from canonode.report.subject import Subject
from canonode.scale.checkpoint import WORK_FOLDER, Checkpoint, sole_use
from canonode.scale.distributed.launch import rank_and_count
from canonode.scale.distributed.ranks import Ranks, joined
from canonode.scale.job import Job
from canonode.scale.memory_plan import Budget, Size
from canonode.scale.space import RowMatrix
from canonode.store.stored_graph import Store, map_store, verify_store
from canonode.tables.options import option


def run_in_blocks(model: Scalable, run: Run) -> None:
    """Only rank 0 tells its progress, and puts the outputs in place."""
    with _claimed_checkpoint(run), _scratch(run) as folder, _naming_folders(run):
        with joined(device_of(model), partial(_leave, run, folder), partial(_note, run)) as ranks:
            subject = _embed(model, run, ranks, folder)
        # By now the blocks' memory is free, and no other rank waits.
        if subject is not None:
            run.report(subject)
        del subject  # It maps the temporary store.


def _embed(model: Scalable, run: Run, ranks: Ranks, folder: Path) -> Subject | None:
    """Gives rank 0 what its report needs, if one is asked for."""
    _clear_earlier_scratch(run, ranks, folder)
    budget, given = run.budget, plain_parameters(model)
    store = (
        _verified(run.graph.edges, ranks)
        if run.graph.is_store
        else _temporary_store(model, budget, run, folder)
    )
    budget, size = budget.now()._replace(size=int(ranks.gather(budget.size).min())), Size.of(store)
    size = size if run.fits else size._replace(n_features=feature_width(model))
    earlier = {} if run.checkpoint is None else Checkpoint.chosen_in(run.checkpoint)
    model.set_params(**{name: earlier[name] for name in given if name in earlier and given[name] is None})
    adapted = adapt_to_budget(model, size, budget, ranks.size) if run.fits else None
    resuming = [f"Resuming from the checkpoint {run.checkpoint}"] * run.resumes
    plan, line = plan_in_blocks(model, size, budget, run)
    checkpoint = None if run.checkpoint is None else _checkpoint(run.checkpoint, model, given, store, ranks)
    job = Job(store, ranks, plan.layout, folder, checkpoint)
    if ranks.rank == 0:
        run.begin(store, f"{line}{f'; {adapted}' if adapted else ''}.", *resuming)
    on_epoch = None if ranks.rank else run.on_epoch
    aligned_to = None if run.align_to is None else earlier_on_store(run.align_to, job, budget)
    vectors = fit_store(model, job, on_epoch, aligned_to) if run.fits else transform_store(model, job)
    subject = _write(model, run, job, vectors, budget)
    if checkpoint is not None:
        checkpoint.clear()
    return subject


def _write(model: Scalable, run: Run, job: Job, vectors: RowMatrix, budget: Budget) -> Subject | None:
    subject: Subject | None = None

    def sample(start: int, block: VectorArray) -> None:
        nonlocal subject
        subject = subject or Subject.of(model, job.store, block.copy(), budget)
        subject.take(start, block)

    on_block = None if run.outputs.report is None else sample
    write = partial(write_store_vectors, run.outputs.vectors, job, vectors, model.space_, on_block)
    if job.ranks.rank == 0:
        run.write(model, job.store, write)
    else:
        write()
    return subject


def _verified(path: str | os.PathLike[str], ranks: Ranks) -> Store:
    with ranks.refusing_together():
        verify_store(path, ranks.rank, ranks.size)
    return map_store(path)


def _temporary_store(model: Scalable, budget: Budget, run: Run, folder: Path) -> Store:
    # Refuses before the long reading. A store that keeps the columns holds the node data twice.
    guess, keep_columns = run.graph.estimate(budget.size), not run.fits or run.outputs.report is not None
    store_bytes = guess.store_bytes - guess.feature_bytes * (not keep_columns)
    plan_in_blocks(model, least_size(guess), budget, run, max(store_bytes, 0))
    settings = plain_parameters(model) if run.fits else {}
    run.tell("stage", "Reading")
    return build_store(
        folder / "store",
        run.graph,
        memory=budget.size,
        scaling=settings.get("feature_scaling", "auto"),
        text_model=settings.get("text_model"),
        keep_columns=keep_columns,
        with_identity=run.checkpoint is not None,
        lasts=False,
    )


def _checkpoint(path: Path, model: Scalable, given: dict[str, Any], store: Store, ranks: Ranks) -> Checkpoint:
    """`given` has the model's parameters as the user set them."""
    parameters = {name: value for name, value in plain_parameters(model).items() if name != "device"}
    facts = {"graph": store.identity, "method": method_name(model), **parameters}
    facts |= {"number of ranks": ranks.size, "Canonode": __version__}
    chosen = {name: value for name, value in parameters.items() if value != given[name]}
    return Checkpoint(path, facts, ranks, chosen)


@contextmanager
def _claimed_checkpoint(run: Run) -> Iterator[None]:
    if (path := run.checkpoint) is None:
        yield
        return
    folder = Path(os.path.realpath(path))
    for output in run.outputs.wanted.values():
        target = real_path(output)
        if folder.is_relative_to(target) or target.is_relative_to(folder / WORK_FOLDER):
            raise InputError(f"The checkpoint {path} needs the place of the output {output}. Move either.")
    is_new = not folder.exists()
    with _making(path):
        pass
    with sole_use(path) if rank_and_count()[0] == 0 else nullcontext():
        try:
            yield
        except InputError:
            # A refused run leaves nothing behind.
            if is_new:
                with suppress(OSError):
                    folder.rmdir()
            raise


@contextmanager
def _naming_folders(run: Run) -> Iterator[None]:
    """A failed write to an open file does not say where that is."""
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.EACCES, errno.EIO):
            raise
        folders = {"checkpoint": run.checkpoint}
        if run.checkpoint is None or run.scratch is not None:
            folders["scratch"] = run.scratch_parent
        named = {name: folder for name, folder in folders.items() if folder is not None}
        raise InputError(
            f"Cannot write working files in {' or '.join(map(str, named.values()))}: {error.strerror}. "
            f"Make room there, or give another folder in {' and '.join(map(option, named))}."
            + " The same run resumes from the checkpoint."
            * (run.checkpoint is not None)
        ) from error


@contextmanager
def _scratch(run: Run) -> Iterator[Path]:
    with ExitStack() as stack:
        with _making(run.scratch_parent):
            own = f"-{rank_and_count()[0]}" if run.scratch_parent == run.checkpoint else ""
            folder = stack.enter_context(hidden_path(run.scratch_parent, f"canonode-scratch{own}"))
            folder.mkdir()
        yield folder


def _clear_earlier_scratch(run: Run, ranks: Ranks, folder: Path) -> None:
    """Once the ranks have met the checkpoint is theirs, with what a run on another machine left in it."""
    if run.checkpoint is not None:
        for earlier in set(run.checkpoint.glob(f".canonode-scratch-{ranks.rank}.{'?' * 12}")) - {folder}:
            discard(earlier)


@contextmanager
def _making(folder: Path) -> Iterator[None]:
    """Make a folder, in which the block makes others."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        yield
    except OSError as error:
        raise InputError(
            f"Cannot make the folder {folder}: {error.strerror}. Give one that you can write to in "
            f"{option('scratch')} or {option('checkpoint')}."
        ) from error


def _note(run: Run, note: str) -> None:
    if rank_and_count()[0] == 0:
        run.tell("remark", f"Note: {note}")


def _leave(run: Run, scratch: Path, error: LostRankError) -> None:
    """No exception can reach a thread that waits for a silent rank, so the process must end."""
    try:
        run.tell("error", f"Error: {error}")
    finally:
        discard(scratch)
        os._exit(2)

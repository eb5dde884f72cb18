"""One call of `embed_to`: what it was given, and the steps that are the same in memory and in row blocks."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from canonode.graph.record import Graph
from canonode.kernels.hardware import device_notes
from canonode.methods.base import Embedder, EpochCallback
from canonode.methods.introspection import device_of
from canonode.pipeline.graph_input import GraphInput
from canonode.pipeline.outputs import Outputs
from canonode.pipeline.progress_events import ProgressCallback
from canonode.report.subject import Subject
from canonode.scale.checkpoint import Checkpoint
from canonode.scale.memory_plan import Budget
from canonode.store.stored_graph import Store
from canonode.wording import counted, reading_lines


@dataclass(frozen=True, kw_only=True)
class Run:
    """Unless it `fits`, the model is fitted already and only transforms."""

    graph: GraphInput
    outputs: Outputs
    fits: bool
    budget: Budget
    scratch: Path | None
    checkpoint: Path | None
    align_to: Any
    tell: ProgressCallback
    on_epoch: EpochCallback | None
    start: float = field(default_factory=time.perf_counter)

    @property
    def resumes(self) -> bool:
        return self.checkpoint is not None and Checkpoint.is_in(self.checkpoint)

    @property
    def scratch_parent(self) -> Path:
        return self.scratch or self.checkpoint or self.outputs.folder

    def begin(self, graph: Graph | Store, *plan: str) -> None:
        for line in (*reading_lines(graph.sources, graph.notes), *plan):
            self.tell("remark", line)
        self.tell("stage", "Fitting" if self.fits else "Transforming")

    def write(self, model: Embedder, graph: Graph | Store, write_vectors: Callable[[], int]) -> None:
        """Write the model and the vectors, as far as they are wanted. `write_vectors` gives their width."""
        for note in model.notes_ if self.fits else device_notes(device_of(model)):
            self.tell("remark", f"Note: {note}")
        self.tell("stage", "Writing")
        with self.outputs.saving(model):
            width = write_vectors()
        files = {f"vectors of {counted(width, 'dimension')}": self.outputs.vectors}
        files["the model"] = self.outputs.model
        if written := " and ".join(f"{what} to {path}" for what, path in files.items() if path):
            self.tell("result", f"Model: {model.summary_}")
            if self.align_to is not None:
                self.tell("result", str(model.alignment_))
            self.tell(
                "result",
                f"Embedded {counted(graph.n_nodes, 'node')} and {counted(graph.n_edges, 'edge')} in "
                f"{time.perf_counter() - self.start:.1f} s. Wrote {written}",
            )

    def report(self, subject: Subject) -> None:
        assert self.outputs.report is not None
        start = time.perf_counter()
        try:
            self.tell("stage", "Making the report")
            # Most runs make no report, and would wait for its libraries.
            from canonode.report.page import write_page

            headline = write_page(self.outputs.report, subject)
        except BaseException as error:
            if self.outputs.vectors is not None:
                note = (
                    f"Note: only the report is missing. The vectors in {self.outputs.vectors} are complete."
                )
                error.add_note(note)
                self.tell("remark", note)
            raise
        seconds = time.perf_counter() - start
        self.tell("result", f"Verdict: {headline}")
        self.tell("result", f"Made the report in {seconds:.1f} s. Wrote it to {self.outputs.report}")

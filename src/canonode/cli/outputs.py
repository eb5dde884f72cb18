"""The files that `embed`, `transform` and `report` write, and the lines that they end on."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING

from canonode.cli.lines import result
from canonode.errors import InputError
from canonode.files.atomic import atomic_output, check_output
from canonode.vectors.vector_blocks import check_vector_path
from canonode.wording import counted

if TYPE_CHECKING:
    from canonode.methods.base import Embedder


@dataclass(frozen=True)
class Outputs:
    """Unless it `keeps_vectors`, `vectors` only says beside which file the scratch files go."""

    vectors: str
    model: str | None = None
    report: str | None = None
    keeps_vectors: bool = True
    start: float = field(default_factory=time.perf_counter)

    def check(self, inputs: list[str]) -> None:
        flagged = {"--save-model": self.model, "--report": self.report}
        if self.keeps_vectors:
            check_vector_path(self.vectors)
            flagged = {"-o": self.vectors, **flagged}
        given = {flag: path for flag, path in flagged.items() if path is not None}
        for path in given.values():
            check_output(path, inputs)
        for first, second in combinations(given, 2):
            try:
                check_output(given[second], [given[first]])
            except InputError as error:
                raise InputError(
                    f"{first} {given[first]} and {second} {given[second]} are the same file. Give each its "
                    "own name."
                ) from error

    @contextmanager
    def saving(self, model: Embedder) -> Iterator[None]:
        """Put the model in place only once the block has finished, so that an earlier pair still matches."""
        if self.model is None:
            yield
            return
        with atomic_output(self.model) as pending:
            try:
                model.save(pending)
            except InputError as error:
                # The outer block words a failed write again, with the user's name for the file.
                raise (error.__cause__ if isinstance(error.__cause__, OSError) else error) from None
            yield

    def announce(self, model: Embedder, n_nodes: int, n_edges: int, width: int) -> None:
        result(f"Model: {model.summary_}")
        result(
            f"Embedded {counted(n_nodes, 'node')} and {counted(n_edges, 'edge')} in "
            f"{time.perf_counter() - self.start:.1f} s. Wrote vectors of {counted(width, 'dimension')} "
            f"to {self.vectors}" + (f" and the model to {self.model}" if self.model else "")
        )

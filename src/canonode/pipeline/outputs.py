"""The files that `embed_to` writes."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

from canonode.errors import InputError
from canonode.files.atomic import atomic_output, check_output, real_path
from canonode.methods.base import Embedder
from canonode.vectors.vector_blocks import checked_ending


class Outputs(NamedTuple):
    """None stands for a file that is not wanted."""

    vectors: str | None
    model: str | None
    report: str | None

    @property
    def wanted(self) -> dict[str, str]:
        return {name: path for name, path in self._asdict().items() if path is not None}

    @property
    def folder(self) -> Path:
        """Where the first of them goes."""
        return real_path(next(iter(self.wanted.values()))).parent

    def check(self, inputs: Sequence[str | os.PathLike[str]]) -> None:
        if self.vectors is not None:
            checked_ending(self.vectors)
        for path in self.wanted.values():
            check_output(path, inputs)
        for (first, first_path), (second, second_path) in combinations(self.wanted.items(), 2):
            try:
                check_output(second_path, [first_path])
            except InputError as error:
                raise InputError(
                    f"The {first} {first_path} and the {second} {second_path} are the same file. Give each "
                    "its own name."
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

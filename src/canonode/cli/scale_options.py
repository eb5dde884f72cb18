"""The options for graphs that are large."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from canonode.errors import InputError
from canonode.scale.resources import parse_size


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Large graphs", show_default=False)


Memory = Annotated[
    str | None,
    _option("--memory", "SIZE", "The most memory to use, such as 6GB. By default, what is available."),
]
Scratch = Annotated[
    str | None, _option("--scratch", "FOLDER", "Where to keep what does not fit. By default, beside OUT.")
]


@dataclass(frozen=True)
class ScaleOptions:
    memory: Memory = None
    scratch: Scratch = None
    checkpoint: Annotated[
        str | None,
        _option("--checkpoint", "FOLDER", "Keep progress here. The same command resumes a stopped run."),
    ] = None

    def __post_init__(self) -> None:
        # A shell leaves the ~ in --scratch=~/big alone.
        for name in ("scratch", "checkpoint"):
            if (folder := getattr(self, name)) and folder.startswith("~"):
                object.__setattr__(self, name, os.path.expanduser(folder))  # noqa: PTH111 (it never raises)

    def check(self) -> None:
        for flag, folder in (("--scratch", self.scratch), ("--checkpoint", self.checkpoint)):
            if folder is not None and (not folder or (Path(folder).exists() and not Path(folder).is_dir())):
                raise InputError(
                    f"{flag} is {folder!r}, which is not a folder. Give a folder, or a new name."
                )
        _ = self.memory_bytes

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else parse_size("--memory", self.memory)

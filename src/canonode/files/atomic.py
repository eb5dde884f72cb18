"""Outputs that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from canonode.errors import InputError
from canonode.files.leftovers import hidden_path
from canonode.files.part_files import with_parts


@contextmanager
def atomic_output(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Give a temporary file to write, which replaces `path` only if the block finishes."""
    try:
        target = _target(path)
        with _file_beside(target) as temporary:
            yield temporary
            with temporary.open("rb+") as written:
                os.fsync(written.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
    except OSError as error:
        raise unwritable(path, error) from error


def check_output(path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()) -> None:
    """Refuse, before any work is done, an output that cannot be written or would replace an input."""
    try:
        target = _target(path)
        for given in with_parts(inputs):
            other = real_path(given)
            if target == other or (target.exists() and other.exists() and target.samefile(other)):
                raise InputError(
                    f"The output {path} is the same file as the input {given}. Choose another name for it."
                )
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"Cannot write {path}: the file is read-only. Choose another name.")
        with _file_beside(target):
            pass
    except OSError as error:
        raise unwritable(path, error) from error


def expanded(path: str | os.PathLike[str]) -> Path:
    """Unlike `Path.expanduser`, it leaves a name such as "~draft" as it is."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def real_path(path: str | os.PathLike[str]) -> Path:
    return Path(os.path.realpath(Path(path).expanduser()))


def real_output(path: str | os.PathLike[str]) -> Path:
    # Following links keeps a link a link, and puts the temporary file on the target's disk.
    target = real_path(path)
    if not target.parent.is_dir():
        raise InputError(
            f"Cannot write {path}: the folder {target.parent} does not exist. Create it, or choose another."
        )
    return target


def _target(path: str | os.PathLike[str]) -> Path:
    target = real_output(path)
    if target.exists() and not target.is_file():
        kind = "a folder" if target.is_dir() else "not a regular file"
        raise InputError(f"Cannot write {path}: it is {kind}. Give the name of a file.")
    return target


@contextmanager
def _file_beside(target: Path) -> Iterator[Path]:
    # The ending is kept because some writers add their own otherwise. Unlike mkstemp, touch obeys the umask.
    with hidden_path(target.parent, target.stem, f".part{target.suffix}") as temporary:
        temporary.touch(exist_ok=False)
        yield temporary


def unwritable(path: str | os.PathLike[str], error: OSError) -> InputError:
    reason = os.strerror(error.errno) if error.errno else str(error)
    return InputError(
        f"Cannot write {path}: {reason}. Any earlier file of that name is intact. "
        "Choose a folder that you can write to and that has room."
    )

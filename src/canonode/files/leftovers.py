"""Hidden files and folders that last as long as their run, even if that is killed.

Each has a lock file beside it, which the system releases when the process ends. A later run removes what
has a free lock, and nothing else.
"""

from __future__ import annotations

import atexit
import gc
import os
import re
import secrets
import shutil
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# The ending of a folder that holds what is being replaced. That goes back if nothing took its place.
ASIDE = ".aside"
_LOCK = ".canonode-lock"
_LOCK_NAME = re.compile(rf"\..*\.[0-9a-f]{{12}}\b.*{re.escape(_LOCK)}", re.DOTALL)


@contextmanager
def hidden_path(folder: Path, name: str, ending: str = "") -> Iterator[Path]:
    """Give an unused path. Whatever the block leaves there is removed, now or by a later run."""
    _sweep(folder)
    path = folder / f".{name[:40]}.{secrets.token_hex(6)}{ending[:25]}"
    try:
        with _lock_of(path).open("xb", buffering=0) as lock:
            if _take(lock, waits=True):
                lock.write(b"\n".join(_machine()))
            yield path
    finally:
        discard(path)
        if os.path.lexists(path):
            # After a failure the traceback keeps its arrays mapped, and Windows deletes no mapped file.
            atexit.register(_try_again, path)


def discard(path: Path) -> None:
    """Remove a hidden path. If that fails, its lock file stays for a later run to try again."""
    with suppress(OSError):
        if path.is_dir() and not path.is_symlink():
            for kept in path.iterdir() if path.suffix == ASIDE else ():
                if not os.path.lexists(home := path.parent / kept.name):
                    kept.rename(home)
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
        _lock_of(path).unlink()


def _try_again(path: Path) -> None:
    gc.unfreeze()
    gc.collect()
    discard(path)


def _sweep(folder: Path) -> None:
    names: list[str] = []
    with suppress(OSError):
        names = os.listdir(folder)  # noqa: PTH208 (a folder may hold millions)
    for name in filter(_LOCK_NAME.fullmatch, names):
        with suppress(OSError):
            with (folder / name).open("r+b", buffering=0) as lock:
                # Some shared file systems keep each machine's locks to itself.
                is_left = _take(lock, waits=False) and set(lock.read(1000).split(b"\n")) & set(_machine())
            if is_left:
                discard(folder / name.removesuffix(_LOCK))


def _lock_of(path: Path) -> Path:
    return path.with_name(path.name + _LOCK)


def _take(lock: IO[bytes], *, waits: bool) -> bool:
    """False also on a file system without locks."""
    with suppress(OSError):
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(lock.fileno(), msvcrt.LK_LOCK if waits else msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(lock, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
        return True
    return False


def _machine() -> list[bytes]:
    """The host's name outlasts a power cut, and the kernel's id is the same in each new container."""
    names = [b"host " + socket.gethostname().encode(errors="replace")]
    with suppress(OSError):
        names.append(b"boot " + Path("/proc/sys/kernel/random/boot_id").read_bytes().strip())
    return names

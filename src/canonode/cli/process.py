"""Shortcuts that change the whole interpreter, and so are taken only where a command has it to itself."""

import gc
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from canonode.errors import InputError
from canonode.parameters import PlainEstimator

_is_own = False


@contextmanager
def own_process() -> Iterator[None]:
    """Around a command after which the interpreter ends."""
    global _is_own
    _is_own = PlainEstimator.is_enough = True
    try:
        yield
    finally:
        # Or the interpreter would search all that is left for cycles, several times, on its way out.
        gc.freeze()


@contextmanager
def importing(tables: Sequence[str] = ()) -> Iterator[None]:
    """Around a command's large imports, whose objects live to the end and need no garbage collector.

    `tables` are all the files that the command will read cells from.
    """
    if not _is_own:
        yield
        return
    gc.disable()
    try:
        if tables and all(map(_is_delimited_text, tables)):
            _keep_pandas_from_arrow()
        yield
    finally:
        gc.freeze()
        gc.enable()


def _is_delimited_text(file: str) -> bool:
    from canonode.reading.streamed.spooling import peek

    with suppress(InputError, OSError):  # The reader says what is wrong, in its turn.
        return (head := peek(file)) is not None and head.kind is None
    return False


def _keep_pandas_from_arrow() -> None:
    """Arrow imports pandas just to ask whether a list is a series. If that fails once, it does without.

    Typed files need it, though, for times in nanoseconds.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, refusal := _NoPandas())
    try:
        pa.array([0])
    finally:
        sys.meta_path.remove(refusal)


class _NoPandas:
    def find_spec(self, name: str, *_: object, **__: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name=name)

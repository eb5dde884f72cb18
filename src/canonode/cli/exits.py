"""How a command ends: failures, signals and warnings become single lines and an exit code."""

import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from canonode.cli.lines import remark
from canonode.errors import CanonodeError, CanonodeWarning
from canonode.files.limits import is_out_of_memory

_FAULT = 1
_BAD_INPUT = 2
_BROKEN_PIPE = 141
_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def exit_code_of(run: Callable[[], int]) -> int:
    with _stopping_on_signals() as received, warnings.catch_warnings():
        warnings.simplefilter("always", CanonodeWarning)
        warnings.showwarning = _show_warning
        try:
            return run()
        except (Exception, KeyboardInterrupt) as error:
            # A library may turn an interrupt into another error, so the signal itself decides.
            code, lines = _stopped(received[0]) if received else _failed(error)
            with suppress(OSError):
                for line in lines:
                    remark(line)
            _drop_unwritable_output()
            return code


def _stopped(number: int) -> tuple[int, list[str]]:
    return 128 + number, ["Stopped. No output was left half written."]


def _failed(error: BaseException) -> tuple[int, list[str]]:
    if isinstance(error, KeyboardInterrupt):
        return _stopped(signal.SIGINT)
    if isinstance(error, BrokenPipeError):
        return _BROKEN_PIPE, []
    if isinstance(error, CanonodeError):
        return _BAD_INPUT, [f"Error: {error}"]
    if is_out_of_memory(error):
        return _BAD_INPUT, [
            "Error: Out of memory. Lower --dim, leave wide columns out with --ignore, or, if a GPU ran out, "
            "pass --device cpu."
        ]
    if isinstance(error, OSError):
        return _BAD_INPUT, [f"Error: {error}"]
    trace = "".join(traceback.format_exception(error)).splitlines()
    return _FAULT, [*trace, "This is a fault in Canonode. Please report it, with the lines above."]


def _show_warning(message: Warning | str, *_: object, **__: object) -> None:
    remark(f"Warning: {' '.join(str(message).split())}")


@contextmanager
def _stopping_on_signals() -> Iterator[list[int]]:
    """Make each stop signal unwind the stack, which removes temporary files. Gives those received."""
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under nohup, stays ignored.
    heeded = [n for n in _STOP_SIGNALS if is_main and signal.getsignal(n) not in (signal.SIG_IGN, None)]
    previous = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _drop_unwritable_output() -> None:
    """Python would otherwise try to flush it again at exit, and complain."""
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

"""A spinner or a bar on a terminal, and a few plain lines in a log."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from rich.console import Console, RenderableType
from rich.progress import BarColumn, Progress, SpinnerColumn, Task, TextColumn, TimeElapsedColumn
from rich.text import Text

from canonode.cli.lines import remark, result

_LOG_LINES = 10


@contextmanager
def stage(title: str, *, quiet_seconds: float = 0) -> Iterator[Callable[[int, int, float], None]]:
    """Show that a stage is running. Gives a callback for `on_epoch`, which adds a bar with the loss.

    A log gets no line with the loss in the first `quiet_seconds`.
    """
    console = Console(stderr=True, soft_wrap=True)
    if not (console.is_interactive and sys.stderr.isatty()):
        quiet_until = time.monotonic() + quiet_seconds
        yield lambda *news: _log_epoch(*news) if time.monotonic() >= quiet_until else None
        return
    spinner = SpinnerColumn("dots" if console.encoding.startswith("utf") else "line")
    description = TextColumn("{task.description}", markup=False)
    columns = (spinner, description, _EpochBar(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(title, total=None)

        def show_epoch(epoch: int, epochs: int, loss: float) -> None:
            progress.update(task, description=_epoch_line(epoch, epochs, loss), completed=epoch, total=epochs)

        yield show_epoch


@contextmanager
def callbacks(first_stage: str, quiet_seconds: float = 0) -> Iterator[dict[str, Any]]:
    """The arguments of `embed_to` that show its progress. A stage lasts until the next news."""
    with ExitStack() as running:
        show_epoch = running.enter_context(stage(first_stage))

        def on_progress(kind: str, text: str) -> None:
            nonlocal show_epoch
            running.close()
            if kind == "stage":
                show_epoch = running.enter_context(stage(text, quiet_seconds=quiet_seconds))
            else:
                (result if kind == "result" else remark)(text)

        yield {"on_progress": on_progress, "on_epoch": lambda *news: show_epoch(*news)}


class _EpochBar(BarColumn):
    """A bar that appears with the first epoch."""

    def __call__(self, task: Task) -> RenderableType:
        return Text() if task.total is None else super().__call__(task)


def _epoch_line(epoch: int, epochs: int, loss: float) -> str:
    return f"Epoch {epoch:>{len(str(epochs))}}/{epochs}" + ("" if math.isnan(loss) else f", loss {loss:#.5g}")


def _log_epoch(epoch: int, epochs: int, loss: float) -> None:
    if epoch * _LOG_LINES // epochs > (epoch - 1) * _LOG_LINES // epochs:
        remark(_epoch_line(epoch, epochs, loss))

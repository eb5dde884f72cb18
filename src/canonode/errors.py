"""The errors and warnings that Canonode raises on purpose."""

import sys
import traceback
import warnings


class CanonodeError(Exception):
    """A problem that the user can mend. The message names the value and the remedy."""


class InputError(CanonodeError, ValueError):
    """A file, array or parameter that cannot be used as given."""


class TrainingError(CanonodeError, RuntimeError):
    """Fitting stopped producing finite numbers."""


class MissingExtraError(CanonodeError, ImportError):
    """An optional dependency is not installed."""

    def __init__(self, purpose: str, package: str) -> None:
        super().__init__(f"{purpose} needs {package}. Install it with: pip install {package}")


class LostRankError(CanonodeError):
    """Another process of the same run has stopped."""

    def __init__(self, symptom: str) -> None:
        super().__init__(
            f"Another rank has stopped ({symptom}), and its own output may say why. No output was left half "
            "written. Start all ranks again; with a checkpoint they resume."
        )


class CanonodeWarning(UserWarning):
    """The result exists, but may not be what the user hoped for."""


def warn(message: str) -> None:
    """A `CanonodeWarning` at the first frame outside Canonode, however deep the public call went."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    level = next((level for level, name in enumerate(modules, 2) if name.split(".")[0] != "canonode"), 2)
    warnings.warn(message, CanonodeWarning, stacklevel=level)

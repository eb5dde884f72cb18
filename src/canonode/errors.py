"""The errors and warnings that Canonode raises on purpose."""

import sys
import traceback
import warnings


class CanonodeError(Exception):
    """A problem that the user can mend, and the base of Canonode's errors.

    The message names the value and the remedy.

    Examples:
        >>> try:
        ...     cn.read_graph("missing.csv")
        ... except cn.CanonodeError as error:
        ...     print("missing.csv" in str(error))
        True
    """


class InputError(CanonodeError, ValueError):
    """A `ValueError` for a file, array or parameter that cannot be used, or for work that does not fit.

    Examples:
        >>> cn.embed(graph, n_components=0)
        Traceback (most recent call last):
        canonode.errors.InputError: n_components is 0. Use a whole number from 1 to 8,192.
    """


class TrainingError(CanonodeError, RuntimeError):
    """A `RuntimeError` for a fit that stopped producing finite numbers.

    Examples:
        >>> cn.embed(graph, "cca-ssg", n_components=8, learning_rate=1e30, random_state=0)
        Traceback (most recent call last):
        canonode.errors.TrainingError: ...
    """


class MissingExtraError(CanonodeError, ImportError):
    """An `ImportError` for an optional dependency that is not installed.

    Args:
        purpose: What was asked for.
        package: The package to install.

    Examples:
        >>> print(cn.MissingExtraError("A data frame of vectors", "pandas"))
        A data frame of vectors needs pandas. Install it with: pip install pandas
    """

    def __init__(self, purpose: str, package: str) -> None:
        super().__init__(f"{purpose} needs {package}. Install it with: pip install {package}")


class LostRankError(CanonodeError):
    """Another process of the same run has stopped. `embed_to` raises it under torchrun.

    Args:
        symptom: How this process noticed.

    Examples:
        >>> try:
        ...     fitted = cn.embed_to("graph.store", "out.parquet", checkpoint="progress")  # doctest: +SKIP
        ... except cn.LostRankError:
        ...     raise SystemExit("Start all ranks again, and they resume.")
    """

    def __init__(self, symptom: str) -> None:
        super().__init__(
            f"Another rank has stopped ({symptom}), and its own output may say why. No output was left half "
            "written. Start all ranks again; with a checkpoint they resume."
        )


class CanonodeWarning(UserWarning):
    """The result exists, but may not be what the user hoped for.

    Examples:
        >>> import warnings
        >>> with warnings.catch_warnings(action="error", category=cn.CanonodeWarning):
        ...     cn.predict_labels(vectors, graph=graph)
        Traceback (most recent call last):
        canonode.errors.CanonodeWarning: Every node has a label ...
    """


def warn(message: str) -> None:
    """A `CanonodeWarning` at the first frame outside Canonode, however deep the public call went."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe(1)))
    level = next((level for level, name in enumerate(modules, 2) if name.split(".")[0] != "canonode"), 2)
    warnings.warn(message, CanonodeWarning, stacklevel=level)

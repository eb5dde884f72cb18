"""Parameter values: their spelling as text, and checks with errors that give the value and its range."""

import copy
import difflib
import inspect
import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from numbers import Integral, Real
from typing import Any, ClassVar, Self

from canonode.errors import InputError

# "none" stays a word, because it is one of the choices of feature_scaling.
_WORDS = {"true": True, "false": False, "null": None}


class PlainEstimator:
    """The part of scikit-learn's `BaseEstimator` that Canonode itself calls.

    Importing the real one takes almost as long as importing torch. A process that runs only a command, and so
    hands no estimator to anyone, sets `is_enough` first. Everywhere else the estimators get the real base.
    """

    is_enough: ClassVar[bool] = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in sorted(inspect.signature(type(self)).parameters)}

    def set_params(self, **parameters: Any) -> Self:
        check_names(type(self).__name__, parameters, self.get_params())
        vars(self).update(parameters)
        return self

    def __sklearn_clone__(self) -> Self:
        return type(self)(**copy.deepcopy(self.get_params()))


def check_integer(name: str, value: Any, low: int, high: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        raise InputError(f"{name} is {value!r}. Use a whole number from {low:,} to {high:,}.")
    return int(value)


def check_number(name: str, value: Any, *, positive: bool = False, below: float = math.inf) -> float:
    """A finite number from 0, or above 0 if `positive`."""
    is_number = isinstance(value, Real) and not isinstance(value, bool)
    if not is_number or not 0 <= value < below or (positive and value == 0):
        lower = "above 0" if positive else "of at least 0"
        upper = f" and below {below:g}" if math.isfinite(below) else ""
        raise InputError(f"{name} is {value!r}. Use a finite number {lower}{upper}.")
    return float(value)


def check_between(name: str, value: Any, low: float, high: float) -> float:
    if not isinstance(value, Real) or isinstance(value, bool) or not low <= float(value) <= high:
        raise InputError(f"{name} is {value!r}. Use a number from {low:g} to {high:g}.")
    return float(value)


def check_shape(name: str, array: Any, *shape: int) -> None:
    """For the arrays of a model file, which must agree before anything is sized by them."""
    if tuple(array.shape) != shape:
        raise InputError(
            f"The saved {name} has shape {tuple(array.shape)}, but the rest of the model needs {shape}. "
            "Save the model again."
        )


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is {value!r}. Use one of: {', '.join(choices)}.")
    return value


def check_names(method: str, given: Collection[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            hint = f" Did you mean {close[0]}?" if close else ""
            raise InputError(
                f"The method {method!r} has no parameter {name!r}.{hint} It takes: {', '.join(known)}."
            )


def parse_settings(settings: Sequence[str]) -> dict[str, Any]:
    parsed: dict[str, Any] = {}
    for setting in settings:
        key, _, text = (part.strip() for part in setting.partition("="))
        name = key.replace("-", "_")
        if not name or not text:
            raise InputError(f"--set is {setting!r}. Write PARAMETER=VALUE, such as --set epochs=20.")
        if name in ("method", "recipe", "dim", "seed"):
            raise InputError(f"{name} has an option of its own. Write --{name} {text}.")
        if name in parsed:
            raise InputError(f"--set gives {name} twice. Give it once.")
        parsed[name] = _parse_value(text)
    return parsed


def _parse_value(text: str) -> Any:
    for number in (int, float):
        with suppress(ValueError):
            return number(text)
    return _WORDS.get(text.lower(), text)

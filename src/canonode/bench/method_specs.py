"""The rows of a benchmark: a method, a supervised reference or a user's function, with any changes."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from canonode.bench.supervised import REFERENCES, Reference
from canonode.errors import InputError
from canonode.methods.base import Embedder
from canonode.methods.cca_ssg.estimator import CCASSG
from canonode.methods.introspection import check_before_fitting, recipes_of
from canonode.methods.registry import METHODS
from canonode.parameters import check_choice, check_names, parse_settings
from canonode.tables.options import option

_KINDS: dict[str, type[Embedder] | type[Reference]] = {**METHODS, **REFERENCES, "untrained": CCASSG}
# The parameters that a name stands for, and that no change may set.
_FIXED: dict[str, dict[str, Any]] = {"untrained": {"epochs": 0}}
# In the order of the paper's tables.
ALL_NAMES = (
    *REFERENCES,
    *("raw", "deepwalk", "deepwalk+features", "gae", "dgi", "mvgrl", "grace", "gca", "bgrl"),
    *("untrained", "cca-ssg", "auto"),
)


@dataclass(frozen=True)
class MethodSpec:
    """`name` is one of ours, or FILE.py:FUNCTION. `changes` override the settings."""

    name: str
    changes: dict[str, Any] = field(default_factory=dict)

    @property
    def label(self) -> str:
        changes = ", ".join(f"{name}={value}" for name, value in sorted(self.changes.items()))
        return f"{self.name} ({changes})" if changes else self.name

    @property
    def function(self) -> tuple[Path, str] | None:
        """The file and the name of a user's function."""
        file, _, name = self.name.rpartition(":")
        return (Path(file).expanduser(), name) if file.endswith(".py") else None

    def source_digest(self) -> str | None:
        """Changes when a user edits their function, so that its old runs are not taken for new ones."""
        if self.function is None:
            return None
        try:
            return hashlib.sha256(self.function[0].read_bytes()).hexdigest()
        except OSError as error:
            raise InputError(f"Cannot read {self.function[0]}: {error.strerror}. Check its path.") from error

    def recipe_for(self, dataset: str | None) -> str | None:
        """The data set's name, if this has settings for it."""
        return dataset if self.function is None and dataset in recipes_of(self._kind()) else None

    def shortened_from(self, recipe: str | None) -> int | None:
        """The epochs that it would have without the changes, if those are more."""
        if self.function or "epochs" not in self.changes:
            return None
        kind = self._kind()
        full: int = recipes_of(kind).get(recipe or "", {}).get("epochs", kind().get_params()["epochs"])
        return full if self.changes["epochs"] < full else None

    def parameter_names(self) -> list[str]:
        names = [] if self.function else self._kind()().get_params()
        return [name for name in names if name not in _FIXED.get(self.name, {})]

    def build(self, recipe: str | None, seed: int, device: str) -> Embedder | Reference:
        """The unfitted model, with every value checked."""
        model = self._unchecked(recipe, seed, device)
        check_before_fitting(model)
        return model

    def outdated(self, recipe: str | None, stored: dict[str, Any]) -> list[str]:
        """The settings of a stored run that a run today would not have, since a default or recipe changed."""
        now = {} if self.function else self._unchecked(recipe, 0, "auto").get_params()
        names = sorted(now.keys() & stored.keys() - {"random_state", "device"})
        return [f"{name}={stored[name]}" for name in names if stored[name] != now[name]]

    def _unchecked(self, recipe: str | None, seed: int, device: str) -> Embedder | Reference:
        if fixed := {"random_state", "device"} & self.changes.keys():
            raise InputError(f"{self.label} sets {min(fixed)}. Use {option('seeds')} and {option('device')}.")
        kind, parameters = self._kind(), {**self.changes, "random_state": seed, "device": device}
        check_names(self.name, parameters, self.parameter_names())
        return kind(**recipes_of(kind).get(recipe or "", {}) | parameters | _FIXED.get(self.name, {}))

    def _kind(self) -> type[Embedder] | type[Reference]:
        if self.name.endswith(".py"):
            raise InputError(f"{self.name} names no function. Write {self.name}:FUNCTION.")
        return _KINDS[check_choice("method", self.name, _KINDS)]


def parse_specs(texts: Iterable[str], shared: dict[str, Any]) -> list[MethodSpec]:
    """From NAME:PARAMETER=VALUE:..., with the `shared` changes for each method that has the parameter."""
    specs, unused = [], set(shared)
    for text in texts:
        name, *own = re.split(r":(?=[^:=/\\]*=)", text)
        taken = {key: shared[key] for key in MethodSpec(name).parameter_names() if key in shared}
        specs.append(MethodSpec(name, taken | parse_settings(own)))
        unused -= taken.keys()
    if unused:
        raise InputError(f"None of these methods has the parameter {min(unused)!r}. Correct or drop it.")
    return specs

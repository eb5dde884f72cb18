"""Declaring options to typer, alone and in groups that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, get_args

import typer

from canonode.errors import InputError


def flag(name: str, metavar: str, text: str, panel: str | None = None) -> Any:
    """An option in one of the help's panels is guessed unless given, so it shows no default."""
    return typer.Option(name, metavar=metavar, help=text, rich_help_panel=panel, show_default=panel is None)


def takes_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show typer the fields of each of the command's dataclass parameters in its place.

    For `GraphOptions | None`, EDGES may be left out.
    """
    parameters, groups = [], {}
    for own in inspect.signature(command).parameters.values():
        is_optional = isinstance(own.annotation, UnionType)
        kind = get_args(own.annotation)[0] if is_optional else own.annotation
        if not (isinstance(kind, type) and is_dataclass(kind)):
            parameters.append(own)
            continue
        fields = dict(inspect.signature(kind).parameters)
        groups[own.name] = functools.partial(_optional, kind) if is_optional else kind, list(fields)
        if is_optional:
            fields["edges"] = fields["edges"].replace(default=None)
        parameters += fields.values()
    parameters = [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in parameters]

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        built = {
            own: build(**{name: values.pop(name) for name in names}) for own, (build, names) in groups.items()
        }
        command(**built, **values)

    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded


def _optional(kind: type, **values: Any) -> Any:
    if values["edges"] is None and any(values.values()):
        raise InputError("Options for reading a graph are given, but no EDGES. Name the edge file first.")
    return None if values["edges"] is None else kind(**values)

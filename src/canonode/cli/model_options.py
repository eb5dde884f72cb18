"""The options that choose a method and its parameters, turned into a checked model."""

from dataclasses import dataclass
from typing import Annotated, Any

import typer

import canonode as cn
from canonode.errors import InputError
from canonode.parameters import parse_settings

_FLAGS = {
    "n_components": "--dim",
    "random_state": "--seed",
    "device": "--device",
    "text_model": "--text-model",
}

Device = Annotated[
    str | None, typer.Option(metavar="NAME", help="auto (a GPU if there is one), cpu, cuda or cuda:N.")
]
TextModel = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="A sentence-transformers model for text, in place of TF-IDF."),
]


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """None stands for an option that was not given."""

    method: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="auto, graph-cca, link-cca, cca-ssg, dgi, mvgrl, grace, gca, bgrl, gae, deepwalk, "
            "deepwalk+features or raw.",
        ),
    ] = "auto"
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Use a data set's published settings, such as cora: cca-ssg's, without --method.",
        ),
    ] = None
    dim: Annotated[int | None, typer.Option(metavar="N", help="The length of each vector.")] = None
    seed: Annotated[int | None, typer.Option(metavar="N", help="The random seed; 0 if not given.")] = None
    settings: Annotated[
        list[str] | None,
        typer.Option(
            "--set", metavar="PARAMETER=VALUE", help="Set one of the method's parameters. Repeatable."
        ),
    ] = None
    device: Device = None
    text_model: TextModel = None

    def build(self) -> "cn.Embedder":
        """The unfitted model, with every value checked."""
        values = (self.dim, self.seed, self.device, self.text_model)
        flagged = {name: value for name, value in zip(_FLAGS, values, strict=True) if value is not None}
        settings = parse_settings(self.settings or ())
        for name in flagged.keys() & settings.keys():
            raise InputError(f"{_FLAGS[name]} and --set {name} set the same parameter. Give one of them.")
        parameters: dict[str, Any] = {"random_state": 0, **flagged, **settings}

        from canonode.methods.introspection import check_before_fitting

        model = cn.make_model(self.method, recipe=self.recipe, **parameters)
        try:
            check_before_fitting(model)
        except InputError as error:
            name, _, rest = str(error).partition(" ")
            if name not in flagged:
                raise
            raise InputError(f"{_FLAGS[name]} {rest}") from error
        return model

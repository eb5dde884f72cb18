"""The options of `evaluate` and `check`."""

import typer

app = typer.Typer()

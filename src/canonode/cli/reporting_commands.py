"""The options of `report`."""

import typer

app = typer.Typer()

"""The options of `similar`, `clusters`, `links` and `labels`."""

import typer

app = typer.Typer()

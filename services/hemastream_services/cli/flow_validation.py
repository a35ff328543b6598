"""`flow evaluate` and `flow map`."""

import typer

app = typer.Typer()

"""`users`: who may use the console."""

import typer

app = typer.Typer()

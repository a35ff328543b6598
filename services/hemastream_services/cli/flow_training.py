"""`flow train` and `flow score`."""

import typer

app = typer.Typer()

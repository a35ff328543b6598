"""`labs train`."""

import typer

app = typer.Typer()

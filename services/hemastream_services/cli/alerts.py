"""`alerts list` and `alerts acknowledge`."""

import typer

app = typer.Typer()

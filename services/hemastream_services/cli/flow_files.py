"""`flow inspect`, `flow simulate` and `flow export`."""

import typer

app = typer.Typer()

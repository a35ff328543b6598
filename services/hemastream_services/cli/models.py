"""`models install`, `models list` and `models use`."""

import typer

app = typer.Typer()

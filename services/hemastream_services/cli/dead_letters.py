"""`dead-letters list`, `show` and `replay`."""

import typer

app = typer.Typer()

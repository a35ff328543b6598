"""`reports list` and its exports."""

import typer

app = typer.Typer()

"""`labs calibrate-pt` and `labs import`."""

import typer

app = typer.Typer()

"""`demo`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop when all is scored.")] = False,
) -> None:
    """Run the whole system on simulated cases and patients."""
    from hemastream_services.app.settings import load_settings
    from hemastream_services.cli.demo_tour import run_demo

    run_demo(load_settings(), then_exit=then_exit)

"""`demo`, `run`, `service`, `topics` and `resume`."""

from typing import Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.output import print_table

app = typer.Typer()


@app.command()
def demo(
    then_exit: Annotated[bool, typer.Option("--exit", help="Stop when all is scored.")] = False,
) -> None:
    """Run the whole system on simulated cases and patients."""
    from hemastream_services.app.settings import load_settings
    from hemastream_services.cli.demo_tour import run_demo

    run_demo(load_settings(), then_exit=then_exit)


@app.command()
def run() -> None:
    """Run every service on this machine."""
    import time

    from hemastream_services.app.hosting import everything_running
    from hemastream_services.app.settings import load_settings
    from hemastream_services.demo.sandbox import silence_any_demo

    settings = load_settings()
    silence_any_demo(settings)
    with everything_running(settings):
        typer.echo(f"Data: {settings.data_dir.resolve()}\nConsole: {settings.console.url}")
        while True:
            time.sleep(3600)


@app.command()
def service(name: Annotated[str, typer.Argument(help="Such as tile-qc or aipal-scorer.")]) -> None:
    """Run one service on Kafka."""
    from hemastream_services.app.catalogue import SERVICES
    from hemastream_services.app.hosting import run_on_kafka
    from hemastream_services.app.settings import load_settings
    from hemastream_services.demo.sandbox import silence_any_demo

    if name not in SERVICES:
        raise InputError(f"There is no service {name}. Choose from: {', '.join(SERVICES)}.")
    settings = load_settings()
    silence_any_demo(settings)
    raise typer.Exit(run_on_kafka(name, settings))


@app.command()
def topics(
    check: Annotated[bool, typer.Option("--check", help="Only check; create nothing.")] = False,
) -> None:
    """Create the Kafka topics, and check those that exist."""
    import asyncio

    from hemastream.runtime.kafka.broker.topics import check_topics, create_topics
    from hemastream_services.app.settings import load_settings

    kafka = load_settings().kafka
    if not check:
        asyncio.run(create_topics(kafka))
    found = asyncio.run(check_topics(kafka))
    print_table(
        ["Topic", "Partitions", "Replicas"],
        [(topic.name, topic.partitions, topic.replicas) for topic in found],
    )


@app.command()
def resume(stage: Annotated[str, typer.Argument(help="The stage that paused.")]) -> None:
    """Let a stage carry on after a run of failures paused it."""
    from hemastream.runtime.stages.failure_limits import forget_failures
    from hemastream_services.app.catalogue import ROUTES, open_resources
    from hemastream_services.app.settings import load_settings

    stages = [route.stage for route in ROUTES if route.consumes]
    if stage not in stages:
        raise InputError(f"There is no stage {stage}. Choose from: {', '.join(stages)}.")
    with open_resources(stage, load_settings()).database.write() as connection:
        forget_failures(connection, stage)
    typer.echo(f"{stage} will carry on at its next try, within seconds.")

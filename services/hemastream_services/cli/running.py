"""`run`, `service`, `topics` and `resume`."""

from typing import Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.output import print_table

app = typer.Typer()


@app.command()
def run() -> None:
    """Run every service on this machine."""
    from threading import Event

    from hemastream.runtime.host import stop_on_signals
    from hemastream.runtime.logs import configure_logging
    from hemastream_services.hosting import run_everything
    from hemastream_services.settings import load_settings

    settings = load_settings()
    configure_logging(settings.log_level)
    stopping = Event()
    stop_on_signals(stopping)
    run_everything(settings, stopping)


@app.command()
def service(name: Annotated[str, typer.Argument(help="Such as tile-qc or aipal-scorer.")]) -> None:
    """Run one service on Kafka."""
    from hemastream.runtime.logs import configure_logging
    from hemastream_services.catalogue import SERVICES
    from hemastream_services.hosting import run_on_kafka
    from hemastream_services.settings import load_settings

    if name not in SERVICES:
        raise InputError(f"There is no service {name}. Choose from: {', '.join(SERVICES)}.")
    settings = load_settings()
    configure_logging(settings.log_level)
    raise typer.Exit(run_on_kafka(name, settings))


@app.command()
def topics(
    check: Annotated[bool, typer.Option("--check", help="Only check; create nothing.")] = False,
) -> None:
    """Create the Kafka topics, and check those that exist."""
    import asyncio

    from hemastream.runtime.kafka.topics import check_topics, create_topics
    from hemastream_services.settings import load_settings

    kafka = load_settings().kafka
    if not check:
        asyncio.run(create_topics(kafka))
    found = asyncio.run(check_topics(kafka))
    print_table(
        ["Topic", "Partitions", "Replicas"],
        [(topic.name, topic.partitions, topic.replicas) for topic in found],
    )


@app.command()
def resume(stage: Annotated[str, typer.Argument(help="The stage that stopped.")]) -> None:
    """Let a stage carry on after a run of failures stopped it."""
    from hemastream.runtime.guards import forget_failures
    from hemastream_services.catalogue import ROUTES, open_resources
    from hemastream_services.settings import load_settings

    stages = [route.stage for route in ROUTES if route.consumes]
    if stage not in stages:
        raise InputError(f"There is no stage {stage}. Choose from: {', '.join(stages)}.")
    with open_resources(stage, load_settings()).database.write() as connection:
        forget_failures(connection, stage)
    typer.echo(f"{stage} will carry on when it next starts.")

"""The `hemastream` command."""

import os
import sys

import typer

from hemastream.errors import InputError
from hemastream_services.cli import (
    alerts,
    dead_letters,
    erasing,
    flow_adapting,
    flow_files,
    flow_screening,
    flow_training,
    flow_validation,
    labs_intake,
    labs_replay,
    labs_scoring,
    labs_training,
    labs_validation,
    models,
    reports,
    running,
    users,
)
from hemastream_services.cli.output import print_error

app = typer.Typer(
    help="Lymphoma reports from flow cytometry, and APL alerts from blood results.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _add_group(name: str, summary: str, *parts: typer.Typer) -> None:
    group = typer.Typer(help=summary, no_args_is_help=True)
    for part in parts:
        group.add_typer(part)
    app.add_typer(group, name=name)


for commands in (running.app, erasing.app):
    app.add_typer(commands)
_add_group(
    "labs",
    "Score blood results; validate and retrain the models.",
    labs_scoring.app,
    labs_replay.app,
    labs_validation.app,
    labs_training.app,
    labs_intake.app,
)
_add_group(
    "flow",
    "Inspect, screen, train on, score and validate flow cytometry files.",
    flow_files.app,
    flow_screening.app,
    flow_training.app,
    flow_adapting.app,
    flow_validation.app,
)
_add_group("models", "Install models and choose which are in use.", models.app)
_add_group("alerts", "What was raised.", alerts.app)
_add_group("reports", "What was written.", reports.app)
_add_group("dead-letters", "Input that could not be used.", dead_letters.app)
_add_group("users", "Who may use the console.", users.app)


def main() -> None:
    # Before numpy loads. On our small matrices its threads only spin, and slow the other work.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="hemastream")
    except (InputError, OSError) as error:
        print_error(str(error))
        sys.exit(1)

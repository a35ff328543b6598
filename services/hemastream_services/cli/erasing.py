"""`erase`."""

from typing import Annotated

import typer

from hemastream.errors import InputError
from hemastream_services.cli.console_store import operator

app = typer.Typer()


@app.command()
def erase(
    patient: Annotated[str | None, typer.Option(help="The patient's id.")] = None,
    authority: Annotated[str, typer.Option(help="Who issued the patient's id.")] = "",
    case: Annotated[str | None, typer.Option(help="A case's id, instead of a patient.")] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Erase a patient or a case: results, alerts, reports and events."""
    from hemastream_schemas.base import Patient
    from hemastream_services.app.housekeeping.erasure import erase_everywhere
    from hemastream_services.app.settings import load_settings

    whom = Patient(id=patient, authority=authority) if patient else case
    if not whom or (patient and case):
        raise InputError("Give either --patient or --case.")
    if not yes:
        typer.confirm("This cannot be undone. Erase?", abort=True)
    removed = erase_everywhere(load_settings(), whom, operator())
    if removed.letters_to_check:
        typer.echo("These dead letters contain the id, and may hold other patients too:")
        typer.echo("\n".join(removed.letters_to_check))
    if not removed.scrubbed:
        typer.echo(
            "Another program is reading the database, so its files still hold old copies of the "
            "rows. Close it and run this command again.",
            err=True,
        )
    cases = removed.case_ids | removed.shared_case_ids
    if not removed.admissions and not cases:
        raise InputError("Nothing is stored under that id. For a patient, check --authority too.")
    typer.echo(f"Erased {removed.admissions} admission(s) and {len(cases)} case(s).")

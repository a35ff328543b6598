"""`alerts list`, `acknowledge` and `test`."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hemastream.errors import InputError
from hemastream_services.cli.console_store import (
    SHORT_ID_CHARS,
    audit_command,
    open_console,
    print_rows,
)
from hemastream_services.cli.output import JsonFlag, print_json, print_table

if TYPE_CHECKING:
    from hemastream_services.console.store.labs.rows import AlertRow

app = typer.Typer()

ALERT_COLUMNS = ("id", "patient_id", "action", "status", "raised_at")
SCORE_COLUMNS = ("patient_id", "visit", "action", "apl", "received_at")


@app.command("list")
def list_(
    status: Annotated[
        Literal["open", "acknowledged", "retracted"] | None, typer.Option(help="Only these.")
    ] = None,
    audience: Annotated[
        Literal["doctors", "bench"] | None, typer.Option(help="Only what is meant for them.")
    ] = None,
    everyone: Annotated[
        bool, typer.Option("--all", help="Every admission's score, alerted or not.")
    ] = False,
    search: Annotated[str, typer.Option(help="Part of a patient or visit id.")] = "",
    as_json: JsonFlag = False,
) -> None:
    """List the alerts, the most urgent first and the bench's last."""
    from hemastream_services.console.store.labs.alerts import list_alerts, list_scores
    from hemastream_services.console.store.labs.rows import AlertRow, ScoreRow
    from hemastream_services.console.store.ordering import Window

    if everyone and status:
        raise InputError("Only alerts have a status: give --all or --status, not both.")
    if everyone and audience:
        raise InputError("Only alerts have an audience: give --all or --audience, not both.")
    with open_console().database.read() as connection:
        if everyone:
            scores = ScoreRow.of_each(connection, list_scores(connection, Window(search)))
            print_rows(scores, SCORE_COLUMNS, as_json, connection)
        else:
            raised = list_alerts(connection, status, Window(search), audience)
            rows = AlertRow.of_each(connection, raised)
            print_rows(
                rows if as_json else map(_for_people, rows), ALERT_COLUMNS, as_json, connection
            )


def _for_people(row: "AlertRow") -> dict[str, object]:
    """An acknowledged alert shows its outcome instead, as another column would not fit."""
    is_answered = row.status == "acknowledged" and row.outcome
    return row.model_dump(mode="json") | {"status": row.outcome if is_answered else row.status}


@app.command()
def acknowledge(
    alert_id: Annotated[str, typer.Argument(metavar="ID", help="An alert's id, or its start.")],
    by: Annotated[str, typer.Option(help="The person who has seen the alert.")],
    outcome: Annotated[
        Literal["under_review", "apl_confirmed", "other_leukaemia", "not_leukaemia"] | None,
        typer.Option(help="Without it, an outcome that was given before stays."),
    ] = None,
    comment: str = "",
) -> None:
    """Say that a named person has seen an alert, which stops its escalation."""
    from hemastream_services.console.store.labs import alerts

    resources = open_console()
    with resources.database.read() as connection:
        found = alerts.alerts_starting_with(connection, alert_id, limit=2)
    # An empty variable in a script must not acknowledge whichever alert there is.
    if len(alert_id) < SHORT_ID_CHARS or len(found) > 1:
        raise InputError(f"Give more of the alert's id than '{alert_id}'.")
    if not found:
        raise InputError(f"There is no alert {alert_id}. See `hemastream alerts list`.")
    (alert,) = found
    alerts.acknowledge(resources.outbox, alert, alert.revision, by, outcome, comment)
    typer.echo("Recorded. The alert changes as soon as the running services have read it.")


@app.command("test")
def send_test(as_json: JsonFlag = False) -> None:
    """Send a page that is marked as a test through each channel, in silent mode too."""
    from hemastream_services.alert_feed.delivery.trial_page import send_test_pages
    from hemastream_services.alert_feed.policy import Policy
    from hemastream_services.app.settings import load_settings

    failures = send_test_pages(Policy(load_settings().alerts))
    if not failures:
        raise InputError("No channel is set, so nobody would be paged. Name one under [alerts].")
    if as_json:
        print_json(
            {"channel": name, "sent": not why, "failure": why} for name, why in failures.items()
        )
    else:
        print_table(
            ["Channel", "Result"], ([name, why or "Sent."] for name, why in failures.items())
        )
    audit_command("send test page", *(f"{name}: {why or 'sent'}" for name, why in failures.items()))
    if any(failures.values()):
        raise typer.Exit(1)

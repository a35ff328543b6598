"""Starts every service, feeds them, and shows what comes out."""

import time

import typer
from sqlalchemy import func, select

from hemastream.errors import UnavailableError
from hemastream.progress import Progress
from hemastream.runtime.storage.tables import log
from hemastream_services.app.catalogue import open_resources
from hemastream_services.app.hosting import everything_running
from hemastream_services.app.settings import Settings
from hemastream_services.cli.output import print_table, progress_bars
from hemastream_services.common.resources import Resources
from hemastream_services.console import store
from hemastream_services.console.store.access.users import login_link
from hemastream_services.console.store.dead_letters import list_letters
from hemastream_services.console.store.flow.cases import list_cases
from hemastream_services.console.store.labs.alerts import list_alerts
from hemastream_services.console.store.tables import admissions, cases, dead_letters
from hemastream_services.demo import hospital
from hemastream_services.demo.sandbox import DEMO_USER, demo_settings

ARRIVALS_EVERY_SECONDS = 20
GIVE_UP_AFTER_SECONDS = 300


def run_demo(site: Settings, *, then_exit: bool) -> None:
    typer.echo("Hemastream demo. Every case and patient is simulated, as was the model's cohort.")
    with demo_settings(site) as settings, everything_running(settings):
        console = store.ready(open_resources("console", settings))
        inbox = settings.data_dir / "inbox"
        with progress_bars() as progress:
            hospital.train_flow_model(console.models, progress)
            hospital.first_pass(inbox)
            _wait_for_first_pass(console, progress)
        _show_results(console)
        if then_exit:
            typer.echo("Run it without --exit to see the reasons and plots in the console.")
            return
        link = login_link(console.database, settings.console.url, DEMO_USER, "admin")
        typer.echo(f"Reports are in {settings.reports.folder_in(settings.data_dir)}")
        typer.echo(f"Open the console with this one-time link:\n\n  {link}\n")
        typer.echo("More patients and cases will keep arriving. Press Ctrl-C to stop.")
        while True:
            time.sleep(ARRIVALS_EVERY_SECONDS)
            hospital.next_arrivals(inbox, seed=int(time.time()) % 10**6)


def _wait_for_first_pass(console: Resources, progress: Progress) -> None:
    tables = (admissions, cases, log, dead_letters)
    counts = select(*(select(func.count()).select_from(each).scalar_subquery() for each in tables))
    give_up_at = time.monotonic() + GIVE_UP_AFTER_SECONDS
    while time.monotonic() < give_up_at:
        with console.database.read() as connection:
            scored, reported, on_their_way, failed = connection.execute(counts).one()
            if failed:
                raise UnavailableError(f"The demo failed: {list_letters(connection)[0].reason}")
        progress("Scoring blood results", scored, hospital.PATIENTS)
        progress("Reporting flow cases", reported, hospital.CASES)
        if scored >= hospital.PATIENTS and reported >= hospital.CASES and not on_their_way:
            return
        time.sleep(0.1)
    raise UnavailableError("The demo did not finish. The lines above say which service failed.")


def _show_results(console: Resources) -> None:
    with console.database.read() as connection:
        reports = list(list_cases(connection))
        alerts = list(list_alerts(connection, "open"))
    typer.secho("\nReports from flow cytometry (simulated)", bold=True)
    print_table(
        ["Case", "Finding", "Review"],
        [(case.case_id, case.finding, "needed" if case.needs_review else "") for case in reports],
    )
    typer.secho("Alerts from blood results (simulated)", bold=True)
    print_table(
        ["Patient", "Action", "Next step"],
        [
            (alert.patient.id, alert.action.replace("_", " ").upper(), alert.next_step)
            for alert in alerts
        ],
    )

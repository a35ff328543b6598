"""Removes what is older than the `[retention]` settings allow."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, bindparam, select

from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.schema import migrate
from hemastream.runtime.storage.tables import states
from hemastream_services.app.settings import Settings
from hemastream_services.common.removal import Expiry
from hemastream_services.common.resources import Resources
from hemastream_services.console import removal as console
from hemastream_services.report_composer import removal as report_composer
from hemastream_services.report_composer.orders import removal as orders
from hemastream_services.tile_qc import removal as tile_qc

EVERY_SECONDS = 6 * 3600


def run_retention(settings: Settings, resources: Resources, loop: Loop) -> None:
    while loop.running():
        remove_expired(settings, resources, datetime.now(UTC))
        loop.sleep(EVERY_SECONDS)


def remove_expired(settings: Settings, resources: Resources, now: datetime) -> None:
    def ask(connection: Connection, events: datetime | None, results: datetime | None) -> Expiry:
        request = Expiry(
            connection=connection,
            event_store=resources.event_store,
            reports_folder=settings.reports.folder_in(resources.data_dir),
            console_in_use=console.in_use,
            events_before=events,
            results_before=results,
        )
        for expire in (console.expire, tile_qc.expire, report_composer.expire, orders.expire):
            expire(request)
        return request

    if days := settings.retention.events_days:
        with resources.database.read() as connection:  # Only files go, so no writer need wait.
            ask(connection, now - timedelta(days=days), None)
    if days := settings.retention.results_days:
        migrate(resources.database, "report-composer", report_composer.MIGRATIONS)
        with resources.database.write(lengthy=True) as connection:
            _expire_patient_states(ask(connection, None, now - timedelta(days=days)))


def _expire_patient_states(request: Expiry) -> None:
    """A stage must remember whoever is still shown, or its revisions would start again from 1."""
    old = states.c.updated_at < request.results_before
    idle = (states.c.key == states.c.patient, old, states.c.due_at.is_(None))
    rows = request.connection.execute(select(states.c.stage, states.c.key).where(*idle)).all()
    shown = request.in_use({key for _, key in rows})
    if expired := [{"s": stage, "k": key} for stage, key in rows if key not in shown]:
        row = (states.c.stage == bindparam("s"), states.c.key == bindparam("k"))
        request.connection.execute(states.delete().where(*idle, *row), expired)

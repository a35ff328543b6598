"""Removes what is older than the `[retention]` settings allow."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import exists

from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.tables import states
from hemastream_services.app.housekeeping.traces import (
    remove_files,
    remove_states,
    remove_unreported_events,
    with_shown_samples,
)
from hemastream_services.app.settings import Settings
from hemastream_services.common.resources import Resources
from hemastream_services.console.store.erasure import event_hashes_before, remove_closed_before
from hemastream_services.console.store.tables import admissions, alerts, cases

EVERY_SECONDS = 6 * 3600


def keep_tidy(settings: Settings, resources: Resources, loop: Loop) -> None:
    while loop.running():
        remove_expired(settings, resources, datetime.now(UTC))
        loop.sleep(EVERY_SECONDS)


def remove_expired(settings: Settings, resources: Resources, now: datetime) -> None:
    if days := settings.retention.events_days:
        cutoff = now - timedelta(days=days)
        with resources.database.read() as connection:
            expired = event_hashes_before(connection, cutoff)
            remove_unreported_events(connection, resources, states.c.updated_at < cutoff)
        resources.event_store.delete(expired)
    if days := settings.retention.results_days:
        _remove_results(settings, resources, now - timedelta(days=days))


def _remove_results(settings: Settings, resources: Resources, cutoff: datetime) -> None:
    # A stage must remember whatever is still shown, or its revisions would start again from 1.
    still_shown = (
        exists().where(admissions.c.patient_key == states.c.patient)
        | exists().where(alerts.c.patient_key == states.c.patient)
        | exists().where(cases.c.case_key == states.c.key)
    )
    personal = states.c.patient.is_not(None) | (states.c.stage == "tile-qc")
    idle = personal & (states.c.updated_at < cutoff) & states.c.due_at.is_(None)
    with resources.database.write() as connection:
        removed = remove_closed_before(connection, cutoff)
        expired = idle & ~still_shown
        reused = states.c.key.in_(with_shown_samples(connection, expired))
        remove_states(connection, resources, expired & ~reused)
        remove_files(settings, resources, removed.case_ids, removed.hashes)

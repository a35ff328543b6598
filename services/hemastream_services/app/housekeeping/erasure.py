"""Erases one patient or case."""

import time
from dataclasses import replace

from hemastream.runtime.storage.database import TIMEOUT_SECONDS, Database
from hemastream.runtime.storage.schema import migrate
from hemastream.runtime.storage.tables import log, states
from hemastream_schemas.base import Patient, case_key
from hemastream_services.aipal_scorer import removal as aipal_scorer
from hemastream_services.alert_feed import removal as alert_feed
from hemastream_services.app.catalogue import open_resources
from hemastream_services.app.housekeeping.unread_tubes import erase_unread_tubes
from hemastream_services.app.settings import Settings
from hemastream_services.common.removal import Erasure
from hemastream_services.console import removal as console
from hemastream_services.report_composer import removal as report_composer
from hemastream_services.report_composer.orders import removal as orders
from hemastream_services.tile_qc import removal as tile_qc

SCRUB_TRIES = 50
SCRUB_PAUSE_SECONDS = 0.1


def erase_everywhere(settings: Settings, whom: Patient | str, by: str) -> Erasure:
    """A string is a case id. The original files, Kafka's topics and backups are out of reach."""
    resources = open_resources("console", settings)
    migrate(resources.database, "console", console.MIGRATIONS)
    migrate(resources.database, "alert-feed", alert_feed.MIGRATIONS)
    migrate(resources.database, "report-composer", report_composer.MIGRATIONS)
    with resources.database.write(lengthy=True) as connection:
        request = Erasure(
            connection=connection,
            event_store=resources.event_store,
            reports_folder=settings.reports.folder_in(resources.data_dir),
            console_in_use=console.in_use,
            whom=whom,
            by=by,
        )
        services = (aipal_scorer, console, tile_qc, report_composer, alert_feed)
        for service in services:
            service.erase(request)
        # A report may have the patient's name from an order, and another id from its tubes.
        for case_id in orders.cases_ordered_for(request):
            for service in services:
                service.erase(replace(request, whom=case_id, keys=set()))
        orders.erase(request)
        connection.execute(states.delete().where(states.c.patient.in_(request.keys)))
        keys = {*request.keys, *map(case_key, request.case_ids)}
        erase_unread_tubes(request, keys)
        connection.execute(log.delete().where(log.c.key.in_(keys)))
    request.scrubbed = scrub(resources.database)
    return request


def scrub(database: Database) -> bool:
    """Leave no copy of deleted rows in SQLite's files. False if a reader kept old pages in use."""
    if not database.is_sqlite:
        return True
    with database.read() as connection:
        connection.exec_driver_sql("VACUUM")
        # A checkpoint that waited for readers would hold the write lock meanwhile.
        connection.exec_driver_sql("PRAGMA busy_timeout = 0")
        try:
            for _ in range(SCRUB_TRIES):
                if not connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar():
                    return True
                time.sleep(SCRUB_PAUSE_SECONDS)
        finally:
            connection.exec_driver_sql(f"PRAGMA busy_timeout = {1000 * TIMEOUT_SECONDS}")
    return False

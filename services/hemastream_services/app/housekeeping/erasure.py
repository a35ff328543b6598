"""Erases one patient or case."""

from dataclasses import replace

from hemastream.runtime.storage.tables import log, states
from hemastream_schemas.base import Patient, case_key
from hemastream_services.alert_feed.delivery import queue as deliveries
from hemastream_services.app.catalogue import open_resources
from hemastream_services.app.housekeeping.scrubbing import scrub
from hemastream_services.app.housekeeping.traces import (
    remove_files,
    remove_from_shared_cases,
    remove_samples,
    remove_states,
)
from hemastream_services.app.settings import Settings
from hemastream_services.console import store
from hemastream_services.console.store.erasure import Removed, erase


def erase_everywhere(settings: Settings, whom: Patient | str, by: str) -> Removed:
    """A string is a case id. The original files, Kafka's topics and backups are out of reach."""
    resources = store.ready(open_resources("console", settings))
    replace(resources, service="alert-feed").migrate(deliveries.MIGRATIONS)
    key = whom.key if isinstance(whom, Patient) else case_key(whom)
    with resources.database.write() as connection:
        removed = erase(connection, whom, by)
        keys = {key, *map(case_key, removed.case_ids)}
        named = [*removed.case_ids, *([] if isinstance(whom, Patient) else [whom])]
        staying = remove_samples(connection, resources, whom, named)
        shared = []
        if isinstance(whom, Patient):
            shared = remove_from_shared_cases(connection, resources, whom)
        theirs = states.c.key.in_(keys - staying) | (states.c.patient == key)
        unreported = remove_states(connection, resources, theirs)
        keys.update(map(case_key, unreported))
        connection.execute(log.delete().where(log.c.key.in_(keys)))
        queue = deliveries.deliveries
        connection.execute(queue.delete().where(queue.c.patient == key))
        remove_files(settings, resources, removed.case_ids, removed.hashes)
    case_ids = sorted({*removed.case_ids, *unreported, *shared})
    return replace(removed, case_ids=case_ids, scrubbed=scrub(resources.database))

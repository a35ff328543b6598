"""Erases and expires what the console stores, and tells other services what it still holds."""

from collections.abc import Collection

from sqlalchemy import Connection, select, union

from hemastream_services.common.removal import Erasure, Expiry, Removal
from hemastream_services.console import store
from hemastream_services.console.store import erasure
from hemastream_services.console.store.labs.merges import records_of
from hemastream_services.console.store.tables import admissions, alerts, blobs, cases

MIGRATIONS = store.MIGRATIONS


def erase(request: Erasure) -> None:
    for key in {request.key, *request.keys}:
        request.keys |= records_of(request.connection, key)
    removed = erasure.erase(request.connection, request.whom, request.by, request.keys)
    request.shared_case_ids.update(removed.shared_case_ids)
    request.letters_to_check.extend(removed.letters_to_check)
    _record(request, removed)


def expire(request: Expiry) -> None:
    connection = request.connection
    if request.events_before:
        request.event_store.delete(erasure.event_hashes_before(connection, request.events_before))
    if request.results_before:
        _record(request, erasure.remove_closed_before(connection, request.results_before))


def in_use(connection: Connection, keys: Collection[str]) -> set[str]:
    columns = (admissions.c.patient_key, alerts.c.patient_key, cases.c.case_key, blobs.c.digest)
    return set(connection.scalars(union(*(select(c).where(c.in_(keys)) for c in columns))))


def _record(request: Removal, removed: erasure.Removed) -> None:
    request.event_store.delete(removed.hashes)
    request.case_ids.update(removed.case_ids)
    request.admissions += removed.admissions

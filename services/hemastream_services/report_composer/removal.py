"""Deletes the report files, states and deliveries of cases that are erased or have expired."""

from collections.abc import Iterable

from sqlalchemy import bindparam, select

from hemastream.flow.report import report_stem
from hemastream.runtime.storage.tables import log, states
from hemastream_schemas.base import case_key
from hemastream_schemas.topics import FLOW_DELIVERIES
from hemastream_services.common.removal import Erasure, Expiry, Removal
from hemastream_services.report_composer.sending import queue

MIGRATIONS = queue.MIGRATIONS
_RECEIPTS = log.c.topic == FLOW_DELIVERIES.name
_OWN = states.c.stage == "report-composer"


def erase(request: Erasure) -> None:
    _remove_reports(request)
    row = queue.deliveries.c
    cases = {request.key, *map(case_key, request.case_ids)}
    theirs = row.case_key.in_(cases) | row.patient_key.in_({request.key, *request.keys})
    erased = request.connection.scalars(
        queue.deliveries.delete().where(theirs).returning(row.case_key)
    )
    request.connection.execute(log.delete().where(_RECEIPTS, log.c.key.in_(set(erased))))


def _remove_reports(request: Removal) -> None:
    for case_id in request.case_ids:
        stem = report_stem(request.reports_folder, case_id)
        for suffix in (".html", ".json"):
            stem.with_suffix(suffix).unlink(missing_ok=True)
    _remove_states(request, map(case_key, request.case_ids))


def expire(request: Expiry) -> None:
    """A case is remembered while it is shown, or its revisions would start again."""
    _remove_reports(request)
    if request.results_before:
        idle = select(states.c.key).where(_OWN, states.c.updated_at < request.results_before)
        keys = set(request.connection.scalars(idle))
        _remove_states(request, keys - request.in_use(keys))
        _expire_deliveries(request)


def _expire_deliveries(request: Expiry) -> None:
    """What has not been sent yet stays in the queue."""
    row, closed = queue.deliveries.c, ~queue.REPORTS.is_open
    old = set(
        request.connection.scalars(
            select(row.case_key).where(row.closed_at < request.results_before)
        )
    )
    gone = (old - request.in_use(old)) | set(map(case_key, request.case_ids))
    if rows := [{"case": key} for key in gone]:
        its_own = queue.deliveries.delete().where(closed, row.case_key == bindparam("case"))
        request.connection.execute(its_own, rows)


def _remove_states(request: Removal, keys: Iterable[str]) -> None:
    if rows := [{"case": key} for key in keys]:
        its_own = states.delete().where(_OWN, states.c.key == bindparam("case"))
        request.connection.execute(its_own, rows)

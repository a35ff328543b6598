"""Deletes the report files and the states of cases that are erased or have expired."""

from collections.abc import Iterable

from sqlalchemy import bindparam, select

from hemastream.flow.report import report_stem
from hemastream.runtime.storage.tables import states
from hemastream_schemas.base import case_key
from hemastream_services.common.removal import Expiry, Removal

_OWN = states.c.stage == "report-composer"


def erase(request: Removal) -> None:
    for case_id in request.case_ids:
        stem = report_stem(request.reports_folder, case_id)
        for suffix in (".html", ".json"):
            stem.with_suffix(suffix).unlink(missing_ok=True)
    _remove_states(request, map(case_key, request.case_ids))


def expire(request: Expiry) -> None:
    """A case is remembered while it is shown, or its revisions would start again."""
    erase(request)
    if request.results_before:
        idle = select(states.c.key).where(_OWN, states.c.updated_at < request.results_before)
        keys = set(request.connection.scalars(idle))
        _remove_states(request, keys - request.in_use(keys))


def _remove_states(request: Removal, keys: Iterable[str]) -> None:
    if rows := [{"case": key} for key in keys]:
        its_own = states.delete().where(_OWN, states.c.key == bindparam("case"))
        request.connection.execute(its_own, rows)

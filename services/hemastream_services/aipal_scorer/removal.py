"""Finds the records that must be erased together."""

from contextlib import suppress

from sqlalchemy import Connection

from hemastream.labs.admissions import History
from hemastream.runtime.stages.states import DamagedStateError, parse_state, read_states
from hemastream_schemas.base import Patient
from hemastream_services.aipal_scorer.service import PatientResults
from hemastream_services.common.removal import Erasure


def erase(request: Erasure) -> None:
    """The console hears of a merge only if it moved results, and so misses some."""
    if isinstance(request.whom, Patient):
        request.records.update(records_of(request.connection, request.whom))
        request.keys.update(each.key for each in request.records)


def records_of(connection: Connection, patient: Patient) -> list[Patient]:
    """This record, those that it was merged into, and all that were merged into any of them."""
    survivors, former = [patient], list[Patient]()
    for record in survivors:
        history = _history_of(connection, record)
        former += history.former_records
        if history.is_merged and history.merge and history.merge.survivor not in survivors:
            survivors.append(history.merge.survivor)
    return list(dict.fromkeys(survivors + former))


def _history_of(connection: Connection, record: Patient) -> History:
    for stored in read_states(connection, "aipal-scorer", [record.key]).values():
        # Erasing is the remedy for a damaged state, so that must not stop it.
        with suppress(DamagedStateError):
            return parse_state(PatientResults, stored).history
    return History()

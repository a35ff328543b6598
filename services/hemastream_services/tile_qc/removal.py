"""Erases and expires tile-qc's states, and the events that no report refers to."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from sqlalchemy import ColumnElement, Connection, select

from hemastream.flow.cases.samples import case_id_of, reused_id_of
from hemastream.flow.scoring.selection import ReceivedTube
from hemastream.runtime.stages.states import DamagedStateError, parse_state, read_states, state_rows
from hemastream.runtime.storage.database import upsert
from hemastream.runtime.storage.tables import states
from hemastream_schemas.base import Patient, case_key
from hemastream_services.common.removal import Erasure, Expiry, Removal
from hemastream_services.tile_qc.state import CaseState

STAGE = "tile-qc"
_OWN = states.c.stage == STAGE
Condition = ColumnElement[bool]


def erase(request: Erasure) -> None:
    whom = request.whom
    case_ids = request.case_ids | (set() if isinstance(whom, Patient) else {whom})
    staying = _erase_samples(request, case_ids)
    if isinstance(whom, Patient):
        # Another patient may have the same case id, and keeps their own tubes.
        for case in list(_cases(request.connection, _mentions(whom))):
            if any(tube.patient not in (None, whom) for tube in case.tubes):
                _keep_only(request, case, [tube for tube in case.tubes if tube.patient != whom])
                request.shared_case_ids.add(case.case_id)
    keys = set(map(case_key, case_ids)) - staying
    theirs = states.c.key.in_(keys) | (states.c.patient == request.key)
    request.case_ids.update(_remove_states(request, theirs))


def expire(request: Expiry) -> None:
    """A case is remembered while it is shown, or its revisions would start again from 1."""
    if request.events_before:
        _remove_unreported_events(request, states.c.updated_at < request.events_before)
    if not request.results_before:
        return
    idle = (states.c.updated_at < request.results_before) & states.c.due_at.is_(None)
    query = select(states.c.key, states.c.patient).where(_OWN, idle)
    rows = request.connection.execute(query).all()
    shown = request.in_use({key for row in rows for key in row if key})
    for key, patient in rows:
        this = idle & (states.c.key == key)
        if not shown & {key, patient} and not _has_shown_sample(request, this):
            _remove_states(request, this)


def _has_shown_sample(request: Removal, which: Condition) -> bool:
    samples = {
        case_key(case_id_of(tube.sample, case.case_id))
        for case in _cases(request.connection, which)
        for tube in case.tubes
        if tube.sample and tube.sample > 1
    }
    return bool(request.in_use(samples))


def _erase_samples(request: Erasure, case_ids: set[str]) -> set[str]:
    """Take erased cases out of the states of ids that were used for several samples.

    Returns the keys of the states that must stay, or a later sample would take a shown case's id.
    """
    whom, staying = request.whom, set()
    which: Condition = states.c.key.in_(
        [case_key(each) for each in {*case_ids, *map(reused_id_of, case_ids)}]
    )
    if isinstance(whom, Patient):
        which |= _mentions(whom)
    for case in list(_cases(request.connection, which)):
        if all(tube.sample in (None, 1) for tube in case.tubes):
            continue
        erased = {
            tube.sample
            for tube in case.tubes
            if tube.patient == whom or case_id_of(tube.sample or 1, case.case_id) in case_ids
        }
        others = [
            tube
            for tube in case.tubes
            if tube.sample not in erased
            or (isinstance(whom, Patient) and tube.patient not in (None, whom))
        ]
        if others:
            _keep_only(request, case, others)
            staying.add(case_key(case.case_id))
        else:
            _remove_states(request, states.c.key == case_key(case.case_id))
    return staying


def _remove_states(request: Removal, which: Condition) -> list[str]:
    """Returns the ids of their cases."""
    case_ids = _remove_unreported_events(request, which)
    request.connection.execute(states.delete().where(_OWN, which))
    return case_ids


def _remove_unreported_events(request: Removal, which: Condition) -> list[str]:
    """Such as those of a tube that was run again."""
    cases = list(_cases(request.connection, which))
    for case in cases:
        request.event_store.delete(case.chunks - request.in_use(case.chunks))
    return [case.case_id for case in cases]


def _mentions(whom: Patient) -> Condition:
    return states.c.value.contains(whom.model_dump_json(), autoescape=True)


def _keep_only(request: Removal, case: CaseState, tubes: Sequence[ReceivedTube]) -> None:
    kept = frozenset(digest for tube in tubes for digest in tube.stored.chunks)
    request.event_store.delete(case.chunks - kept)
    patient = next((tube.patient for tube in reversed(tubes) if tube.patient), None)
    left = {"tubes": tuple(tubes), "chunks": case.chunks & kept, "patient": patient}
    rows = state_rows(STAGE, {case_key(case.case_id): case.model_copy(update=left)})
    request.connection.execute(upsert(request.connection, states), rows)


def _cases(connection: Connection, which: Condition) -> Iterator[CaseState]:
    """A damaged one is passed over, so that it can still be erased."""
    for key in connection.scalars(select(states.c.key).where(_OWN, which)).all():
        for value in read_states(connection, STAGE, [key]).values():
            with suppress(DamagedStateError):
                yield parse_state(CaseState, value)

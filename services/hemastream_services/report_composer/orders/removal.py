"""Deletes the orders that no case came for, and those of erased patients and removed cases."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime

from sqlalchemy import ColumnElement, Connection, select

from hemastream.flow.cases.samples import case_id_of, reused_id_of
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages.bulk import HELD
from hemastream.runtime.stages.states import DamagedStateError, parse_state, read_states, state_rows
from hemastream.runtime.storage.database import Database, upsert
from hemastream.runtime.storage.tables import log, states
from hemastream_schemas.base import Patient, case_key
from hemastream_schemas.topics import LAB_ORDERS
from hemastream_services.common.removal import Erasure, Removal
from hemastream_services.report_composer.orders.state import STAGE, Entry, NumberState

SWEEP_EVERY_SECONDS = 600
SWEPT_AT_ONCE = 500
"""So that an alert never waits long for the database."""
_OWN = states.c.stage == STAGE


def run_sweeps(database: Database, loop: Loop) -> None:
    while loop.running():
        has_more = sweep(database, datetime.now(UTC)) == SWEPT_AT_ONCE
        loop.sleep(0.1 if has_more else SWEEP_EVERY_SECONDS)


def sweep(database: Database, now: datetime) -> int:
    """Returns how many numbers were forgotten."""
    overdue = (_OWN, states.c.due_at.is_not(None), states.c.due_at <= now)
    with database.read() as connection:
        keys = connection.scalars(select(states.c.key).where(*overdue).limit(SWEPT_AT_ONCE)).all()
    if keys:
        with database.write(redoable=True) as connection:
            connection.execute(states.delete().where(*overdue, states.c.key.in_(keys)))
    return len(keys)


def cases_ordered_for(request: Erasure) -> list[str]:
    """Those of the patient's cases that the erasure has not found by their tubes."""
    ordered = (
        case_id_of(number, state.number)
        for patient in _records(request)
        for state in _states(request.connection, _mentions(patient))
        for number, sample in state.samples.items()
        if sample.order and sample.order.patient == patient
    )
    return [case_id for case_id in ordered if case_id not in request.case_ids]


def erase(request: Erasure) -> None:
    expire(request)
    for patient in _records(request):
        _erase_record(request.connection, patient)


def _records(request: Erasure) -> set[Patient]:
    return {request.whom, *request.records} if isinstance(request.whom, Patient) else set()


def _erase_record(connection: Connection, patient: Patient) -> None:
    for state in _states(connection, _mentions(patient)):
        _store(connection, _without(state, lambda entry: entry.order.patient == patient))
    named = patient.model_dump_json().encode()
    waiting = log.c.topic.in_([LAB_ORDERS.name, HELD + LAB_ORDERS.name])
    for position, value in connection.execute(
        select(log.c.position, log.c.value).where(waiting)
    ).all():
        if named in value:
            connection.execute(log.delete().where(log.c.position == position))


def expire(request: Removal) -> None:
    """Each removed case takes its order with it, from under all of the order's numbers."""
    for case_id in request.case_ids:
        keys = [case_key(each) for each in (case_id, reused_id_of(case_id))]
        for state in _states(request.connection, states.c.key.in_(keys)):
            for number in state.samples:
                if case_id_of(number, state.number) == case_id:
                    _remove_sample(request.connection, state, number)


def _remove_sample(connection: Connection, state: NumberState, number: int) -> None:
    """An order for the next use of the id stays, for as long as it would have without the case."""
    others = {n: sample for n, sample in state.samples.items() if n != number}
    due_at = None if others else state.orders_expire_at
    _store(connection, state.model_copy(update={"samples": others, "due_at": due_at}))
    if order := state.samples[number].order:

        def is_the_order(entry: Entry) -> bool:
            known = entry.order
            return (known.patient, known.collected_at) == (order.patient, order.collected_at)

        for each in _states(connection, states.c.key.in_(list(map(case_key, order.addresses)))):
            _store(connection, _without(each, is_the_order))


def _without(state: NumberState, unwanted: Callable[[Entry], bool]) -> NumberState:
    kept = tuple(entry for entry in state.entries if not unwanted(entry))
    return state.model_copy(update={"entries": kept})


def _store(connection: Connection, state: NumberState) -> None:
    key = case_key(state.number)
    if state.entries or state.samples:
        connection.execute(upsert(connection, states), state_rows(STAGE, {key: state}))
    else:
        connection.execute(states.delete().where(_OWN, states.c.key == key))


def _mentions(patient: Patient) -> ColumnElement[bool]:
    return states.c.value.contains(patient.model_dump_json(), autoescape=True)


def _states(connection: Connection, which: ColumnElement[bool]) -> Iterator[NumberState]:
    """A damaged one is deleted, which is the remedy for it."""
    for key in connection.scalars(select(states.c.key).where(_OWN, which)).all():
        for value in read_states(connection, STAGE, [key]).values():
            try:
                yield parse_state(NumberState, value)
            except DamagedStateError:
                connection.execute(states.delete().where(_OWN, states.c.key == key))

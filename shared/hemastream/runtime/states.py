"""A stage's keyed state, and the timers that are set in it."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, bindparam, func, select

from hemastream.runtime.database import lock, upsert
from hemastream.runtime.outbox import Outbox
from hemastream.runtime.stage import State, Timer
from hemastream.runtime.tables import states

TIMERS_AT_ONCE = 500

_READ = select(states.c.key, states.c.value).where(
    states.c.stage == bindparam("stage"), states.c.key.in_(bindparam("keys", expanding=True))
)


class StaleStateError(Exception):
    """Another instance changed a key meanwhile, as can happen around a rebalance."""


def read_states(connection: Connection, stage: str, keys: Collection[str]) -> dict[str, str]:
    rows = connection.execute(_READ, {"stage": stage, "keys": list(keys)})
    return {row.key: row.value for row in rows}


def state_rows(stage: str, changed: Mapping[str, State]) -> list[dict[str, Any]]:
    now = datetime.now(UTC)
    return [
        {
            "stage": stage,
            "key": key,
            "patient": state.patient and state.patient.key,
            "due_at": state.due_at,
            "updated_at": now,
            "value": state.model_dump_json(),
        }
        for key, state in changed.items()
    ]


def replace_states(
    connection: Connection, stage: str, rows: list[dict[str, Any]], before: Mapping[str, str]
) -> None:
    """Write the rows, provided that their keys still hold what was read `before`."""
    if not rows:
        return
    lock(connection, f"states {stage}")
    keys = [row["key"] for row in rows]
    current = read_states(connection, stage, keys)
    if any(current.get(key) != before.get(key) for key in keys):
        raise StaleStateError
    connection.execute(upsert(connection, states), rows)


def fire_timers(
    outbox: Outbox, stage: str, state: type[State], timer: Timer[Any], now: datetime
) -> None:
    """Publish a message for each overdue key, and unset its timer in the same transaction."""
    waiting = (states.c.stage == stage, states.c.due_at.is_not(None))
    overdue = (
        select(states.c.key, states.c.value)
        .where(*waiting, states.c.due_at <= now)
        .order_by(states.c.due_at)
        .limit(TIMERS_AT_ONCE)
    )
    with outbox.database.read() as connection:
        timer.pending.set(connection.scalar(select(func.count()).where(*waiting)) or 0)
        if connection.execute(overdue.limit(1)).first() is None:
            return
    with outbox.transaction() as transaction:
        lock(transaction.connection, f"states {stage}")
        rows = transaction.connection.execute(overdue).all()
        for row in rows:
            transaction.publish(timer.message(state.model_validate_json(row.value), now))
        fired = states.c.key.in_([row.key for row in rows])
        transaction.connection.execute(
            states.update().where(states.c.stage == stage, fired).values(due_at=None)
        )

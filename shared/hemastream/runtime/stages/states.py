"""A stage's keyed state, and the timers that are set in it."""

from collections.abc import Collection, Mapping
from datetime import UTC, datetime
from operator import itemgetter
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Connection, LargeBinary, bindparam, cast, func, select

from hemastream.errors import InputError, UnavailableError
from hemastream.runtime.stages.stage import S, State, Timer
from hemastream.runtime.storage.database import Among, insert_new, insert_rows
from hemastream.runtime.storage.outbox import Outbox
from hemastream.runtime.storage.tables import states
from hemastream_schemas.dead_letters import DeadLetter

TIMERS_AT_ONCE = 500

_READ = select(states.c.key, states.c.value).where(
    states.c.stage == bindparam("stage"), Among(states.c.key, "keys")
)
# SQLite's driver fails the whole query if one row's text is not UTF-8.
_READ_BYTES = _READ.with_only_columns(states.c.key, cast(states.c.value, LargeBinary))
_REPLACE = states.update().where(
    states.c.stage == bindparam("of_stage"),
    states.c.key == bindparam("of_key"),
    states.c.value == bindparam("before"),
)


class StaleStateError(Exception):
    """Another instance changed a key meanwhile, as can happen around a rebalance."""


class DamagedStateError(InputError):
    """Starting afresh would restart the revisions, and later stages would ignore them."""

    def __init__(self) -> None:
        super().__init__(
            "What is stored about this patient or case is damaged. Remove it with "
            "`hemastream erase`, then have their results or files sent again."
        )


def read_states(connection: Connection, stage: str, keys: Collection[str]) -> dict[str, str]:
    which = {"stage": stage, "keys": list(keys)}
    if connection.dialect.name != "sqlite":
        return {row.key: row.value for row in connection.execute(_READ, which)}
    rows = connection.execute(_READ_BYTES, which)
    return {key: value.decode(errors="surrogateescape") for key, value in rows}


def parse_state(kind: type[S], value: str) -> S:
    """Only a higher `format_version` is a newer release's work. Any other misfit is damage."""
    try:
        return kind.model_validate_json(value)
    except ValidationError as error:
        versions = [each["input"] for each in error.errors() if each["loc"] == ("format_version",)]
        known = kind.model_fields["format_version"].default
        if any(isinstance(version, int) and version > known for version in versions):
            raise UnavailableError(
                "The stage's state was written by a newer Hemastream. Upgrade to read it."
            ) from error
        raise DamagedStateError from error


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
    new, changed = [], []
    for row in sorted(rows, key=itemgetter("key")):  # So that instances lock rows in one order.
        if (key := row["key"]) in before:
            values = {name: row[name] for name in ("patient", "due_at", "updated_at", "value")}
            changed.append(values | {"of_stage": stage, "of_key": key, "before": before[key]})
        else:
            new.append(row)
    written = connection.execute(_REPLACE, changed).rowcount if changed else 0
    if new:
        written += insert_rows(connection, insert_new(connection, states), new).rowcount
    if written != len(rows):
        raise StaleStateError


def fire_timers(
    outbox: Outbox, stage: str, state: type[State], timer: Timer[Any], now: datetime
) -> dict[str, str]:
    """Publish a message for each overdue key, and unset its timer in the same transaction.

    Returns the states that were damaged, each of which became a dead letter instead.
    """
    waiting = (states.c.stage == stage, states.c.due_at.is_not(None))
    overdue = (
        select(states.c.key)
        .where(*waiting, states.c.due_at <= now)
        .order_by(states.c.due_at)
        .limit(TIMERS_AT_ONCE)
    )
    with outbox.database.read() as connection:
        timer.pending.set(connection.scalar(select(func.count()).where(*waiting)) or 0)
        if connection.execute(overdue.limit(1)).first() is None:
            return {}
    damaged = {}
    with outbox.transaction() as transaction:
        keys = transaction.connection.scalars(overdue.with_for_update(skip_locked=True)).all()
        values = read_states(transaction.connection, stage, keys)
        for key in keys:
            try:
                transaction.publish(timer.message(parse_state(state, values[key]), now))
            except DamagedStateError as error:
                damaged[key] = values[key]
                payload = values[key].encode(errors="surrogateescape")
                transaction.publish(
                    DeadLetter.of(
                        payload, stage=stage, reason=str(error), failed_at=now, subject=key
                    )
                )
        fired = (states.c.stage == stage, states.c.key.in_(keys))
        transaction.connection.execute(states.update().where(*fired).values(due_at=None))
    return damaged

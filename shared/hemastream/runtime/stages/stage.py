"""A stage is a plain function from a message and its keyed state to messages.

It knows no broker and reads no clock: time reaches it in messages. Delivery is at least once,
so handling a message again must change nothing. To refuse a message, raise `InputError`.
An `OSError` or a lost database means "try again later", and the message waits.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, Literal, TypeVar

from prometheus_client import Gauge
from pydantic import AwareDatetime
from sqlalchemy import Connection

from hemastream_schemas.base import Message, Patient, Record


class State(Record):
    """What a stage remembers about one key."""

    format_version: Literal[1] = 1
    patient: Patient | None = None
    """Whose data this is, so that it can be erased."""
    due_at: AwareDatetime | None = None
    """When the stage's timer should fire for this key."""


M = TypeVar("M", bound=Message)
S = TypeVar("S", bound=State)


@dataclass(frozen=True)
class Outcome(Generic[S]):
    state: S | None = None
    """None leaves the state as it was."""
    messages: Sequence[Message] = ()


@dataclass(frozen=True)
class Timer(Generic[S]):
    """Turns an overdue state into a message on the stage's own input, behind any backlog."""

    message: Callable[[S, datetime], Message]
    """Given the state and the time now. It may arrive twice, or after `due_at` has moved."""
    pending: Gauge
    """Kept at the number of keys with a `due_at`."""


@dataclass(frozen=True)
class Stage(Generic[M, S]):
    handle: Callable[[M, S | None], Outcome[S]]
    state: type[S] | None = None
    timer: Timer[S] | None = None
    store: Callable[[Connection, Sequence[M]], None] | None = None
    """Writes a batch to the service's own tables, in the transaction that consumes it."""
    after_commit: Callable[[], None] | None = None
    batch_size: int = 250
    """The most messages in one commit. A lone message never waits for others."""
    check: Callable[[], object] | None = None
    """Raises if no message could be handled just now, so that this shows before one arrives."""


def stateless(handle: Callable[[M], Iterable[Message]], *, batch_size: int) -> Stage[M, Any]:
    return Stage(lambda message, _: Outcome(messages=list(handle(message))), batch_size=batch_size)


def sink(
    store: Callable[[Connection, Sequence[M]], None],
    *,
    after_commit: Callable[[], None] | None = None,
) -> Stage[M, Any]:
    return Stage(lambda _message, _state: Outcome(), store=store, after_commit=after_commit)

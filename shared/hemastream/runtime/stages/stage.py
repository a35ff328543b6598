"""A stage is a plain function from a message and its keyed state to messages.

It knows no broker and reads no clock: time reaches it in messages. Delivery is at least once,
so handling a message again must change nothing. To refuse a message, raise `InputError`.
An `OSError` or a lost database means "try again later", and the message waits.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import starmap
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
    handle_many: Callable[[Sequence[tuple[M, S | None]]], Sequence[Outcome[S]]] | None = None
    """A quicker way to `handle` several messages, no two of which have the same key."""
    prepare: Callable[[Sequence[M]], Sequence[M]] | None = None
    """Does for a whole batch what needs no state, and gives each message as it is to be handled."""

    def outcomes(self, messages: Sequence[M], states: Mapping[str, S]) -> list[Outcome[S]]:
        """Of each message in turn, given the state that its key's earlier messages have left."""
        if self.prepare:
            messages = self.prepare(messages)
        if not self.state:
            return [self.handle(message, None) for message in messages]
        current, outcomes = dict(states), {}
        for places in _turns(messages):
            work = [(messages[place], current.get(key)) for key, place in places.items()]
            done = self.handle_many(work) if self.handle_many else starmap(self.handle, work)
            for (key, place), outcome in zip(places.items(), done, strict=True):
                outcomes[place] = outcome
                if outcome.state is not None:
                    current[key] = outcome.state
        return [outcomes[place] for place in range(len(messages))]


def _turns(messages: Sequence[Message]) -> Iterable[dict[str, int]]:
    """The place of each key's first message, then of each key's second, and so on."""
    turns: defaultdict[int, dict[str, int]] = defaultdict(dict)
    earlier: dict[str, int] = {}
    for place, key in enumerate(message.key for message in messages):
        turn = earlier.get(key, 0)
        turns[turn][key], earlier[key] = place, turn + 1
    return turns.values()


def stateless(handle: Callable[[M], Iterable[Message]], *, batch_size: int) -> Stage[M, Any]:
    return Stage(lambda message, _: Outcome(messages=list(handle(message))), batch_size=batch_size)


def sink(
    store: Callable[[Connection, Sequence[M]], None],
    *,
    after_commit: Callable[[], None] | None = None,
) -> Stage[M, Any]:
    return Stage(lambda _message, _state: Outcome(), store=store, after_commit=after_commit)

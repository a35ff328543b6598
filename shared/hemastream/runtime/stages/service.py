"""What a service hands to a runner, and the inbox that the runner gives each of its stages."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from sqlalchemy import Connection

from hemastream.runtime.process.loops import Worker
from hemastream.runtime.stages.stage import Stage
from hemastream_schemas.topics import Topic


@dataclass(frozen=True)
class Route:
    """One row of the table of stages and topics."""

    stage: str
    service: str
    consumes: tuple[Topic, ...]
    produces: tuple[Topic, ...]
    gather_seconds: float = 0
    """A pause between batches, which makes them larger and so cheaper. A route that consumes
    nothing pauses between sendings to Kafka. A message that follows a quiet spell never waits."""


@dataclass(frozen=True)
class Service:
    stages: Mapping[str, Stage[Any, Any]] = field(default_factory=dict)
    """By their names in the table of routes."""
    workers: Mapping[str, Worker] = field(default_factory=dict)
    """Whatever faces the outside: watchers, servers, senders. Each gets a thread."""


@dataclass(frozen=True, slots=True)
class Delivery:
    topic: Topic
    key: str
    value: bytes
    position: int


class AlreadyHandledError(Exception):
    """Another instance has taken over these deliveries, and has got further. Peek again."""


class Inbox(Protocol):
    cursor_in_database: bool
    """Then a commit that a power cut undoes is simply done again, and need not be flushed."""

    def peek(self, limit: int, wait_seconds: float) -> Sequence[Delivery]:
        """The oldest deliveries not yet consumed. Waits only if there are none."""

    def consume(self, connection: Connection, deliveries: Sequence[Delivery]) -> None:
        """Called inside the transaction that holds their effects. See `AlreadyHandledError`."""

    def committed(self, deliveries: Sequence[Delivery]) -> None:
        """Called once that transaction is on disk."""

    def lag(self) -> int:
        """How many messages are waiting."""

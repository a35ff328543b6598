"""What a runner must provide for a stage to consume from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from sqlalchemy import Connection

from hemastream_schemas.topics import Topic


@dataclass(frozen=True, slots=True)
class Delivery:
    topic: Topic
    key: str
    value: bytes
    position: int


class Inbox(Protocol):
    cursor_in_database: bool
    """Then a commit that a power cut undoes is simply done again, and need not be flushed."""

    def peek(self, limit: int, wait_seconds: float) -> Sequence[Delivery]:
        """The oldest deliveries not yet consumed. Waits only if there are none."""

    def consume(self, connection: Connection, deliveries: Sequence[Delivery]) -> None:
        """Called inside the transaction that holds the deliveries' effects."""

    def committed(self, deliveries: Sequence[Delivery]) -> None:
        """Called once that transaction is on disk."""

    def lag(self) -> int:
        """How many messages are waiting."""

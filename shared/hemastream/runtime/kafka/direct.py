"""Hands messages to the relay in memory, so that a tube's events need not pass the database."""

from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event

from hemastream.runtime.process.loops import WakeSignal
from hemastream.runtime.storage.outbox import Envelope

PATIENCE_SECONDS = 2.0
"""A broker that takes longer may be down, and the messages are safer in the outbox."""


@dataclass(eq=False)
class DirectBatch:
    envelopes: Sequence[Envelope]
    acknowledged: Event = field(default_factory=Event)


class DirectQueue:
    def __init__(self, wake_signal: WakeSignal) -> None:
        self.is_open = False
        """A wait in vain closes it, so that an outage delays only one batch. The relay opens it."""
        self._waiting: deque[DirectBatch] = deque()
        self._wake_signal = wake_signal

    def send(self, envelopes: Sequence[Envelope]) -> bool:
        """If False, the broker may still get them, which is a repeat like any other."""
        if not self.is_open:
            return False
        self._waiting.append(batch := DirectBatch(envelopes))
        self._wake_signal.notify()
        if batch.acknowledged.wait(PATIENCE_SECONDS):
            return True
        self.is_open = False
        with suppress(ValueError):
            self._waiting.remove(batch)
        return False

    def take(self) -> DirectBatch | None:
        with suppress(IndexError):
            return self._waiting.popleft()
        return None

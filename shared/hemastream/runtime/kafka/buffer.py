"""The inbox of a stage on Kafka: filled by the consumer's thread, emptied by the stage's."""

from collections import deque
from collections.abc import Sequence
from itertools import islice
from threading import Condition

from aiokafka import TopicPartition
from sqlalchemy import Connection

from hemastream.runtime.inbox import Delivery


class Buffer:
    cursor_in_database = False

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.group_lag = 0
        self._waiting: deque[tuple[TopicPartition, Delivery]] = deque()
        self._done: dict[TopicPartition, int] = {}
        self._changed = Condition()

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, partition: TopicPartition, delivery: Delivery) -> None:
        with self._changed:
            self._waiting.append((partition, delivery))
            self._changed.notify()

    def take_done(self) -> dict[TopicPartition, int]:
        """The offsets before which every effect is in the database, where they have moved."""
        with self._changed:
            done, self._done = self._done, {}
        return done

    def peek(self, limit: int, wait_seconds: float) -> Sequence[Delivery]:
        with self._changed:
            self._changed.wait_for(self.__len__, wait_seconds)
            return [delivery for _, delivery in islice(self._waiting, limit)]

    def consume(self, connection: Connection, deliveries: Sequence[Delivery]) -> None:
        """The cursor is the broker's, so it cannot join the transaction. Hence at least once."""

    def committed(self, deliveries: Sequence[Delivery]) -> None:
        with self._changed:
            for _ in deliveries:
                partition, delivery = self._waiting.popleft()
                self._done[partition] = delivery.position + 1

    def lag(self) -> int:
        return self.group_lag

"""The inbox of a stage on Kafka: filled by the consumer's thread, emptied by the stage's."""

from collections import deque
from collections.abc import Sequence
from itertools import islice
from threading import Condition

from aiokafka import TopicPartition
from sqlalchemy import Connection

from hemastream.runtime.kafka.consuming.positions import Position, Positions
from hemastream.runtime.stages.service import AlreadyHandledError, Delivery


class Buffer:
    cursor_in_database = False
    """The broker has one too, which a power cut here would not take back."""

    def __init__(self, capacity: int, positions: Positions) -> None:
        self.positions = positions
        self.capacity = capacity
        self.group_lag = 0
        self._waiting: deque[tuple[TopicPartition, Delivery, int]] = deque()
        self._done: dict[TopicPartition, int] = {}
        self._changed = Condition()
        self._overtaken = False

    def __len__(self) -> int:
        return len(self._waiting)

    def add(self, partition: TopicPartition, delivery: Delivery, timestamp_ms: int) -> None:
        with self._changed:
            self._waiting.append((partition, delivery, timestamp_ms))
            self._changed.notify()

    def pass_over(self, partition: TopicPartition, next_offset: int) -> None:
        """Nothing before this offset is left to do."""
        with self._changed:
            if all(waiting != partition for waiting, _, _ in self._waiting):
                self._done[partition] = next_offset

    def take_done(self) -> dict[TopicPartition, int]:
        """The offsets before which every effect is in the database, where they have moved."""
        with self._changed:
            done, self._done = self._done, {}
        return done

    def peek(self, limit: int, wait_seconds: float) -> Sequence[Delivery]:
        if self._overtaken:
            self._drop_handled()
        with self._changed:
            self._changed.wait_for(self.__len__, wait_seconds)
            return [delivery for _, delivery, _ in islice(self._waiting, limit)]

    def consume(self, connection: Connection, deliveries: Sequence[Delivery]) -> None:
        moved: dict[TopicPartition, Position] = {}
        with self._changed:
            for partition, delivery, timestamp_ms in islice(self._waiting, len(deliveries)):
                newest_ms = max(timestamp_ms, moved.get(partition, Position()).newest_ms)
                moved[partition] = Position(delivery.position + 1, newest_ms)
        if not self.positions.move(connection, moved):
            self._overtaken = True
            raise AlreadyHandledError

    def committed(self, deliveries: Sequence[Delivery]) -> None:
        with self._changed:
            for _ in deliveries:
                partition, delivery, _ = self._waiting.popleft()
                self._done[partition] = delivery.position + 1

    def lag(self) -> int:
        return self.group_lag

    def _drop_handled(self) -> None:
        handled = self.positions.read()
        with self._changed:
            before, self._waiting = self._waiting, deque()
            for partition, delivery, timestamp_ms in before:
                if handled.get(partition, Position()).covers(delivery.position, timestamp_ms):
                    self.pass_over(partition, delivery.position + 1)
                else:
                    self._waiting.append((partition, delivery, timestamp_ms))
        self._overtaken = False

"""Tells people of messages that the broker deleted before a stage had read them."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import structlog
from aiokafka import TopicPartition

from hemastream.runtime.kafka.consuming.positions import Position, Positions
from hemastream.runtime.storage.outbox import Outbox
from hemastream_schemas.dead_letters import DeadLetter

PROBLEM_LASTS = timedelta(hours=24)
"""So that every shift sees it. The dead letter stays until somebody closes it."""

log = structlog.get_logger()


@dataclass(frozen=True)
class Losses:
    stage: str
    outbox: Outbox
    positions: Positions

    @property
    def _problem(self) -> str:
        return f"Kafka lost messages that {self.stage} had not read. See the dead letters."

    def deleted(self, partition: TopicPartition, offsets: range) -> None:
        cause = (
            f"Kafka deleted {len(offsets):,} messages (offsets {offsets[0]} to {offsets[-1]}) "
            f"before {self.stage} had read them, as it does after retention_days."
        )
        self._record(partition, cause, resume_at=offsets.stop)

    def rewound(self, partition: TopicPartition, reached: int, end: int) -> None:
        cause = (
            f"The partition ends at offset {end}, but {self.stage} had reached {reached}: it was "
            "made anew or restored, and any messages that were waiting in it are gone."
        )
        self._record(partition, cause, resume_at=end)

    def problem(self, current: str) -> str:
        """What the loop's problem is to be. It outlasts a restart."""
        lost_at = self.positions.last_loss()
        if lost_at and datetime.now(UTC) - lost_at < PROBLEM_LASTS:
            return self._problem
        return "" if current == self._problem else current

    def _record(self, partition: TopicPartition, cause: str, resume_at: int) -> None:
        now = datetime.now(UTC)
        source = f"{partition.topic}, partition {partition.partition}, before offset {resume_at}"
        reason = f"{cause} Have the results and cases of that period sent again."
        letter = DeadLetter.of(b"", stage=self.stage, reason=reason, failed_at=now, source=source)
        with self.outbox.transaction() as transaction:
            self.positions.move(transaction.connection, {partition: Position(resume_at)}, now)
            transaction.publish(letter)
        log.error("messages lost", stage=self.stage, where=source, reason=cause)

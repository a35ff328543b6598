"""How far a consumer group has come, kept in the database beside the effects of its work.

A broker forgets an idle group's offsets, and would then hand out every message again.
"""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import NamedTuple

from aiokafka import TopicPartition
from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Integer,
    MetaData,
    Table,
    Text,
    bindparam,
    case,
    func,
    select,
)

from hemastream.runtime.storage.database import (
    INSERTS,
    Database,
    Insert,
    UtcDateTime,
    insert_new,
    insert_rows,
)

MIGRATIONS = Path(__file__).with_name("migrations")

positions = Table(
    "kafka_positions",
    MetaData(),
    Column("consumer_group", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("partition", Integer, primary_key=True),
    Column("next_offset", BigInteger, nullable=False),
    Column("newest_ms", BigInteger, nullable=False),
    Column("lost_at", UtcDateTime),
)
_OF_GROUP = select(positions).where(positions.c.consumer_group == bindparam("group"))


class Position(NamedTuple):
    next_offset: int = 0
    newest_ms: int = 0
    """The latest timestamp among the records handled."""

    def covers(self, offset: int, timestamp_ms: int) -> bool:
        """A topic that is made anew uses the same offsets again, but at later times."""
        return offset < self.next_offset and timestamp_ms <= self.newest_ms


@dataclass(frozen=True)
class Positions:
    database: Database
    group: str

    def read(self) -> dict[TopicPartition, Position]:
        with self.database.read() as connection:
            return {
                TopicPartition(row.topic, row.partition): Position(row.next_offset, row.newest_ms)
                for row in connection.execute(_OF_GROUP, {"group": self.group})
            }

    def last_loss(self) -> datetime | None:
        query = select(func.max(positions.c.lost_at)).filter_by(consumer_group=self.group)
        with self.database.read() as connection:
            lost_at: datetime | None = connection.scalar(query)
        return lost_at

    def adopt(self, partition: TopicPartition, committed: int) -> None:
        """Take over the broker's offset, where the database has none."""
        position = Position(committed, newest_ms=round(time.time() * 1000))
        row = {"consumer_group": self.group} | partition._asdict() | position._asdict()
        with self.database.write() as connection:
            connection.execute(insert_new(connection, positions), row)

    def move(
        self,
        connection: Connection,
        moved: Mapping[TopicPartition, Position],
        lost_at: datetime | None = None,
    ) -> bool:
        """False if a stored position already covers one of these. A loss may move it back."""
        shared = {"consumer_group": self.group, "lost_at": lost_at}
        # Sorted, so that two instances lock the rows in one order.
        rows = [shared | where._asdict() | at._asdict() for where, at in sorted(moved.items())]
        statement = _move(connection.dialect.name)
        return insert_rows(connection, statement, rows).rowcount == len(rows)


@cache
def _move(dialect: str) -> Insert:
    statement = INSERTS[dialect](positions)
    old, new = positions.c, statement.excluded
    changes = {
        "next_offset": new.next_offset,
        "newest_ms": case((new.newest_ms > old.newest_ms, new.newest_ms), else_=old.newest_ms),
        "lost_at": func.coalesce(new.lost_at, old.lost_at),
    }
    is_further = (new.next_offset > old.next_offset) | (new.newest_ms > old.newest_ms)
    return statement.on_conflict_do_update(
        index_elements=list(positions.primary_key),
        set_=changes,
        where=is_further | new.lost_at.is_not(None),
    )

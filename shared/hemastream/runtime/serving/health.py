"""Whether each loop is moving and able to work: for probes, metrics and the status page."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime, timedelta

from sqlalchemy import Connection, select

from hemastream.runtime.process import metrics
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.database import Database, upsert
from hemastream.runtime.storage.tables import heartbeats

STALLED_AFTER = timedelta(seconds=90)
# One loop may be busy for long, but some loop of each instance moves every second or so.
SILENT_AFTER = timedelta(seconds=15)
SILENT = "It has stopped reporting: it has died, or the database is out of its reach or locked."


@dataclass(frozen=True)
class Heartbeat:
    service: str
    loop: str
    instance: str
    moved_at: datetime
    problem: str
    lag: int | None
    paused: bool = False
    problems_by_part: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, loop: Loop, service: str, instance: str) -> "Heartbeat":
        moved_at = datetime.fromtimestamp(loop.moved_at, UTC)
        state = loop.problem, loop.lag, loop.paused, loop.problems_by_part
        return cls(service, loop.name, instance, moved_at, *state)

    @property
    def problems(self) -> dict[str, str]:
        """By the name of each failing part, or else of the loop."""
        return self.problems_by_part or ({self.loop: self.problem} if self.problem else {})

    @property
    def moving(self) -> bool:
        return datetime.now(UTC) - self.moved_at < STALLED_AFTER


def export_heartbeats(beats: Iterable[Heartbeat]) -> None:
    for beat in beats:
        metrics.LOOP_MOVED.labels(beat.service, beat.loop).set(beat.moved_at.timestamp())
        metrics.LOOP_PROBLEM.labels(beat.service, beat.loop).set(bool(beat.problem))
        if beat.lag is not None:
            metrics.LAG.labels(beat.loop).set(beat.lag)


def store_heartbeats(database: Database, beats: Sequence[Heartbeat]) -> None:
    """A dead instance's rows go once another instance of its service is running."""
    superseded = (
        heartbeats.c.service.in_({beat.service for beat in beats}),
        heartbeats.c.moved_at < datetime.now(UTC) - STALLED_AFTER,
    )
    with database.write(redoable=True) as connection:
        connection.execute(heartbeats.delete().where(*superseded))
        connection.execute(upsert(connection, heartbeats), [asdict(beat) for beat in beats])


def read_heartbeats(connection: Connection) -> list[Heartbeat]:
    """Those of every service that shares this database, one for each loop and instance.

    An instance cannot store that it has lost the database, so its silence is taken as a problem.
    """
    rows = connection.execute(select(heartbeats).order_by(heartbeats.c.service, heartbeats.c.loop))
    beats = [Heartbeat(**row) for row in rows.mappings()]
    heard = {beat.instance for beat in beats if datetime.now(UTC) - beat.moved_at < SILENT_AFTER}
    return [
        beat if beat.instance in heard else replace(beat, problem=beat.problem or SILENT)
        for beat in beats
    ]

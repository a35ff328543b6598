"""Connects services to the log. Each stage has a cursor, and what all have read is deleted."""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial

from sqlalchemy import Connection, bindparam, func, select

from hemastream.runtime.process.loops import WakeSignal
from hemastream.runtime.serving.host import Host
from hemastream.runtime.stages.bulk import Counting
from hemastream.runtime.stages.service import Delivery, Route, Service
from hemastream.runtime.storage.database import Database, insert, lock
from hemastream.runtime.storage.outbox import Envelope, Outbox
from hemastream.runtime.storage.tables import cursors, log

_OWN_CURSOR = (cursors.c.topic == bindparam("of_topic"), cursors.c.stage == bindparam("of_stage"))
_IN_TOPIC = log.c.topic == bindparam("of_topic")
_UNREAD = log.c.position > select(cursors.c.position).where(*_OWN_CURSOR).scalar_subquery()
_SLOWEST = select(func.min(cursors.c.position)).where(cursors.c.topic == bindparam("of_topic"))

_PEEK = (
    select(log.c.key, log.c.value, log.c.position)
    .where(_IN_TOPIC, _UNREAD)
    .order_by(log.c.position)
    .limit(bindparam("at_most"))
)
_NEWEST = select(func.max(log.c.position)).where(log.c.topic == cursors.c.topic).scalar_subquery()
_BEHIND = select(cursors.c.topic).where(
    cursors.c.stage == bindparam("of_stage"), cursors.c.position < _NEWEST
)
_COUNT = select(func.count()).where(_IN_TOPIC, _UNREAD)
_ADVANCE = cursors.update().where(*_OWN_CURSOR).values(position=bindparam("to"))
_PRUNE = log.delete().where(_IN_TOPIC, log.c.position <= _SLOWEST.scalar_subquery())


def create_cursors(database: Database, routes: Iterable[Route]) -> None:
    """Before any stage starts, so that nothing is deleted unread."""
    rows = [
        {"topic": topic.name, "stage": route.stage, "position": 0}
        for route in routes
        for topic in route.consumes
    ]
    with database.write() as connection:
        connection.execute(insert(connection, cursors).on_conflict_do_nothing(), rows)


def unread(database: Database, routes: Iterable[Route]) -> int:
    """How many messages these stages have yet to handle. List them upstream first."""
    with database.read() as connection:
        return sum(
            connection.scalar(_COUNT, {"of_topic": topic.name, "of_stage": route.stage}) or 0
            for route in routes
            for topic in route.consumes
        )


def counting_unread(database: Database, routes: Sequence[Route]) -> Counting:
    return nullcontext(partial(unread, database, routes))


class LogInbox:
    cursor_in_database = True

    def __init__(self, database: Database, route: Route, wake_signal: WakeSignal) -> None:
        self._database, self._route, self._wake_signal = database, route, wake_signal
        self._gather_until = 0.0
        self._topics = deque(route.consumes)

    def peek(self, limit: int, wait_seconds: float) -> Sequence[Delivery]:
        if deliveries := self._read(limit):
            return deliveries
        if (pause := self._gather_until - time.monotonic()) > 0:
            time.sleep(pause)
        self._wake_signal.wait(wait_seconds)
        return self._read(limit)

    def consume(self, connection: Connection, deliveries: Sequence[Delivery]) -> None:
        last = deliveries[-1]
        lock(connection, f"cursors {last.topic.name}")
        connection.execute(_ADVANCE, self._place(last.topic.name) | {"to": last.position})
        connection.execute(_PRUNE, {"of_topic": last.topic.name})

    def committed(self, deliveries: Sequence[Delivery]) -> None:
        """The cursor moved in the transaction."""
        self._gather_until = time.monotonic() + self._route.gather_seconds

    def lag(self) -> int:
        return unread(self._database, [self._route])

    def _read(self, limit: int) -> list[Delivery]:
        """The topics take turns, so that a backlog on one does not starve another."""
        with self._database.read() as connection:
            behind = connection.scalars(_BEHIND, {"of_stage": self._route.stage}).all()
            for _ in range(len(self._topics)):
                self._topics.rotate()
                if (topic := self._topics[0]).name in behind:
                    rows = connection.execute(_PEEK, self._place(topic.name) | {"at_most": limit})
                    return [Delivery(topic, *row) for row in rows.all()]
        return []

    def _place(self, topic: str) -> dict[str, object]:
        return {"of_topic": topic, "of_stage": self._route.stage}


class EmbeddedRunner:
    """It can be handed to child processes, whose stages then wake one another."""

    def __init__(self, routes: Sequence[Route]) -> None:
        self._routes = routes
        self._wake_signals = {route.stage: WakeSignal() for route in routes if route.consumes}

    def start(self, host: Host, service: Service, outbox: Outbox) -> None:
        create_cursors(host.database, self._routes)
        outbox.listeners.append(self._wake_consumers)
        host.start_service(
            service,
            outbox,
            self._routes,
            lambda route: LogInbox(host.database, route, self._wake_signals[route.stage]),
        )

    def _wake_consumers(self, envelopes: Sequence[Envelope]) -> None:
        published = {envelope.topic for envelope in envelopes}
        for route in self._routes:
            if any(topic.name in published for topic in route.consumes):
                self._wake_signals[route.stage].notify()

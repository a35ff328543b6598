"""Runs the loops of some services as the threads of one process."""

import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from threading import Event, Thread
from typing import Protocol

from sqlalchemy.exc import SQLAlchemyError

from hemastream.runtime.process.loops import Loop, Worker
from hemastream.runtime.serving.health import Heartbeat, export_heartbeats, store_heartbeats
from hemastream.runtime.stages.service import Inbox, Route, Service
from hemastream.runtime.stages.step import Step
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.outbox import Outbox

HEARTBEAT_SECONDS = 2.0
SHUTDOWN_SECONDS = 10.0
HALTED = 3
"""The exit code of a service that cannot go on as it is set up."""


@dataclass
class Host:
    database: Database
    instance: str
    stopping: Event = field(default_factory=Event)
    _loops: list[tuple[str, Loop]] = field(default_factory=list)
    _threads: list[Thread] = field(default_factory=list)

    def start_service(
        self,
        service: Service,
        outbox: Outbox,
        routes: Iterable[Route],
        inbox_of: Callable[[Route], Inbox],
    ) -> None:
        for route in routes:
            if route.service == outbox.sender and route.consumes:
                step = Step(route.stage, service.stages[route.stage], inbox_of(route), outbox)
                self.start(route.service, route.stage, step.run)
        for name, worker in service.workers.items():
            self.start(outbox.sender, name, worker)

    def start(self, service: str, name: str, worker: Worker) -> None:
        loop = Loop(name, self.stopping)
        self._loops.append((service, loop))
        self._threads.append(loop.start(worker))

    def heartbeats(self) -> list[Heartbeat]:
        return [Heartbeat.of(loop, service, self.instance) for service, loop in self._loops]

    def stalled_threads(self) -> dict[int, str]:
        """The names of the loops that have stopped moving, by their threads' native ids."""
        return {
            thread.native_id: beat.loop
            for thread, beat in zip(self._threads, self.heartbeats(), strict=False)
            if thread.native_id and thread.is_alive() and not beat.moving
        }

    def wait(self) -> int:
        """Report on the loops until told to stop. Returns the exit code."""
        self._report()
        while not self.stopping.wait(HEARTBEAT_SECONDS):
            self._report()
        give_up_at = time.monotonic() + SHUTDOWN_SECONDS
        for thread in self._threads:
            thread.join(max(0, give_up_at - time.monotonic()))
        for _, loop in self._loops:
            loop.problem = loop.problem or "Stopped."
        self._report()
        return HALTED if any(loop.halted for _, loop in self._loops) else 0

    def _report(self) -> None:
        beats = self.heartbeats()
        export_heartbeats(beats)
        # The loops report a lost database themselves, and stale rows show it on the status page.
        with suppress(SQLAlchemyError, OSError):
            store_heartbeats(self.database, beats)


class Runner(Protocol):
    def start(self, host: Host, service: Service, outbox: Outbox) -> None:
        """Give the service's stages their inboxes, and start all its loops."""


def stop_on_signals(stopping: Event) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())

"""Tells a frozen process or thread from a busy one: only the busy one uses the processor.

Time is counted in checks, not read from a clock, so a machine that was suspended or starved as a
whole does not seem frozen when it wakes.
"""

import os
import time
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from threading import Thread, get_native_id
from typing import Any

import psutil
import structlog
from sqlalchemy import event

from hemastream.runtime.serving.health import STALLED_AFTER
from hemastream.runtime.serving.host import Host
from hemastream.runtime.storage.database import Database

CHECK_SECONDS = 0.25
FROZEN_AFTER_CHECKS = 20
# Twice as long, since a thread that waits for a slow disk uses no processor either.
DEADLOCKED_AFTER_CHECKS = 40
SILENT_AFTER_CHECKS = int(STALLED_AFTER.total_seconds() / CHECK_SECONDS)
DEADLOCKED = 4
"""The exit code of a process that found one of its own threads stuck."""

log = structlog.get_logger()


@dataclass
class ProcessWatch:
    """The supervisor's view of a child, which sends a pulse from a thread of its own."""

    pid: int
    _silent: int = 0
    _idle: int = 0
    _used: float = 0.0

    def is_frozen(self, *, pulsed: bool) -> bool:
        """Call once for each check."""
        self._silent = 0 if pulsed else self._silent + 1
        self._idle = 0 if pulsed or self._is_working() else self._idle + 1
        return self._idle >= FROZEN_AFTER_CHECKS or self._silent >= SILENT_AFTER_CHECKS

    def _is_working(self) -> bool:
        try:
            process = psutil.Process(self.pid)
            before, self._used = self._used, sum(process.cpu_times()[:2])
            awaits_machine = process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)
        except psutil.Error:
            return True  # It has just ended, or cannot be inspected.
        # Elsewhere a sleeping process is called running too.
        return self._used > before or (psutil.LINUX and awaits_machine)


@dataclass
class ThreadWatch:
    """A process's view of its own threads."""

    tasks: Callable[[], Mapping[int, Hashable]]
    """By native id, the threads that ought to be working, and on what."""
    _idle: Counter[Hashable] = field(default_factory=Counter)

    def is_deadlocked(self) -> bool:
        """Call once for each check."""
        tasks = self.tasks()
        threads = psutil.Process().threads() if tasks else []
        # A thread's entry includes the time that it has used, so any progress starts a new count.
        readings = [(thread, tasks[thread.id]) for thread in threads if thread.id in tasks]
        self._idle = Counter({each: self._idle[each] + 1 for each in readings})
        return any(checks >= DEADLOCKED_AFTER_CHECKS for checks in self._idle.values())


def writers_of(database: Database) -> Callable[[], dict[int, Hashable]]:
    """From now on: the thread that holds SQLite's write lock, and for which transaction."""
    in_use: dict[Any, tuple[int, object]] = {}
    if database.is_sqlite:

        @event.listens_for(database.engine, "checkout")
        def taken(connection: Any, *_: object) -> None:
            in_use[connection] = (get_native_id(), object())

        @event.listens_for(database.engine, "reset")
        @event.listens_for(database.engine, "close")
        def returned(connection: Any, *_: object) -> None:
            in_use.pop(connection, None)

    return lambda: dict(use for each, use in in_use.copy().items() if _is_writing(each))


def _is_writing(connection: Any) -> bool:
    try:
        return bool(connection.in_transaction)
    except connection.ProgrammingError:  # It was closed meanwhile.
        return False


def exit_on_deadlock(host: Host) -> None:
    """Returns at once, and watches. No thread can be stopped alone, so the whole process ends."""
    writers = writers_of(host.database)
    watch = ThreadWatch(lambda: {**host.stalled_threads(), **writers()})
    Thread(target=_exit_once_stuck, args=[watch], name="deadlocks", daemon=True).start()


def _exit_once_stuck(watch: ThreadWatch) -> None:
    while not watch.is_deadlocked():
        time.sleep(CHECK_SECONDS)
    log.critical("a thread is stuck; ending the process")
    os._exit(DEADLOCKED)

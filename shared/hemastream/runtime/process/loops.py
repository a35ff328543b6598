"""Long-running loops: each has a thread, shows that it is moving, and restarts after a fault."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from select import select
from threading import Event, Thread

import structlog

from hemastream.errors import UnavailableError
from hemastream.runtime.process.logs import describe_safely

FIRST_RETRY_SECONDS = 0.2
LONGEST_RETRY_SECONDS = 10.0
RECOVERED_AFTER_SECONDS = 3.0

log = structlog.get_logger()


class HaltError(Exception):
    """Carrying on would do harm, so the whole service stops. The text is safe to log."""


class PauseError(UnavailableError):
    """Carrying on would do harm, so this loop alone waits, and tries again later."""


@dataclass
class Loop:
    """A worker's link to the runner: `while loop.running(): ...`."""

    name: str
    stopping: Event = field(default_factory=Event)
    moved_at: float = field(default_factory=time.time)
    problem: str = ""
    """Why the loop cannot do its work just now. Shown on the status page: no patient data."""
    problems_by_part: dict[str, str] = field(default_factory=dict)
    """The same problem for each failing part, such as a feed, so that each is reported."""
    lag: int | None = None
    halted: bool = False
    paused: bool = False
    """It has stopped itself after a run of failures."""
    _restarted_at: float | None = None

    def running(self) -> bool:
        """Call at least once a minute: it is also the sign of life."""
        self.moved_at = time.time()
        if self._restarted_at and self.moved_at - self._restarted_at > RECOVERED_AFTER_SECONDS:
            self.problem, self.paused, self._restarted_at = "", False, None
        return not self.stopping.is_set()

    def report(self, problem: str) -> None:
        """Set or clear the problem, but leave that of a recent failure to stand."""
        if self._restarted_at is None:
            self.problem = problem

    def fail(self, problem: str) -> None:
        """For a worker that is slow to wind up: show the problem before it raises its error."""
        self.problem, self.moved_at, self._restarted_at = problem, time.time(), None

    def sleep(self, seconds: float) -> None:
        """Return early on shutdown."""
        until = time.monotonic() + seconds
        while (left := until - time.monotonic()) > 0 and not self.stopping.wait(min(left, 1)):
            self.moved_at = time.time()

    def start(self, worker: "Worker") -> Thread:
        thread = Thread(target=self._keep_running, args=[worker], name=self.name, daemon=True)
        thread.start()
        return thread

    def _keep_running(self, worker: "Worker") -> None:
        delay = FIRST_RETRY_SECONDS
        while not self.stopping.is_set():
            try:
                worker(self)
                return
            except HaltError as error:
                self.problem, self.halted = str(error), True
                log.critical("service stopped", loop=self.name, reason=self.problem)
                self.stopping.set()
            except Exception as error:
                delay = (
                    min(2 * delay, LONGEST_RETRY_SECONDS) if self.problem else FIRST_RETRY_SECONDS
                )
                self.problem, self.paused = describe_safely(error), isinstance(error, PauseError)
                self.problems_by_part = {}
                log.error("loop failed; retrying", loop=self.name, error=self.problem)
                self.sleep(delay)
                self._restarted_at = time.time()


Worker = Callable[[Loop], None]


class WakeSignal:
    """Wakes a waiting loop, across threads and processes.

    A socket pair holds no lock, so a process may die at any moment without blocking the others.
    """

    def __init__(self) -> None:
        self._receiver, self._sender = socket.socketpair()

    def notify(self) -> None:
        self._sender.setblocking(False)
        with suppress(BlockingIOError):  # A full buffer holds a signal already.
            self._sender.send(b"!")

    def wait(self, seconds: float) -> bool:
        """Whether a signal came."""
        return bool(select([self._receiver], [], [], seconds)[0] and self._receiver.recv(65536))

    async def wait_async(self, seconds: float) -> None:
        self._receiver.setblocking(False)
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.get_running_loop().sock_recv(self._receiver, 65536)

    def close(self) -> None:
        self._receiver.close()
        self._sender.close()

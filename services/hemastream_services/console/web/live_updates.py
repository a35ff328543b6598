"""Server-sent events: what has changed, from any position, without patient data."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from threading import Event

import orjson
from starlette.concurrency import run_in_threadpool

from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.database import Database
from hemastream_services.console.store.changes import Change, changes_after, latest_position

POLL_SECONDS = 0.25
PING_SECONDS = 4.0
CHANGES_PER_READ = 500


class ChangeWatch:
    """One reader for all streams. Its own stage wakes it; it polls for other instances' work."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._woken = Event()
        self._stopping = Event()
        self._streams: set[Callable[[], object]] = set()

    def wake(self) -> None:
        self._woken.set()

    def run(self, loop: Loop) -> None:
        known, self._stopping = 0, loop.stopping
        while loop.running():
            self._woken.wait(POLL_SECONDS)
            self._woken.clear()
            if self._streams and (latest := self._latest()) != known:
                known = latest
                self._notify_streams()
        self._notify_streams()

    async def events(self, after: int | None, allowed: Callable[[], bool]) -> AsyncIterator[bytes]:
        """Without a position it starts from now. It ends when `allowed` no longer holds."""
        moved, loop = asyncio.Event(), asyncio.get_running_loop()

        def notify() -> None:
            with suppress(RuntimeError):  # The server has shut down.
                loop.call_soon_threadsafe(moved.set)

        self._streams.add(notify)
        try:
            latest = await run_in_threadpool(self._latest)
            # A position from before a restore could lie ahead of everything to come.
            position, ping_due = latest if after is None else min(after, latest), 0.0
            while not self._stopping.is_set():
                moved.clear()
                if time.monotonic() >= ping_due:
                    if not await run_in_threadpool(allowed):
                        return
                    ping_due = time.monotonic() + PING_SECONDS
                    yield f"retry: 1000\nid: {position}\nevent: ping\ndata: {{}}\n\n".encode()
                if changes := await run_in_threadpool(self._changes_after, position):
                    position = changes[-1].position
                    yield b"".join(map(_event, changes))
                else:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(moved.wait(), ping_due - time.monotonic())
        finally:
            self._streams.discard(notify)

    def _notify_streams(self) -> None:
        for notify in self._streams.copy():
            notify()

    def _latest(self) -> int:
        with self._database.read() as connection:
            return latest_position(connection)

    def _changes_after(self, position: int) -> list[Change]:
        with self._database.read() as connection:
            return changes_after(connection, position, CHANGES_PER_READ)


def _event(change: Change) -> bytes:
    data = orjson.dumps({"kind": change.kind, "id": change.subject})
    return f"id: {change.position}\nevent: {change.kind}\ndata: ".encode() + data + b"\n\n"

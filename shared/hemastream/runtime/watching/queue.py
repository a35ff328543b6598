"""The order in which a folder's files are read: what has just arrived goes before an archive."""

import time
from collections import deque
from collections.abc import Collection, Container
from dataclasses import dataclass, field

from hemastream.runtime.watching.scan import Version

LIVE_FILES = 100
RECENT_NS = 24 * 3600 * 10**9


@dataclass
class FolderQueue:
    """Each queue is oldest first, so that a correction follows what it corrects."""

    live: deque[Version] = field(default_factory=deque)
    bulk: deque[Version] = field(default_factory=deque)

    def add(self, arrivals: Collection[Version]) -> None:
        """In a crowd, only the newest files of the last day are live. Its others come next."""
        if not arrivals:
            return
        waiting = sorted([*self.live, *arrivals])
        if len(waiting) <= LIVE_FILES and not self.bulk:
            self.live = deque(waiting)
            return
        since = time.time_ns() - RECENT_NS
        live = [each for each in waiting[-LIVE_FILES:] if each.written_ns >= since]
        rest = [*self.bulk, *waiting[: len(waiting) - len(live)]]
        self.live = deque(live)
        self.bulk = deque(sorted(rest, key=lambda each: (each.written_ns < since, each)))

    def keep(self, present: Container[Version]) -> None:
        self.live = deque(each for each in self.live if each in present)
        self.bulk = deque(each for each in self.bulk if each in present)

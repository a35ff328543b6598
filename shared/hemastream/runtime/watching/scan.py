"""Lists the files in a watched folder, and queues them: new arrivals go before an archive."""

import os
import time
from collections import deque
from collections.abc import Collection, Container, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from hemastream.errors import UnavailableError

UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload")
SYSTEM_FOLDERS = ("lost+found", "$recycle.bin", "system volume information", "#recycle", "@eadir")


class Version(NamedTuple):
    """A file as it was at one moment. Versions sort oldest first."""

    written_ns: int
    path: str
    size: int
    changed_ns: int

    @classmethod
    def of(cls, path: str, status: os.stat_result) -> Self:
        return cls(status.st_mtime_ns, path, status.st_size, status.st_ctime_ns)

    def is_current(self) -> bool:
        try:
            return self == self.of(self.path, Path(self.path).stat())
        except OSError:
            return False


@dataclass
class FolderScan:
    folder: Path
    suffixes: tuple[str, ...]
    unreadable: bool = False
    """The latest scan could not look into some entry."""
    _device: int | None = None
    _visited: set[tuple[int, int]] = field(default_factory=set)

    def versions(self) -> set[Version]:
        if not self.folder.is_dir():
            raise UnavailableError("The watched folder is missing or cannot be reached.")
        self.unreadable, self._visited = False, set()
        found = set(self._walk(str(self.folder)))
        device = self.folder.stat().st_dev
        if not found and self._device not in (None, device):
            raise UnavailableError("The watched folder is empty and on another disk: unmounted?")
        self._device = device
        return found

    def _walk(self, folder: str) -> Iterator[Version]:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name.lower()
                hidden = name.startswith((".", "~$")) or name in SYSTEM_FOLDERS
                if hidden or name.endswith(UNFINISHED_SUFFIXES):
                    continue
                try:
                    if entry.is_dir():
                        yield from self._walk(entry.path) if self._is_new(entry) else ()
                    elif name.endswith(self.suffixes) and entry.is_file():
                        yield Version.of(entry.path, entry.stat())
                except FileNotFoundError:
                    continue  # It went meanwhile.
                except OSError:
                    self.unreadable = True

    def _is_new(self, folder: os.DirEntry[str]) -> bool:
        """Links to folders are followed, but not round in a circle."""
        if not folder.is_symlink():
            return True
        status, before = Path(folder.path).stat(), len(self._visited)
        self._visited.add((status.st_dev, status.st_ino))
        return len(self._visited) > before


LIVE_FILES = 100
RECENT_NS = 24 * 3600 * 10**9


@dataclass
class FolderQueue:
    """Each queue is oldest first, so that a correction follows what it corrects."""

    live: deque[Version] = field(default_factory=deque)
    bulk: deque[Version] = field(default_factory=deque)

    def add(self, arrivals: Collection[Version]) -> None:
        """When many wait, only the last day's newest are live. That day's others come next."""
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

"""Keeps what has just been stored in memory, for a reader in the same process."""

from threading import Lock

MOST_BYTES = 64 * 2**20
"""Nine usual cases, which is as far as the exporter runs ahead of tile-qc."""


class RecentContent:
    """By hash. An item is dropped once it has been read, or to make room."""

    def __init__(self) -> None:
        self._items: dict[str, bytes | memoryview] = {}
        self._lock = Lock()

    def add(self, items: dict[str, bytes | memoryview]) -> None:
        if sum(map(len, items.values())) > MOST_BYTES:
            return  # One view would keep all of a large file's events in memory.
        with self._lock:
            self._items |= items
            size = sum(map(len, self._items.values()))
            while size > MOST_BYTES:
                size -= len(self._items.pop(next(iter(self._items))))

    def take(self, digest: str) -> bytes | memoryview | None:
        with self._lock:
            return self._items.pop(digest, None)

"""Bytes stored under their SHA-256, in a folder or at any fsspec URL."""

import re
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

import fsspec
from fsspec.implementations.local import LocalFileSystem

from hemastream.errors import InputError, UnavailableError
from hemastream.files import write_atomically
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.storage.recent import RecentContent

WRITES_AT_ONCE = 8


class EventStore:
    def __init__(self, url: str, recent: RecentContent | None = None) -> None:
        self._recent = recent or RecentContent()
        self._files, root = fsspec.url_to_fs(url)
        self._root = f"{root.rstrip('/')}/v1"
        self._marker = f"{self._root}/hemastream-event-store"
        self._is_local = isinstance(self._files, LocalFileSystem)
        self._marked = False
        self._writers = ThreadPoolExecutor(WRITES_AT_ONCE, "event-store")

    def put(self, content: bytes) -> str:
        """Returns the hash, once the bytes are durable."""
        self._mark()
        return self._put(content)

    def put_all(self, contents: Sequence[bytes | memoryview]) -> tuple[str, ...]:
        """Several at once, so that their waits for the disk overlap."""
        self._mark()
        digests = tuple(self._writers.map(self._put, contents))
        self._recent.add(dict(zip(digests, contents, strict=True)))
        return digests

    def get_joined(self, digests: Iterable[str]) -> bytes:
        """What `put_all` has just stored is not read and hashed again."""
        return b"".join(self._recent.take(digest) or self.get(digest) for digest in digests)

    def get(self, digest: str) -> bytes:
        path = self._path(digest)
        content: bytes | None = None
        with _reaching_the_store(), suppress(FileNotFoundError):
            content = Path(path).read_bytes() if self._is_local else self._files.cat_file(path)
        if content is None:
            self._require_marker()
            raise InputError(f"The event store does not hold {digest}.")
        if sha256(content).hexdigest() != digest:
            raise InputError(f"The event store's copy of {digest} is damaged.")
        return content

    def delete(self, digests: Iterable[str]) -> None:
        for path in map(self._path, digests):
            with _reaching_the_store(), suppress(FileNotFoundError):
                self._files.rm_file(path)

    def _mark(self) -> None:
        if not self._marked:
            self._write(self._marker, b"")
            self._marked = True
        elif self._is_local:
            self._require_marker()

    def _put(self, content: bytes | memoryview) -> str:
        digest = sha256(content).hexdigest()
        self._write(self._path(digest), content)
        return digest

    def _write(self, path: str, content: bytes | memoryview) -> None:
        with _reaching_the_store():
            if self._is_local:
                write_atomically(Path(path), content)
                return
            try:
                self._files.pipe_file(path, bytes(content))
            except FileNotFoundError:
                if path != self._marker:
                    self._require_marker()
                # Not beforehand: an object store has no folders, and would try to make the bucket.
                self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
                self._files.pipe_file(path, bytes(content))

    def _require_marker(self) -> None:
        """Tells a share that is not mounted from a store that lacks one item."""
        with _reaching_the_store():
            is_there = self._files.exists(self._marker)
        if not is_there:
            raise UnavailableError("The event store is missing. Is its share mounted?")

    def _path(self, digest: str) -> str:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise InputError("The event store is addressed by SHA-256, in lower-case hexadecimal.")
        return f"{self._root}/{digest[:2]}/{digest}"


@contextmanager
def _reaching_the_store() -> Iterator[None]:
    """Each file system has errors of its own, and none of them is the message's fault."""
    try:
        yield
    except Exception as error:
        raise UnavailableError(f"The event store failed: {describe_safely(error)}") from error

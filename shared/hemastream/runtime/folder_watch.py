"""Turns the files that appear in a folder into messages, and never changes them.

It polls, because network shares do not report remote writes. It remembers files by content, so
a renamed file or a share that comes back is not read into the stream again.
"""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from pathlib import Path

import structlog
from sqlalchemy import ColumnElement, select

from hemastream.errors import InputError, UnavailableError
from hemastream.runtime.database import upsert
from hemastream.runtime.faults import is_passing, reason_for
from hemastream.runtime.logs import describe_safely
from hemastream.runtime.loops import Loop
from hemastream.runtime.outbox import Envelope, Outbox
from hemastream.runtime.tables import seen_files
from hemastream_schemas.base import Message, content_id
from hemastream_schemas.dead_letters import DeadLetter

POLL_SECONDS = 0.05
BYTES_PER_COMMIT = 1_000_000
MESSAGES_PER_COMMIT = 500
UNFINISHED_SUFFIXES = (".tmp", ".part", ".partial", ".filepart", ".crdownload")

log = structlog.get_logger()

Version = tuple[str, int, int, int]
"""A file's path, size, and times of last write and last change."""


@dataclass
class FolderWatch:
    folder: Path
    outbox: Outbox
    read: Callable[[Path, bytes, datetime], Iterable[Message]]
    """Given the path below `folder`, the content and the time now. It may yield dead letters."""
    max_bytes: int
    quiet_seconds: float
    """How long a file must stay unchanged before it is read."""
    patience_seconds: float
    """How long a file that `read` refuses must stay unchanged before it is dead-lettered."""
    suffixes: tuple[str, ...] = ("",)
    """In lower case. The default takes every file."""
    max_backlog: int | None = None
    """Pause while this many of the messages are still on their way."""
    _settled: set[Version] = field(default_factory=set)
    _first_seen: dict[Version, float] = field(default_factory=dict)
    _refused: set[Version] = field(default_factory=set)

    def run(self, loop: Loop) -> None:
        while loop.running():
            started = time.monotonic()
            ready = self._scan()
            # A large or distant folder is scanned less often, so that scanning stays cheap.
            pause = max(POLL_SECONDS, 10 * (time.monotonic() - started))
            for version in ready:
                while loop.running() and self._is_backed_up():
                    loop.sleep(POLL_SECONDS)
                if loop.running():
                    self._take(version)
            loop.sleep(pause)

    def _scan(self) -> list[Version]:
        """The versions that have been quiet for long enough, oldest first."""
        if not self.folder.is_dir():
            raise UnavailableError("The watched folder is missing or cannot be reached.")
        now = time.monotonic()
        present = set(self._versions(str(self.folder)))
        self._settled &= present
        self._refused &= present
        self._first_seen = {new: self._first_seen.get(new, now) for new in present - self._settled}
        ready = [
            version
            for version, since in self._first_seen.items()
            if now - since
            >= (self.patience_seconds if version in self._refused else self.quiet_seconds)
        ]
        return sorted(ready, key=lambda version: (version[2], version[0]))

    def _versions(self, folder: str) -> Iterator[Version]:
        with os.scandir(folder) as entries:
            for entry in entries:
                name = entry.name.lower()
                if name.startswith((".", "~$")) or name.endswith(UNFINISHED_SUFFIXES):
                    continue
                try:
                    if entry.is_dir(follow_symlinks=False):
                        yield from self._versions(entry.path)
                    elif name.endswith(self.suffixes) and entry.is_file():
                        yield _version(entry.path, entry.stat())
                except (FileNotFoundError, PermissionError):
                    continue  # It went meanwhile, or is a system folder such as lost+found.

    def _is_backed_up(self) -> bool:
        return self.max_backlog is not None and self.outbox.backlog() >= self.max_backlog

    def _take(self, version: Version) -> None:
        path = Path(version[0])
        signature = content_id(os.fsencode(path).hex(), *version[1:])
        content = b""
        try:
            if not self._remembers(seen_files.c.signature == signature):
                content = self._content(path, version[1])
                if _version(version[0], path.stat()) != version:
                    return
                self._publish(path.relative_to(self.folder), content, signature)
        except FileNotFoundError:
            return
        except Exception as error:
            if is_passing(error):
                raise
            if version not in self._refused:
                self._refused.add(version)  # Most likely it is still being written.
                return
            self._dead_letter(path, content, error)
        self._settled.add(version)

    def _content(self, path: Path, size: int) -> bytes:
        if size > self.max_bytes:
            raise InputError(f"The file has {size:,} bytes, and the limit is {self.max_bytes:,}.")
        try:
            return path.read_bytes()
        except PermissionError as error:
            # Windows says this while the instrument still has the file open.
            raise InputError("The file is locked, or the service may not read it.") from error

    def _publish(self, path: Path, content: bytes, signature: str) -> None:
        """The file is remembered last, so a crash repeats messages and loses none."""
        digest = sha256(content).hexdigest()
        batch: list[Envelope] = []
        if not self._remembers(seen_files.c.digest == digest):
            size = 0
            for message in self.read(path, content, datetime.now(UTC)):
                batch.append(Envelope.around(message))
                size += len(batch[-1].value)
                if size >= BYTES_PER_COMMIT or len(batch) >= MESSAGES_PER_COMMIT:
                    self.outbox.send(batch)
                    batch, size = [], 0
        row = {"watcher": self.outbox.sender, "signature": signature, "digest": digest}
        with self.outbox.transaction(batch) as transaction:
            transaction.connection.execute(upsert(transaction.connection, seen_files), row)

    def _remembers(self, condition: ColumnElement[bool]) -> bool:
        query = select(seen_files).where(seen_files.c.watcher == self.outbox.sender, condition)
        with self.outbox.database.read() as connection:
            return connection.execute(query.limit(1)).first() is not None

    def _dead_letter(self, path: Path, content: bytes, error: Exception) -> None:
        """A refused file is not remembered: it is tried again when it changes, and on a restart."""
        letter = DeadLetter.of(
            content,
            stage=self.outbox.sender,
            reason=reason_for(error),
            failed_at=datetime.now(UTC),
            source=os.fsencode(path.relative_to(self.folder)).decode(errors="replace"),
        )
        self.outbox.publish(letter)
        log.warning("dead letter", stage=letter.stage, id=letter.id, error=describe_safely(error))


def _version(path: str, status: os.stat_result) -> Version:
    return path, status.st_size, status.st_mtime_ns, status.st_ctime_ns

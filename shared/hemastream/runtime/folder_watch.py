"""Turns the files that appear in a folder into messages, and never changes them.

It polls, because network shares do not report remote writes. It remembers files by content, so
a renamed file or a share that comes back is not read into the stream again.
"""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path

import structlog
from sqlalchemy import ColumnElement, select

from hemastream.errors import InputError
from hemastream.runtime.database import upsert
from hemastream.runtime.faults import is_passing, reason_for
from hemastream.runtime.folder_scan import FolderScan, Version
from hemastream.runtime.guards import attempt
from hemastream.runtime.logs import describe_safely
from hemastream.runtime.loops import Loop
from hemastream.runtime.outbox import Envelope, Outbox
from hemastream.runtime.tables import seen_files
from hemastream_schemas.base import Message, content_id
from hemastream_schemas.dead_letters import DeadLetter

POLL_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 5.0
NEVER = math.inf
BYTES_PER_COMMIT = 1_000_000
MESSAGES_PER_COMMIT = 500

log = structlog.get_logger()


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

    def __post_init__(self) -> None:
        self._scan = FolderScan(self.folder, self.suffixes)
        self._due: dict[Version, float] = {}
        self._refusals: Counter[Version] = Counter()

    def run(self, loop: Loop) -> None:
        while loop.running():
            started = time.monotonic()
            ready = self._ready()
            loop.problem = "A subfolder or link cannot be read." if self._scan.unreadable else ""
            # A large or distant folder is scanned less often, so that scanning stays cheap.
            pause = min(POLL_SECONDS + 10 * (time.monotonic() - started), LONGEST_PAUSE_SECONDS)
            for version in ready:
                while loop.running() and self._is_backed_up():
                    loop.sleep(POLL_SECONDS)
                if loop.running():
                    self._due[version] = self._take(version)
            loop.sleep(pause)

    def _ready(self) -> list[Version]:
        present = self._scan.versions()
        now = time.monotonic()
        self._due = {each: self._due.get(each, now + self.quiet_seconds) for each in present}
        self._refusals = Counter({each: n for each, n in self._refusals.items() if each in present})
        return sorted(version for version, due in self._due.items() if due <= now)

    def _is_backed_up(self) -> bool:
        return self.max_backlog is not None and self.outbox.backlog() >= self.max_backlog

    def _take(self, version: Version) -> float:
        """Returns when to look at this version again."""
        path = Path(version.path)
        signature = content_id(
            os.fsencode(path).hex(), version.size, version.written_ns, version.changed_ns
        )
        if self._remembers(seen_files.c.signature == signature):
            return NEVER
        content = b""
        try:
            content = self._content(version)
            self._publish(path.relative_to(self.folder), content, signature)
        except Exception as error:
            if is_passing(error):
                raise
            # The first time, it is most likely still being written.
            self._refusals[version] += 1
            if self._refusals[version] == 2:
                self._dead_letter(path, content, error)
            may_improve = self._refusals[version] == 1 or isinstance(error.__cause__, OSError)
            return time.monotonic() + self.patience_seconds if may_improve else NEVER
        return NEVER

    def _content(self, version: Version) -> bytes:
        if version.size > self.max_bytes:
            raise InputError(
                f"The file has {version.size:,} bytes; the limit is {self.max_bytes:,}."
            )
        path = Path(version.path)
        try:
            content = path.read_bytes()
            if Version.of(version.path, path.stat()) != version:
                raise InputError("The file changed while it was being read.")
        except OSError as error:
            # An instrument may hold one file locked, and the others must not wait for it.
            raise InputError(f"The file cannot be read: {error.strerror}.") from error
        return content

    def _publish(self, path: Path, content: bytes, signature: str) -> None:
        """The file is remembered last, so a crash repeats messages and loses none."""
        digest = sha256(content).hexdigest()
        batch: list[Envelope] = []
        if not self._remembers(seen_files.c.digest == digest):
            with attempt(self.outbox.database, self.outbox.sender, signature):
                messages = iter(self.read(path, content, datetime.now(UTC)))
                first = list(islice(messages, 1))  # By now the reader has parsed the file.
            size = 0
            for message in chain(first, messages):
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
            source=str(path.relative_to(self.folder)),
        )
        self.outbox.publish(letter)
        log.warning("dead letter", stage=letter.stage, id=letter.id, error=describe_safely(error))

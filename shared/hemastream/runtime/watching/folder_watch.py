"""Turns the files that appear in a folder into messages, and never changes them.

It polls, because network shares do not report remote writes. It remembers files by content, so
a renamed file or a share that comes back is not read into the stream again.
"""

import math
import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from hashlib import sha256
from itertools import chain, islice
from pathlib import Path

import structlog
from sqlalchemy import bindparam, exists, select

from hemastream.errors import InputError
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages.bulk import LIVE_MESSAGES, Room, held, send_in_batches
from hemastream.runtime.stages.failure_limits import attempt
from hemastream.runtime.storage.database import upsert
from hemastream.runtime.storage.faults import is_transient, reason_for
from hemastream.runtime.storage.outbox import Outbox
from hemastream.runtime.storage.tables import seen_files
from hemastream.runtime.watching.growth import GrowingFile, GrowingFiles
from hemastream.runtime.watching.letters import FileLetters
from hemastream.runtime.watching.scan import FolderQueue, FolderScan, Version
from hemastream_schemas.base import Message, content_id
from hemastream_schemas.dead_letters import DeadLetter

POLL_SECONDS = 0.05
LONGEST_PAUSE_SECONDS = 5.0
NEVER = math.inf
SIGNATURES_PER_QUERY = 500
REPLAY_SUFFIX = ".replayed"
"""Such a file is read although its content is known, and under its name without this ending."""

_IS_SEEN = select(
    exists().where(
        seen_files.c.watcher == bindparam("watcher"), seen_files.c.digest == bindparam("digest")
    )
)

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
    complete_part: Callable[[bytes], bytes] | None = None
    """What can be read of a file that is still being appended to. Without it, nothing is."""
    redact: Callable[[DeadLetter], DeadLetter] | None = None
    """Takes out of a refused file's dead letter what may not be stored."""
    room: Room | None = None
    """For files too large to copy into the database. An archive's are left until there is room."""
    direct: bool = False
    """Send straight to a broker that answers. The file itself is the copy that survives a crash."""

    def __post_init__(self) -> None:
        self._scan = FolderScan(self.folder, self.suffixes)
        self._due: dict[Version, float] = {}
        self._refusals: Counter[Version] = Counter()
        self._queue = FolderQueue()
        self._growing = GrowingFiles(2 * self.quiet_seconds)
        self._letters = FileLetters(self.outbox)

    def run(self, loop: Loop) -> None:
        while loop.running():
            started = time.monotonic()
            changing = self._scan_folder()
            loop.problem = "A subfolder or link cannot be read." if self._scan.unreadable else ""
            scan_again_at = time.monotonic() + _pause_after(started)
            if self.complete_part:
                for file in self._growing.due(changing):
                    self._take_part(file, self.complete_part)
            while loop.running():
                changing = self._queue_quiet(changing)
                if not self._take_next():
                    loop.sleep(POLL_SECONDS)
                if time.monotonic() >= scan_again_at:
                    break

    def _scan_folder(self) -> list[Version]:
        """Queue the files that have become quiet, and return those that have not."""
        present = self._scan.versions()
        now = time.monotonic()
        self._due = {each: self._due.get(each, now + self.quiet_seconds) for each in present}
        self._refusals = Counter({each: n for each, n in self._refusals.items() if each in present})
        ready = [version for version, due in self._due.items() if due <= now]
        self._queue.keep(present)
        self._enqueue(ready)
        return [each for each, due in self._due.items() if due < NEVER and not self._refusals[each]]

    def _queue_quiet(self, changing: list[Version]) -> list[Version]:
        """A new file need not wait for a large folder's next scan. Returns those not yet due."""
        now = time.monotonic()
        self._enqueue([each for each in changing if self._due[each] <= now and each.is_current()])
        return [each for each in changing if now < self._due[each] < NEVER]

    def _enqueue(self, ready: Sequence[Version]) -> None:
        self._queue.add(self._unseen(ready))
        self._due.update(dict.fromkeys(ready, NEVER))

    def _unseen(self, versions: Sequence[Version]) -> list[Version]:
        unseen = {_signature(version): version for version in versions}
        signatures = list(unseen)
        own = select(seen_files.c.signature).where(seen_files.c.watcher == self.outbox.sender)
        for start in range(0, len(signatures), SIGNATURES_PER_QUERY):
            some = seen_files.c.signature.in_(signatures[start : start + SIGNATURES_PER_QUERY])
            with self.outbox.database.read() as connection:
                for signature in connection.scalars(own.where(some)):
                    del unseen[signature]
        return list(unseen.values())

    def _take_next(self) -> bool:
        """False if no file can be taken just now."""
        if self.room:
            self.room.wanted = bool(self._queue.bulk)
        if self._queue.live:
            if self.max_backlog is not None and self.outbox.backlog() >= self.max_backlog:
                return False
            version, live = self._queue.live.popleft(), LIVE_MESSAGES
        elif self._queue.bulk and self._has_room_for_bulk():
            version, live = self._queue.bulk.popleft(), self._limit if self.room else 0
        else:
            return False
        self._due[version] = time.monotonic()  # Should a transient fault interrupt it.
        self._due[version] = self._take(version, live)
        return True

    @property
    def _limit(self) -> int:
        return self.max_backlog or LIVE_MESSAGES

    def _has_room_for_bulk(self) -> bool:
        return self.room.messages > 0 if self.room else held(self.outbox) < self._limit

    def _take_part(self, file: GrowingFile, complete_part: Callable[[bytes], bytes]) -> None:
        """It is not remembered as seen: once it is quiet, it is read whole like any other."""
        content, started = b"", time.monotonic()
        try:
            if content := complete_part(self._content(file.version, may_grow=True)):
                messages = list(file.unsent(self._messages(file.version, content, [])))
                send_in_batches(self.outbox, messages, LIVE_MESSAGES)
                file.remember(messages)
        except Exception as error:
            if is_transient(error):
                raise
            if started - file.since >= self.patience_seconds and not file.refused:
                self._dead_letter(file.version, content, error)
                file.refused = True
        file.read = file.version
        file.due = time.monotonic() + max(self.quiet_seconds, _pause_after(started))

    def _take(self, version: Version, live: int) -> float:
        """Returns when to try this version again."""
        content = b""
        try:
            content = self._content(version)
            self._publish(version, content, live)
        except Exception as error:
            if is_transient(error):
                raise
            # The first time, it is most likely still being written.
            self._refusals[version] += 1
            if self._refusals[version] == 2:
                self._dead_letter(version, content, error)
            may_improve = self._refusals[version] == 1 or isinstance(error.__cause__, OSError)
            return time.monotonic() + self.patience_seconds if may_improve else NEVER
        return NEVER

    def _content(self, version: Version, *, may_grow: bool = False) -> bytes:
        if version.size > self.max_bytes:
            raise InputError(
                f"The file has {version.size:,} bytes; the limit is {self.max_bytes:,}."
            )
        path = Path(version.path)
        try:
            content = path.read_bytes()
            if not may_grow and Version.of(version.path, path.stat()) != version:
                raise InputError("The file changed while it was being read.")
        except OSError as error:
            # An instrument may hold one file locked, and the others must not wait for it.
            raise InputError(f"The file cannot be read: {error.strerror}.") from error
        return content

    def _publish(self, version: Version, content: bytes, live: int) -> None:
        """The file is remembered last, so a crash repeats messages and loses none."""
        hashed = sha256(content)
        content_digest = hashed.hexdigest()
        if version.path.endswith(REPLAY_SUFFIX):  # Each writing of it counts as new, once.
            hashed.update(str(version.written_ns).encode())
        sender, digest = self.outbox.sender, hashed.hexdigest()
        with self.outbox.database.read() as connection:
            is_copy = bool(connection.scalar(_IS_SEEN, {"watcher": sender, "digest": digest}))
        letters: list[DeadLetter] = []
        if not is_copy:
            messages = self._messages(version, content, letters)
            count = send_in_batches(self.outbox, messages, live, direct=self.direct)
            if self.room:
                self.room.messages -= count
        name, faultless = str(self._name(version)), not (is_copy or letters)
        self._letters.supersede(name, content, content_digest, faultless=faultless)
        row = {"watcher": sender, "signature": _signature(version), "digest": digest}
        with self.outbox.database.write(redoable=True) as connection:
            connection.execute(upsert(connection, seen_files), row)

    def _messages(
        self, version: Version, content: bytes, letters: list[DeadLetter]
    ) -> Iterator[Message]:
        """The dead letters among them are also added to `letters`."""
        with attempt(self.outbox.database, self.outbox.sender, _signature(version)):
            messages = iter(self.read(self._name(version), content, datetime.now(UTC)))
            first = list(islice(messages, 1))  # By now the reader has parsed the file.
        for message in chain(first, messages):
            if isinstance(message, DeadLetter):
                letters.append(message)
                self._letters.note(message, content)
            yield message

    def _name(self, version: Version) -> Path:
        return Path(version.path.removesuffix(REPLAY_SUFFIX)).relative_to(self.folder)

    def _dead_letter(self, version: Version, content: bytes, error: Exception) -> None:
        """A refused file is not remembered: it is tried again when it changes, and on a restart."""
        letter = DeadLetter.of(
            content,
            stage=self.outbox.sender,
            reason=reason_for(error),
            failed_at=datetime.now(UTC),
            source=str(self._name(version)),
        )
        self._letters.send_once(self.redact(letter) if self.redact else letter, _signature(version))
        self._letters.note(letter, content)
        self._letters.supersede(
            letter.source, content, sha256(content).hexdigest(), faultless=False
        )
        log.warning("dead letter", stage=letter.stage, id=letter.id, error=describe_safely(error))


def _signature(version: Version) -> str:
    name = os.fsencode(Path(version.path)).hex()
    return content_id(name, version.size, version.written_ns, version.changed_ns)


def _pause_after(started: float) -> float:
    """What takes long is done less often, so that it stays cheap."""
    return min(POLL_SECONDS + 10 * (time.monotonic() - started), LONGEST_PAUSE_SECONDS)

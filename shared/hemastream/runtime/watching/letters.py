"""A watched file's dead letters: each is sent once, and superseded when the file is put right."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime
from hashlib import sha256
from operator import ne
from typing import NamedTuple, Self

from sqlalchemy import select

from hemastream.runtime.storage.database import upsert
from hemastream.runtime.storage.outbox import Outbox
from hemastream.runtime.storage.tables import seen_files
from hemastream_schemas.base import content_id
from hemastream_schemas.dead_letters import MAX_PAYLOAD_BYTES, DeadLetter, DeadLetterSuperseded

LETTERS_REMEMBERED = 64
_SEPARATOR = re.compile(rb"[,;|\t]")


class Fingerprint(NamedTuple):
    """Tells a corrected file from another one that was saved under the same name."""

    size: int
    digest: bytes
    text: bytes
    """Empty for a large file."""

    @classmethod
    def of(cls, content: bytes) -> Self:
        text = content if len(content) <= MAX_PAYLOAD_BYTES else b""
        return cls(len(content), sha256(content).digest(), text)

    def is_continued_by(self, content: bytes) -> bool:
        """If all of it is still there, but for its heading or one cell."""
        if sha256(content[: self.size]).digest() == self.digest:
            return True
        before, after = self.text.strip().splitlines(), content.strip().splitlines()
        if not 1 < len(before) <= len(after):
            return False
        changed = [number for number, line in enumerate(before) if line != after[number]]
        if changed in ([], [0]):
            return True
        # A row that differs in more may as well be the next patient's.
        old, new = (_SEPARATOR.split(lines[changed[0]]) for lines in (before, after))
        return len(changed) == 1 and len(old) == len(new) and sum(map(ne, old, new)) == 1


@dataclass
class FileLetters:
    outbox: Outbox
    _faulty: dict[tuple[str, str], Fingerprint] = field(default_factory=dict)
    """By file name and letter, the latest at the end."""

    @property
    def _watcher(self) -> str:
        """Under this name, a row of `seen_files` is a refusal, and its digest the letter's id."""
        return f"refused:{self.outbox.sender}"

    def send_once(self, letter: DeadLetter, signature: str) -> None:
        """A restart tries the file again, and must not reopen a letter that was dismissed."""
        refusal = content_id(signature, letter.id, letter.reason)
        if self._was_sent(signature=refusal):
            return
        row = {"watcher": self._watcher, "signature": refusal, "digest": letter.id}
        with self.outbox.transaction() as transaction:
            transaction.publish(letter)
            transaction.connection.execute(upsert(transaction.connection, seen_files), row)

    def note(self, letter: DeadLetter, content: bytes) -> None:
        """Of a file that could not be opened, nothing is known to compare."""
        if content:
            self._faulty[letter.source, letter.id] = Fingerprint.of(content)
        if len(self._faulty) > LETTERS_REMEMBERED:
            del self._faulty[next(iter(self._faulty))]

    def supersede(self, name: str, content: bytes, digest: str, *, faultless: bool) -> None:
        """Call it once `content` has been read, or has a letter of its own."""
        own = DeadLetter.id_of(self.outbox.sender, name, "", digest)
        ids = {
            letter_id
            for (source, letter_id), earlier in self._faulty.items()
            if source == name and letter_id != own and earlier.is_continued_by(content)
        }
        if faultless and ((name, own) in self._faulty or self._was_sent(digest=own)):
            ids.add(own)
        if ids:
            now = datetime.now(UTC)
            self.outbox.publish(*(DeadLetterSuperseded.of(each, now) for each in sorted(ids)))
        for letter_id in ids:
            self._faulty.pop((name, letter_id), None)

    def _was_sent(self, **columns: str) -> bool:
        query = select(seen_files).filter_by(watcher=self._watcher, **columns).limit(1)
        with self.outbox.database.read() as connection:
            return connection.execute(query).first() is not None

"""Follows the files that change too often ever to be quiet."""

import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from hemastream.runtime.watching.scan import Version
from hemastream_schemas.base import Message
from hemastream_schemas.dead_letters import DeadLetter


@dataclass
class GrowingFile:
    version: Version
    since: float
    due: float
    """When to read its complete part."""
    read: Version | None = None
    refused: bool = False
    sent: set[str] = field(default_factory=set)

    def unsent(self, messages: Iterable[Message]) -> Iterator[Message]:
        """The file is read from its start, and new rows must not queue behind repeats."""
        return (each for each in messages if _identity(each) not in self.sent)

    def remember(self, messages: Iterable[Message]) -> None:
        self.sent.update(map(_identity, messages))


@dataclass
class GrowingFiles:
    first_read_seconds: float
    _files: dict[str, GrowingFile] = field(default_factory=dict)

    def due(self, changing: Collection[Version]) -> list[GrowingFile]:
        """Given all the files that are not yet quiet."""
        now, before, self._files = time.monotonic(), self._files, {}
        for version in changing:
            file = before.get(version.path)
            file = file or GrowingFile(version, now, now + self.first_read_seconds)
            file.version, self._files[version.path] = version, file
        return [
            file for file in self._files.values() if file.due <= now and file.read != file.version
        ]


def _identity(message: Message) -> str:
    """A dead letter's id follows the file's content, and so changes with every row."""
    return message.reason if isinstance(message, DeadLetter) else message.id

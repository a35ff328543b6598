"""Reads the files that appear in the watched folder."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime
from hashlib import sha256
from pathlib import Path

from hemastream.errors import InputError
from hemastream.labs.intake.files import may_be_unfinished, stream_results
from hemastream_schemas.base import Message
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_services.lab_intake.desk import Desk


@dataclass(frozen=True)
class FolderReader:
    """The watcher offers a refused file again once it has been unchanged for longer."""

    desk: Desk
    _put_off: dict[Path, bytes] = field(default_factory=dict)

    def __call__(self, path: Path, content: bytes, now: datetime) -> Iterator[Message]:
        # A last line without its end could be "platelets 2" of "platelets 230".
        if may_be_unfinished(content):
            digest = sha256(content).digest()
            if self._put_off.get(path) != digest:
                self._put_off[path] = digest
                raise InputError("The file's last line is unfinished.")
        origin = path.parts[0] if len(path.parts) > 1 else ""
        source = os.fsencode(path).decode(errors="replace")
        arrival = self.desk.arrival(file_name=source)._replace(received_at=now)
        outcomes = stream_results(content, self.desk.sites, arrival, origin)
        for number, message in enumerate(self.desk.messages(outcomes, content, source)):
            if number == 0 and isinstance(message, DeadLetter):
                # Refused as a whole, so it is read again after the site's codes are put right.
                raise InputError(message.reason)
            yield message
        self._put_off.pop(path, None)

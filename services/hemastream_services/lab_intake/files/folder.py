"""Reads the files that appear in the watched folder."""

import os
from codecs import BOM_UTF16_LE
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from hemastream.errors import InputError
from hemastream.labs.intake.accounting.feeds import record_refusal
from hemastream.labs.intake.accounting.ledger import Ledger
from hemastream.labs.intake.fhir.bundle import is_json
from hemastream.labs.intake.files import may_be_unfinished, stream_results
from hemastream.labs.intake.hl7.syntax import is_hl7, split_messages
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.tables.workbook import is_workbook
from hemastream_schemas.base import Message
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_services.lab_intake.publisher import IntakePublisher
from hemastream_services.lab_intake.store import ledgers

_FILES_REMEMBERED = 256


def complete_part(content: bytes) -> bytes:
    """A table's finished lines, or the HL7 messages that another has begun to follow."""
    if is_json(content) or is_workbook(content):
        return b""
    if is_hl7(content):
        return b"".join(split_messages(content)[:-1])
    ends = (b"\n\0", b"\r\0") if content.startswith(BOM_UTF16_LE) else (b"\n", b"\r")
    return max((b"".join(content.rpartition(end)[:2]) for end in ends), key=len)


class _CountedFile(NamedTuple):
    size: int
    digest: bytes
    ledger: Ledger


@dataclass(frozen=True)
class FolderReader:
    """The watcher offers a refused file again once it has been unchanged for longer."""

    publisher: IntakePublisher
    _deferred: dict[Path, bytes] = field(default_factory=dict)
    _counted: dict[Path, _CountedFile] = field(default_factory=dict)
    """The files read last, the latest at the end."""

    def __call__(self, path: Path, content: bytes, now: datetime) -> Iterator[Message]:
        # A last line without its end could be "platelets 2" of "platelets 230".
        if may_be_unfinished(content) and not self._was_deferred(path, content):
            raise InputError("The file's last line is unfinished.")
        origin = path.parts[0] if len(path.parts) > 1 else ""
        source = os.fsencode(path).decode(errors="replace")
        arrival = replace(self.publisher.arrival(file_name=source), received_at=now)
        try:
            outcomes = stream_results(content, self.publisher.sites, arrival, origin)
            for number, message in enumerate(self.publisher.messages(outcomes, content, source)):
                if number == 0 and isinstance(message, DeadLetter):
                    # Refused as a whole, so it is read again after the site's codes are put right.
                    raise InputError(message.reason)
                yield message
        except InputError:
            # The watcher's first refusal is of a file that may still be being written.
            if self._was_deferred(path, content):
                record_refusal(arrival.ledger, origin)
                self._record_new_part(path, content, arrival)
            raise
        self._record_new_part(path, content, arrival)
        self._deferred.pop(path, None)

    def _was_deferred(self, path: Path, content: bytes) -> bool:
        """Whether this content was refused before. From now on it counts as refused."""
        before, self._deferred[path] = self._deferred.get(path), sha256(content).digest()
        return before == self._deferred[path]

    def _record_new_part(self, path: Path, content: bytes, arrival: Arrival) -> None:
        """A file that has been appended to is read from its start, and only the rest is new."""
        new = whole = arrival.ledger
        before = self._counted.pop(path, None)
        if before and sha256(content[: before.size]).digest() == before.digest:
            new = Ledger(whole.values - before.ledger.values, whole.parts - before.ledger.parts)
        self.publisher.record(ledgers.DeliveryLedger("folder", arrival.received_at, new))
        self._counted[path] = _CountedFile(len(content), sha256(content).digest(), whole)
        if len(self._counted) > _FILES_REMEMBERED:
            del self._counted[next(iter(self._counted))]

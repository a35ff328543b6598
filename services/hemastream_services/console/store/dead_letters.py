"""Input that could not be used: finding it, sending it round again, and closing it."""

from datetime import datetime
from hashlib import sha256
from pathlib import Path, PurePath
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from hemastream.errors import InputError
from hemastream.files import write_atomically
from hemastream.runtime.outbox import Envelope, Outbox
from hemastream.runtime.tables import seen_files
from hemastream_schemas.base import Record
from hemastream_services.console.store import audit
from hemastream_services.console.store.changes import record_changes
from hemastream_services.console.store.tables import cases, dead_letters

LetterStatus = Literal["open", "replayed", "dismissed"]
IS_OPEN = dead_letters.c.status == "open"
IS_FLOW = dead_letters.c.stage.in_(
    ["cytometer-export", "tile-qc", "committee-scorer", "report-composer"]
) | dead_letters.c.case_id.is_not(None)
HAS_NO_REPORT = ~select(cases).where(cases.c.case_key == dead_letters.c.subject).exists()


class Letter(Record):
    """A dead letter, without its bytes."""

    id: str
    status: LetterStatus
    stage: str
    topic: str | None
    subject: str
    case_id: str | None
    patient_id: str | None
    source: str
    reason: str
    truncated: bool
    failed_at: datetime

    @property
    def about(self) -> str:
        return self.case_id or self.patient_id or self.source


def list_letters(
    connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None
) -> list[Letter]:
    """The newest first."""
    query = select(*(dead_letters.c[name] for name in Letter.model_fields)).where(*conditions)
    rows = connection.execute(query.order_by(dead_letters.c.failed_at.desc()).limit(limit))
    return [Letter.model_validate(row) for row in rows.mappings()]


def count_letters(connection: Connection, *conditions: ColumnElement[bool]) -> int:
    query = select(func.count()).select_from(dead_letters).where(*conditions)
    return connection.scalar(query) or 0


def open_letters_about(connection: Connection, *subjects: str) -> list[Letter]:
    return list_letters(connection, IS_OPEN, dead_letters.c.subject.in_(subjects))


def find_letter(connection: Connection, id_or_start: str) -> Letter:
    starts = dead_letters.c.id.startswith(id_or_start, autoescape=True)
    match list_letters(connection, starts, limit=2):
        case [letter]:
            return letter
        case []:
            raise InputError(f"There is no dead letter {id_or_start}.")
    raise InputError(f"Several dead letters start with {id_or_start}. Give more of the id.")


def payload_of(connection: Connection, letter: Letter) -> bytes:
    query = select(dead_letters.c.payload).where(dead_letters.c.id == letter.id)
    return connection.scalar(query) or b""


def replay(outbox: Outbox, letter: Letter, lab_inbox: Path, by: str) -> str:
    """Returns a sentence on where the input went."""
    with outbox.database.read() as connection:
        payload = payload_of(connection, letter)
    if letter.topic and not letter.truncated:
        with outbox.transaction([Envelope(letter.topic, letter.subject, payload)]) as transaction:
            close(transaction.connection, letter, "replayed", by)
        return f"Put back on {letter.topic}."
    if letter.stage == "cytometer-export":
        raise InputError(
            f"{letter.source} is still in the export folder. Export it again, or correct the "
            "settings and restart: a refused file is read again when it changes and at each start. "
            "Then dismiss this letter."
        )
    if letter.stage != "lab-intake" or letter.truncated or not payload:
        raise InputError("The letter does not hold the whole input. Have it sent again.")
    # The watcher passes over content that it has read, and it may have used part of this.
    seen = (
        seen_files.c.watcher == letter.stage,
        seen_files.c.digest == sha256(payload).hexdigest(),
    )
    with outbox.database.write() as connection:
        connection.execute(seen_files.delete().where(*seen))
    path = lab_inbox / _site_folder(letter) / f"replayed-{letter.id}"
    write_atomically(path, payload)
    with outbox.database.write() as connection:
        close(connection, letter, "replayed", by)
    return f"Put in the lab inbox as {path.name}."


def close(connection: Connection, letter: Letter, status: LetterStatus, by: str) -> None:
    """A failure that is newer than the one in hand stays open."""
    unchanged = (dead_letters.c.id == letter.id, dead_letters.c.failed_at == letter.failed_at)
    connection.execute(dead_letters.update().where(*unchanged).values(status=status))
    audit.record(connection, by, f"dead letter {status}", letter.subject or letter.id)
    record_changes(connection, "dead_letter", [letter.id])


def delete(connection: Connection, letter: Letter, by: str) -> None:
    close(connection, letter, "dismissed", by)
    connection.execute(dead_letters.delete().where(dead_letters.c.id == letter.id))


def _site_folder(letter: Letter) -> str:
    """A subfolder names the site, and so decides which codes and calibration apply."""
    if letter.source in ("fhir", "poll"):
        return letter.source
    folders = PurePath(letter.source).parent.parts
    return folders[0] if folders and folders[0].strip("./\\") else ""

"""Input that could not be used: finding it and closing it."""

from datetime import datetime
from typing import Literal

from sqlalchemy import ColumnElement, Connection, func, select

from hemastream.errors import InputError
from hemastream_schemas.base import Record
from hemastream_schemas.dead_letters import DeadLetterSuperseded
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.changes import record_changes
from hemastream_services.console.store.tables import cases, dead_letters

LetterStatus = Literal["open", "replayed", "dismissed", "superseded"]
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

    @property
    def is_about_sending(self) -> bool:
        return self.stage == "report-sender"


def mentions(text: str) -> ColumnElement[bool]:
    name = func.coalesce(dead_letters.c.case_id, dead_letters.c.source)
    return name.icontains(text.strip(), autoescape=True)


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


def has_payload(connection: Connection, letter: Letter) -> bool:
    query = select(func.length(dead_letters.c.payload)).where(dead_letters.c.id == letter.id)
    return bool(connection.scalar(query))


def close(connection: Connection, letter: Letter, status: LetterStatus, by: str) -> None:
    """A failure that is newer than the one in hand stays open."""
    unchanged = (dead_letters.c.id == letter.id, dead_letters.c.failed_at == letter.failed_at)
    connection.execute(dead_letters.update().where(*unchanged).values(status=status))
    audit.record(connection, by, f"dead letter {status}", letter.subject or letter.id)
    record_changes(connection, "dead_letter", [letter.id])


def supersede(connection: Connection, news: DeadLetterSuperseded) -> None:
    """A later failure of the same input stays open."""
    earlier = (IS_OPEN, dead_letters.c.id == news.letter_id, dead_letters.c.failed_at <= news.at)
    if connection.execute(
        dead_letters.update().where(*earlier).values(status="superseded")
    ).rowcount:
        record_changes(connection, "dead_letter", [news.letter_id])


def delete(connection: Connection, letter: Letter, by: str) -> None:
    close(connection, letter, "dismissed", by)
    connection.execute(dead_letters.delete().where(dead_letters.c.id == letter.id))

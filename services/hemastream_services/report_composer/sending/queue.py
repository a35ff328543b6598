"""The queue of reports: a row for each revision and receiver.

A closed row holds only hashes. It stays as long as its case, so that no repeat is sent again.
"""

from collections.abc import Collection
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Executable,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
    select,
)

from hemastream.runtime.delivery.queue import Queue
from hemastream.runtime.storage.database import UtcDateTime, insert
from hemastream_schemas.base import content_id
from hemastream_schemas.reports import Report

MIGRATIONS = Path(__file__).parents[1] / "migrations"

_metadata = MetaData()
deliveries = Table(
    "report_deliveries",
    _metadata,
    Column("id", Text, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("case_key", Text, nullable=False),
    Column("revision", Integer, nullable=False),
    Column("patient_key", Text),
    # The case and the patient's id. Only revisions that agree in it replace one another.
    Column("filed_as", Text),
    Column("cancels", Boolean, nullable=False),
    Column("queued_at", UtcDateTime, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due_at", UtcDateTime),
    Column("closed_at", UtcDateTime),
    # A closed row without a dead letter was delivered.
    Column("letter_id", Text),
    Column("report", Text),
    Column("pdf", LargeBinary),
)
receivers = Table(
    "report_receivers",
    _metadata,
    Column("name", Text, primary_key=True),
    Column("added_at", UtcDateTime, nullable=False),
)
REPORTS = Queue(deliveries, subject="case_key", contents=("report", "pdf"))
_row = deliveries.c
_DELIVERED = ~REPORTS.is_open & _row.letter_id.is_(None)
_QUEUED = select(_row.id, _row.channel, _row.attempts, _row.pdf, _row.report).where(REPORTS.is_open)


class Queued(NamedTuple):
    id: str
    receiver: str
    attempts: int
    pdf: bytes | None
    report: Report


def filed_as(report: Report) -> str | None:
    """Without the authority, which an order may bring only after the first signature."""
    return content_id("sent report", report.key, report.patient.id) if report.patient else None


def register(connection: Connection, names: Collection[str], now: datetime) -> dict[str, datetime]:
    """Since when each of these receivers has been configured without a break."""
    connection.execute(receivers.delete().where(receivers.c.name.not_in(names)))
    for name in names:
        added = insert(connection, receivers).on_conflict_do_nothing()
        connection.execute(added, {"name": name, "added_at": now})
    return {row.name: row.added_at for row in connection.execute(select(receivers))}


def enqueue(connection: Connection, receiver: str, report: Report, now: datetime) -> None:
    """A repeat changes nothing, unless it is the replay of what was refused or withheld."""
    again = {"queued_at": now, "due_at": now, "closed_at": None, "report": report.model_dump_json()}
    row = again | {
        "id": content_id("delivery", receiver, report.id),
        "channel": receiver,
        "case_key": report.key,
        "revision": report.revision,
        "patient_key": report.patient and report.patient.key,
        "filed_as": filed_as(report),
        "cancels": report.sign_out is not None and report.sign_out.status == "cancelled",
        "attempts": 0,
    }
    statement = insert(connection, deliveries).values(row)
    undelivered = ~REPORTS.is_open & _row.letter_id.is_not(None)
    connection.execute(
        statement.on_conflict_do_update(index_elements=[_row.id], set_=again, where=undelivered)
    )


def next_due(connection: Connection, receiver: str, now: datetime) -> Queued | None:
    """Those that have failed least go first, so that one report cannot hold up other cases."""
    due = _QUEUED.where(REPORTS.is_due(receiver, now), REPORTS.is_in_turn)
    first = due.order_by(_row.attempts, _row.queued_at).limit(1)
    return next(iter(_read(connection, first)), None)


def without_receiver(connection: Connection, names: Collection[str]) -> list[Queued]:
    return _read(connection, _QUEUED.where(_row.channel.not_in(names)))


def keep_pdf(connection: Connection, waiting: Queued, pdf: bytes) -> None:
    connection.execute(
        deliveries.update().where(_row.id == waiting.id, REPORTS.is_open).values(pdf=pdf)
    )


def is_open(connection: Connection, waiting: Queued) -> bool:
    return bool(connection.scalar(select(_row.id).where(_row.id == waiting.id, REPORTS.is_open)))


def settle(connection: Connection, waiting: Queued, letter_id: str | None, now: datetime) -> None:
    own = _row.id == waiting.id
    outcome = {"attempts": waiting.attempts + 1, "letter_id": letter_id}
    connection.execute(deliveries.update().where(own).values(outcome))
    REPORTS.close(connection, now, own)


def letters_up_to(connection: Connection, waiting: Queued) -> list[str]:
    """The dead letters of this revision and of earlier ones, but not another patient's."""
    earlier = _row.revision <= waiting.report.revision, _row.letter_id.is_not(None)
    replaced = _row.filed_as.is_(None) | (_row.filed_as == filed_as(waiting.report))
    letters = select(_row.letter_id).where(*_same_case(waiting), *earlier, replaced)
    return list(connection.scalars(letters))


def last_delivered(connection: Connection, waiting: Queued) -> int:
    """The latest revision that the receiver holds for this case and patient, or 0."""
    theirs = *_same_case(waiting), _row.filed_as == filed_as(waiting.report)
    return connection.scalar(select(func.max(_row.revision)).where(*theirs, _DELIVERED)) or 0


def left_under_another_patient(connection: Connection, waiting: Queued) -> int | None:
    """The revision that was delivered before this one, if it was another patient's and stands."""
    before = _DELIVERED, _row.revision < waiting.report.revision
    rows = select(_row.revision, _row.filed_as, _row.cancels).where(*_same_case(waiting), *before)
    last = connection.execute(rows.order_by(_row.revision.desc()).limit(1)).first()
    stands = last and not last.cancels and last.filed_as != filed_as(waiting.report)
    return last.revision if last and stands else None


def _same_case(waiting: Queued) -> tuple[ColumnElement[bool], ...]:
    return _row.case_key == waiting.report.key, _row.channel == waiting.receiver


def _read(connection: Connection, query: Executable) -> list[Queued]:
    return [
        Queued(row.id, row.channel, row.attempts, row.pdf, Report.model_validate_json(row.report))
        for row in connection.execute(query)
    ]

"""Flow cases and their reports."""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection, func, select

from hemastream_schemas.base import Record
from hemastream_schemas.cases import CaseStatus
from hemastream_schemas.diagnoses import Trust
from hemastream_schemas.reports import Report
from hemastream_services.console.store.paging import EVERYTHING, Window
from hemastream_services.console.store.tables import cases, reports
from hemastream_services.console.store.urgency import NEEDS_A_PERSON, REVIEWED


class CaseSummary(Record):
    """A case as its latest report has it."""

    case_id: str
    case_key: str
    patient_id: str | None
    patient_key: str | None
    revision: int
    status: CaseStatus
    diagnosis: str | None
    trust: Trust | None
    atypical: bool
    simulated: bool
    summary: str
    reviewed: bool
    reviewed_diagnosis: str | None
    received_at: datetime


_SUMMARIES = select(cases, (cases.c.urgency == REVIEWED).label("reviewed"))


def list_cases(
    connection: Connection, reviewed: bool | None = None, window: Window = EVERYTHING
) -> Iterator[CaseSummary]:
    """Those that most need a person first, oldest first. Reviewed ones alone come newest first."""
    if reviewed:
        query = _SUMMARIES.where(cases.c.urgency == REVIEWED)
        query = query.order_by(cases.c.received_at.desc(), cases.c.case_key.desc())
    else:
        query = _SUMMARIES if reviewed is None else _SUMMARIES.where(cases.c.urgency < REVIEWED)
        query = query.order_by(cases.c.urgency, cases.c.received_at, cases.c.case_key)
    rows = connection.execute(window.apply(query, cases.c.search)).mappings()
    return map(CaseSummary.model_validate, rows)


def cases_of(connection: Connection, patient_key: str) -> list[CaseSummary]:
    rows = connection.execute(_SUMMARIES.where(cases.c.patient_key == patient_key)).mappings()
    return [CaseSummary.model_validate(row) for row in rows]


def count_needing_a_person(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(cases.c.urgency == NEEDS_A_PERSON)) or 0


def find_report(connection: Connection, key: str, revision: int | None = None) -> Report | None:
    """By default the latest revision."""
    query = select(reports.c.value).where(reports.c.case_key == key)
    if revision is not None:
        query = query.where(reports.c.revision == revision)
    value = connection.scalar(query.order_by(reports.c.revision.desc()).limit(1))
    return Report.model_validate_json(value) if value else None


def revisions_of(connection: Connection, key: str) -> dict[int, datetime]:
    query = select(reports.c.revision, reports.c.received_at).where(reports.c.case_key == key)
    return {
        row.revision: row.received_at
        for row in connection.execute(query.order_by(reports.c.revision))
    }

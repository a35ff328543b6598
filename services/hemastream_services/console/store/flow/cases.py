"""Flow cases and their reports."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import computed_field
from sqlalchemy import Connection, func, select

from hemastream_schemas.base import Record
from hemastream_schemas.cases import CaseStatus
from hemastream_schemas.diagnoses import Trust
from hemastream_schemas.reports import Report
from hemastream_services.console.store.ordering import EVERYTHING, NEEDS_A_PERSON, REVIEWED, Window
from hemastream_services.console.store.tables import cases, reports


class CaseSummary(Record):
    """A case as its latest report has it."""

    case_id: str
    case_key: str
    patient_id: str | None
    patient_key: str | None
    revision: int
    status: CaseStatus
    diagnosis: str | None
    """The model's label. People are shown `finding`, which weighs the doubts and the review."""
    trust: Trust | None
    needs_review: bool
    """As the report has it. It stays true once the case is `reviewed`."""
    atypical: bool
    simulated: bool
    headline: str
    summary: str
    reviewed: bool
    reviewed_diagnosis: str | None
    received_at: datetime

    @property
    def overruled(self) -> bool:
        """A reviewer rejected the sample or gave another diagnosis."""
        return self.reviewed and (not self.diagnosis or self.reviewed_diagnosis != self.diagnosis)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def finding(self) -> str:
        """What stands now, in a few words."""
        if not self.reviewed:
            return self.headline
        if self.reviewed_diagnosis is None:
            return "Sample rejected on review: no result"
        verb = "Corrected" if self.overruled else "Confirmed"
        return f"{verb if self.diagnosis else 'Diagnosed'} on review: {self.reviewed_diagnosis}"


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


def find_case(connection: Connection, key: str) -> CaseSummary | None:
    row = connection.execute(_SUMMARIES.where(cases.c.case_key == key)).mappings().first()
    return CaseSummary.model_validate(row) if row else None


def cases_with_id(connection: Connection, patient_id: str) -> list[CaseSummary]:
    """Under any authority, or none."""
    rows = connection.execute(_SUMMARIES.where(cases.c.patient_id == patient_id)).mappings()
    return [CaseSummary.model_validate(row) for row in rows]


def keys_waiting_for_a_model(connection: Connection, only: str | None = None) -> list[str]:
    """Of the unreviewed cases, the newest first."""
    query = select(cases.c.case_key).where(cases.c.status == "no_model", cases.c.urgency < REVIEWED)
    query = query.where(cases.c.case_key == only) if only else query
    return list(connection.scalars(query.order_by(cases.c.received_at.desc())))


def count_needing_a_person(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(cases.c.urgency <= NEEDS_A_PERSON)) or 0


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

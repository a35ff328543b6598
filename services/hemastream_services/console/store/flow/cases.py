"""Flow cases and their reports."""

from collections.abc import Iterator
from datetime import datetime

from pydantic import Field, computed_field
from sqlalchemy import Connection, func, select

from hemastream.flow.report.standing import Standing
from hemastream_schemas.base import Record
from hemastream_schemas.cases import CaseStatus
from hemastream_schemas.diagnoses import Trust
from hemastream_schemas.reports import Report
from hemastream_services.console.store.flow.review_log import (
    IS_OF_CASE,
    IS_WAITING,
    Progress,
    reviews_of,
)
from hemastream_services.console.store.flow.search import matches
from hemastream_services.console.store.ordering import (
    EVERYTHING,
    NEEDS_A_PERSON,
    REOPENED,
    REVIEWED,
    Window,
)
from hemastream_services.console.store.tables import cases, reports, reviews


class CaseSummary(Record):
    """A case as its latest report has it."""

    case_id: str
    case_key: str
    patient_id: str | None
    patient_key: str | None
    revision: int
    status: CaseStatus
    diagnosis: str | None
    """The model's label, unless a signatory overruled it. People are shown `finding`."""
    trust: Trust | None
    needs_review: bool
    """By the report, or because the case is `reopened`. It stays true once it is `reviewed`."""
    atypical: bool
    simulated: bool
    headline: str
    summary: str
    summary_details: str | None
    reviewed: bool
    reviewed_diagnosis: str | None
    reopened: bool = False
    """A new report has come since the last review."""
    last_diagnosis: str | None = Field(default=None, exclude=True)
    """Of the last review, whichever report it was of."""
    review_progress: Progress | None = None
    """Of the last review."""
    received_at: datetime

    @computed_field  # type: ignore[prop-decorator]
    @property
    def signed_out(self) -> bool:
        """The latest revision is signed, and no review waits to replace it."""
        return self.reviewed and self.review_progress == "signed_out"

    @property
    def standing(self) -> Standing | None:
        if self.reviewed or self.reopened:
            return Standing(self.diagnosis, self.last_diagnosis, self.reopened)
        return None

    @property
    def overruled(self) -> bool:
        """There is a review, and it does not confirm this report."""
        return self.standing is not None and not self.standing.confirmed

    @computed_field  # type: ignore[prop-decorator]
    @property
    def finding(self) -> str:
        """What stands now, in a few words."""
        return self.standing.finding if self.standing and not self.signed_out else self.headline


_LAST_REVIEW = select(reviews).where(IS_OF_CASE).order_by(reviews.c.at.desc()).limit(1)
_LAST_DIAGNOSIS = _LAST_REVIEW.with_only_columns(reviews.c.diagnosis).scalar_subquery()
_SUMMARIES = select(
    cases,
    (cases.c.urgency == REVIEWED).label("reviewed"),
    (cases.c.urgency == REOPENED).label("reopened"),
    _LAST_DIAGNOSIS.label("last_diagnosis"),
    _LAST_REVIEW.with_only_columns(reviews.c.progress).scalar_subquery().label("review_progress"),
)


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
    if text := window.search.strip():
        query = query.where(matches(text, _LAST_DIAGNOSIS))
    rows = connection.execute(query.offset(window.offset).limit(window.limit)).mappings()
    return map(CaseSummary.model_validate, rows)


def find_case(connection: Connection, key: str) -> CaseSummary | None:
    row = connection.execute(_SUMMARIES.where(cases.c.case_key == key)).mappings().first()
    return CaseSummary.model_validate(row) if row else None


def cases_with_id(connection: Connection, patient_id: str) -> list[CaseSummary]:
    """Under any authority, or none."""
    rows = connection.execute(_SUMMARIES.where(cases.c.patient_id == patient_id)).mappings()
    return [CaseSummary.model_validate(row) for row in rows]


def waiting_for_sign_out(connection: Connection, limit: int) -> list[CaseSummary]:
    query = _SUMMARIES.where(IS_WAITING).order_by(cases.c.received_at).limit(limit)
    return [CaseSummary.model_validate(row) for row in connection.execute(query).mappings()]


def accepted_cases(connection: Connection) -> list[str]:
    """The keys of the cases whose latest sample a reviewer accepted."""
    query = select(cases.c.case_key).where(cases.c.reviewed_diagnosis.is_not(None))
    return list(connection.scalars(query.order_by(cases.c.case_id)))


def keys_waiting_for_a_model(connection: Connection, only: str | None = None) -> list[str]:
    """Of the unreviewed cases, the newest first."""
    query = select(cases.c.case_key).where(cases.c.status == "no_model", cases.c.urgency < REVIEWED)
    query = query.where(cases.c.case_key == only) if only else query
    return list(connection.scalars(query.order_by(cases.c.received_at.desc())))


def count_needing_a_person(connection: Connection) -> int:
    return connection.scalar(select(func.count()).where(cases.c.urgency <= NEEDS_A_PERSON)) or 0


def find_report(connection: Connection, key: str, revision: int | None = None) -> Report | None:
    """By default the latest revision. It says what has come after it."""
    report = stored_report(connection, key, revision)
    if report is None:
        return None
    latest, given = max(revisions_of(connection, key), default=0), reviews_of(connection, report)
    known: dict[str, object] = {}
    if latest > report.revision:
        known["superseded_by"] = latest
    elif given and given[0].progress == "waiting":
        known["pending_review"] = given[0].as_review()
    # Release 0.1.0 kept its reviews here alone, so no report holds them.
    old = [e for e in given if e.progress == "unsigned" and e.revision <= report.revision]
    if old and report.review is None:
        known["unsigned_review"] = old[0].as_review()
    return report.model_copy(update=known)


def stored_report(connection: Connection, key: str, revision: int | None = None) -> Report | None:
    """As report-composer made it."""
    query = select(reports.c.value).where(reports.c.case_key == key)
    if revision is not None:
        query = query.where(reports.c.revision == revision)
    value = connection.scalar(query.order_by(reports.c.revision.desc()).limit(1))
    return Report.model_validate_json(value) if value else None


def revisions_of(connection: Connection, key: str) -> list[int]:
    query = select(reports.c.revision).where(reports.c.case_key == key)
    return list(connection.scalars(query.order_by(reports.c.revision)))


def history_of(connection: Connection, key: str) -> list[Report]:
    """Every revision as report-composer made it, the newest first."""
    query = select(reports.c.value).where(reports.c.case_key == key)
    values = connection.scalars(query.order_by(reports.c.revision.desc()))
    return [Report.model_validate_json(value) for value in values]

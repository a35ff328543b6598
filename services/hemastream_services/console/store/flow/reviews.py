"""What people decided about cases."""

from datetime import UTC, datetime

from pydantic import BaseModel
from sqlalchemy import Connection, select

from hemastream.errors import InputError
from hemastream.flow.report.standing import Standing
from hemastream_schemas.reports import Report
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.changes import record_changes
from hemastream_services.console.store.labs.alerts import MAX_COMMENT_CHARS
from hemastream_services.console.store.ordering import REVIEWED
from hemastream_services.console.store.tables import cases, reviews

MAX_DIAGNOSIS_CHARS = 80


class Verdict(BaseModel):
    revision: int
    """Of the report that the reviewer saw."""
    sample_accepted: bool = True
    diagnosis: str | None = None
    """Needed for an accepted sample. A rejected one has none."""
    comment: str = ""


class Review(Verdict):
    reviewer: str
    at: datetime


def add_review(connection: Connection, report: Report, verdict: Verdict, by: str) -> None:
    diagnosis = " ".join((verdict.diagnosis or "").split()) if verdict.sample_accepted else None
    if diagnosis is not None and not 0 < len(diagnosis) <= MAX_DIAGNOSIS_CHARS:
        raise InputError(
            f"An accepted sample needs a diagnosis of up to {MAX_DIAGNOSIS_CHARS} characters."
        )
    if len(verdict.comment) > MAX_COMMENT_CHARS:
        raise InputError(f"A comment may have {MAX_COMMENT_CHARS:,} characters.")
    still_latest = (cases.c.case_key == report.key, cases.c.revision == report.revision)
    mark = (
        cases.update().where(*still_latest).values(urgency=REVIEWED, reviewed_diagnosis=diagnosis)
    )
    if verdict.revision != report.revision or not connection.execute(mark).rowcount:
        raise InputError("The case has a newer report. Read that one, then review it.")
    row = {"case_key": report.key, "diagnosis": diagnosis, "reviewer": by, "at": datetime.now(UTC)}
    connection.execute(reviews.insert(), verdict.model_dump() | row)
    audit.record(connection, by, "review case", report.key)
    record_changes(connection, "report", [report.key])


def reviews_of(connection: Connection, case_key: str) -> list[Review]:
    """The newest first."""
    query = select(reviews).where(reviews.c.case_key == case_key)
    rows = connection.execute(query.order_by(reviews.c.position.desc())).mappings()
    return [Review.model_validate(row) for row in rows]


def standing_of(connection: Connection, report: Report) -> Standing | None:
    """By the last review of this revision or an earlier one."""
    label = report.diagnosis.label if report.diagnosis else None
    for review in reviews_of(connection, report.key):
        if review.revision <= report.revision:
            return Standing(label, review.diagnosis, reopened=review.revision < report.revision)
    return None


def accepted_cases(connection: Connection) -> list[tuple[str, int, str]]:
    """The key, revision and reviewed diagnosis of each case whose latest sample was accepted."""
    query = select(cases.c.case_key, cases.c.revision, cases.c.reviewed_diagnosis).where(
        cases.c.reviewed_diagnosis.is_not(None)
    )
    return [tuple(row) for row in connection.execute(query.order_by(cases.c.case_id))]

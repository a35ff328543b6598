"""What people decided about cases."""

from datetime import UTC, datetime

from pydantic import BaseModel
from sqlalchemy import Connection, select

from hemastream.errors import InputError
from hemastream.flow.report.standing import Standing, label_for
from hemastream_schemas.reports import Report
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.changes import record_changes
from hemastream_services.console.store.labs.alerts import MAX_COMMENT_CHARS
from hemastream_services.console.store.ordering import REVIEWED
from hemastream_services.console.store.tables import cases, reviews

MAX_DIAGNOSIS_CHARS = 80


class _Decision(BaseModel):
    revision: int
    """Of the report that the reviewer saw."""
    sample_accepted: bool = True
    diagnosis: str | None = None
    """Needed for an accepted sample. A rejected one has none."""
    comment: str = ""


class Verdict(_Decision):
    reviews_seen: int | None = None
    """How many reviews the case had when it was read. Needed to replace somebody else's."""


class Review(_Decision):
    reviewer: str
    at: datetime


def add_review(connection: Connection, report: Report, verdict: Verdict, by: str) -> None:
    diagnosis = _diagnosis(report, verdict)
    comment = verdict.comment.replace("\r\n", "\n")  # A browser counts one and sends two.
    if len(comment) > MAX_COMMENT_CHARS:
        raise InputError(f"A comment may have {MAX_COMMENT_CHARS:,} characters.")
    still_latest = (cases.c.case_key == report.key, cases.c.revision == report.revision)
    mark = (
        cases.update().where(*still_latest).values(urgency=REVIEWED, reviewed_diagnosis=diagnosis)
    )
    # The update also makes a second reviewer of this case wait, so that they see this review.
    if verdict.revision != report.revision or not connection.execute(mark).rowcount:
        raise InputError("The case has a newer report. Read that one, then review it.")
    decided = verdict.model_dump() | {"diagnosis": diagnosis, "comment": comment}
    review = Review(**decided, reviewer=by, at=datetime.now(UTC))
    earlier = reviews_of(connection, report.key)
    if earlier and earlier[0] == review.model_copy(update={"at": earlier[0].at}):
        return  # The same form was sent twice.
    if unseen := _unseen(earlier, verdict, by):
        said = f"found {unseen[0].diagnosis}" if unseen[0].diagnosis else "rejected the sample"
        raise InputError(
            f"Meanwhile {unseen[0].reviewer} has reviewed this case and {said}. "
            "Read that review before you replace it."
        )
    connection.execute(reviews.insert(), review.model_dump() | {"case_key": report.key})
    audit.record(connection, by, "review case", report.key)
    record_changes(connection, "report", [report.key])


def _diagnosis(report: Report, verdict: Verdict) -> str | None:
    if not verdict.sample_accepted:
        return None
    if report.status == "conflict":
        raise InputError(
            "The tubes name different patients, so the case cannot have a diagnosis. "
            "Withdraw the tube that does not belong, or reject the sample."
        )
    typed = " ".join((verdict.diagnosis or "").split())
    if not 0 < len(typed) <= MAX_DIAGNOSIS_CHARS:
        raise InputError(
            f"An accepted sample needs a diagnosis of up to {MAX_DIAGNOSIS_CHARS} characters."
        )
    return label_for(typed, report.diagnosis)


def _unseen(earlier: list[Review], verdict: Verdict, by: str) -> list[Review]:
    """A program that does not say what it saw is taken to know only its own review."""
    if verdict.reviews_seen is not None:
        return earlier[: max(len(earlier) - verdict.reviews_seen, 0)]
    return [
        each for each in earlier[:1] if each.revision == verdict.revision and each.reviewer != by
    ]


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

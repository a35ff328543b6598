"""Each case's reviews, and how far each has come on its way into a report."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, select

from hemastream_schemas.reports import Report
from hemastream_schemas.reviews import Review
from hemastream_services.console.store.ordering import REOPENED, REVIEWED
from hemastream_services.console.store.tables import cases, reviews

Progress = Literal["waiting", "signed_out", "overtaken", "unsigned"]

IS_OF_CASE = (reviews.c.case_key == cases.c.case_key) & (
    reviews.c.patient_since == cases.c.patient_since
)
IS_WAITING = cases.c.case_key.in_(select(reviews.c.case_key).where(reviews.c.progress == "waiting"))


class LoggedReview(BaseModel):
    revision: int
    """Of the report that the reviewer saw."""
    sample_accepted: bool
    diagnosis: str | None
    comment: str
    reviewer: str
    at: datetime
    progress: Progress
    """`overtaken` by a newer report or review before it was signed; `unsigned` if from 0.1.0."""
    value: str | None = Field(default=None, exclude=True)

    def as_review(self) -> Review:
        if self.value:
            return Review.model_validate_json(self.value)
        return Review(**self.model_dump(), signatory=self.reviewer)


def reviews_of(connection: Connection, report: Report) -> list[LoggedReview]:
    """Of its case, for as long as that was the same patient's. The newest first."""
    query = select(reviews).where(
        reviews.c.case_key == report.key, reviews.c.patient_since == report.patient_since
    )
    rows = connection.execute(query.order_by(reviews.c.at.desc())).mappings()
    return [LoggedReview.model_validate(row) for row in rows]


def log_review(connection: Connection, report: Report, review: Review, progress: Progress) -> None:
    row = review.model_dump(include={"revision", "at", "diagnosis", "comment"}) | {
        "case_key": report.key,
        "patient_since": report.patient_since,
        "reviewer": review.signatory,
        "sample_accepted": review.diagnosis is not None,
        "progress": progress,
        "value": review.model_dump_json(),
    }
    connection.execute(reviews.insert(), row)


def note_progress(connection: Connection, report: Report) -> None:
    """Only a report that holds a review shows that it was signed out."""
    review, theirs = report.review, reviews.update().where(reviews.c.case_key == report.key)
    overtake = theirs.where(reviews.c.progress == "waiting").values(progress="overtaken")
    if report.patient_since > 1:
        connection.execute(overtake.where(reviews.c.patient_since < report.patient_since))
    if review is None or (report.sign_out and report.sign_out.misfiled):
        return
    connection.execute(overtake.where(reviews.c.at <= review.at))
    if report.sign_out:
        signed = theirs.where(reviews.c.at == review.at).values(progress="signed_out")
        if not connection.execute(signed).rowcount:  # The tables are being filled from the topic.
            log_review(connection, report, review, "signed_out")


def mark_reviewed(connection: Connection, latest: Sequence[Report]) -> None:
    """Of cases with a new revision. No model's confidence may bury what a person decided."""
    bases = {report.key: report.basis for report in latest}
    query = select(reviews.c.case_key, reviews.c.revision, reviews.c.diagnosis)
    query = query.where(IS_OF_CASE, cases.c.case_key.in_(bases)).order_by(reviews.c.at)
    last_reviews = {row.case_key: row for row in connection.execute(query)} if bases else {}
    for key, last in last_reviews.items():
        case = cases.update().where(cases.c.case_key == key)
        if last.revision < bases[key]:
            connection.execute(case.values(urgency=REOPENED, needs_review=True))
        else:
            connection.execute(case.values(urgency=REVIEWED, reviewed_diagnosis=last.diagnosis))

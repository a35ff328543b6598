"""Takes a review, and sends it to be signed out."""

from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from hemastream.errors import InputError
from hemastream.flow.report.standing import label_for
from hemastream.runtime.storage.outbox import Outbox
from hemastream_schemas.base import content_id
from hemastream_schemas.gates import MOST_GATES, DrawnGate, Gate
from hemastream_schemas.reports import CaseReviewed, Report
from hemastream_schemas.reviews import Review
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.changes import record_changes
from hemastream_services.console.store.flow.cases import stored_report
from hemastream_services.console.store.flow.review_log import LoggedReview, log_review, reviews_of
from hemastream_services.console.store.labs.alerts import MAX_COMMENT_CHARS
from hemastream_services.console.store.ordering import REVIEWED
from hemastream_services.console.store.tables import cases

MAX_DIAGNOSIS_CHARS = 80


class Verdict(BaseModel):
    revision: int
    """Of the report that the reviewer saw."""
    sample_accepted: bool = True
    diagnosis: str | None = None
    """Needed for an accepted sample. A rejected one has none."""
    comment: str = ""
    """It is part of the signed report."""
    reviews_seen: int | None = None
    """How many reviews the case had when it was read. Needed to replace somebody else's."""
    gates: tuple[Gate, ...] = Field(default=(), max_length=MOST_GATES)
    """For the report of an accepted sample. The server measures them."""


def add_review(
    outbox: Outbox, case_key: str, verdict: Verdict, by: str, gates: tuple[DrawnGate, ...] = ()
) -> None:
    """On return the review is durable. The signed revision follows from report-composer.

    `gates` are the verdict's, as measured beforehand so that no transaction waits for events.
    """
    comment = verdict.comment.replace("\r\n", "\n")  # A browser counts one and sends two.
    if len(comment) > MAX_COMMENT_CHARS:
        raise InputError(f"A comment may have {MAX_COMMENT_CHARS:,} characters.")
    with outbox.transaction() as transaction:
        connection = transaction.connection
        case = cases.update().where(cases.c.case_key == case_key)
        # This makes a second reviewer of the case wait, so that they see this review.
        connection.execute(case.values(urgency=REVIEWED))
        report = _latest_if_seen(connection, case_key, verdict.revision)
        earlier = reviews_of(connection, report)
        review = Review(
            revision=verdict.revision,
            signatory=by,
            at=_time_after(earlier),
            diagnosis=_diagnosis(report, verdict),
            comment=comment,
            gates=gates,
        )
        if earlier and _repeats(review, earlier[0], report):
            return
        _refuse_if_unseen(earlier, verdict, by, report)
        connection.execute(case.values(reviewed_diagnosis=review.diagnosis))
        log_review(connection, report, review, "waiting")
        audit.record(connection, by, "review case", case_key)
        record_changes(connection, "report", [case_key])
        message_id = content_id("review", case_key, review)
        transaction.publish(
            CaseReviewed(id=message_id, case_id=report.case_id, review=review, report=report)
        )


def _latest_if_seen(connection: Connection, case_key: str, revision: int) -> Report:
    """Revisions that only add a review have the same content, so any of them will do."""
    latest = stored_report(connection, case_key)
    if latest is None or not latest.basis <= revision <= latest.revision:
        raise InputError("The case has a newer report. Read that one, then review it.")
    return latest


def _time_after(earlier: list[LoggedReview]) -> datetime:
    """The time orders a case's reviews, even if two instances' clocks differ."""
    return max([datetime.now(UTC), *(each.at + timedelta(microseconds=1) for each in earlier)])


def _repeats(review: Review, last: LoggedReview, report: Report) -> bool:
    """As when a form is sent twice. Repeating a review of release 0.1.0 signs it out."""
    same = review.model_copy(update={"at": last.at, "revision": last.revision}) == last.as_review()
    return same and last.revision >= report.basis and last.progress != "unsigned"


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
    return label_for(typed, report.unreviewed().diagnosis)


def _refuse_if_unseen(
    earlier: list[LoggedReview], verdict: Verdict, by: str, report: Report
) -> None:
    """A program that does not say what it saw is taken to know only its own review."""
    if not earlier:
        return
    last = earlier[0]
    if verdict.reviews_seen is None:
        unseen = last.revision >= report.basis and last.reviewer != by
    else:
        unseen = len(earlier) > verdict.reviews_seen
    if unseen:
        said = f"found {last.diagnosis}" if last.diagnosis else "rejected the sample"
        raise InputError(
            f"Meanwhile {last.reviewer} has reviewed this case and {said}. "
            "Read that review before you replace it."
        )

"""Tells the console what became of a report. What needs a person also becomes a dead letter."""

from datetime import datetime

from hemastream.runtime.storage.outbox import Transaction
from hemastream_schemas.base import content_id
from hemastream_schemas.codec import encode
from hemastream_schemas.dead_letters import DeadLetter, DeadLetterSuperseded
from hemastream_schemas.deliveries import DeliveryState, ReportDelivery
from hemastream_schemas.reports import Report
from hemastream_schemas.topics import FLOW_REPORTS
from hemastream_services.report_composer.sending import queue
from hemastream_services.report_composer.sending.queue import Queued

STAGE = "report-sender"


def receipt(
    report: Report, receiver: str, attempt: int, state: DeliveryState, at: datetime, why: str = ""
) -> ReportDelivery:
    return ReportDelivery(
        id=content_id("report delivery", report.id, receiver, attempt, state),
        case_id=report.case_id,
        revision=report.revision,
        receiver=receiver,
        attempt=attempt,
        state=state,
        reason=why,
        at=at,
    )


def tell(
    transaction: Transaction, waiting: Queued, state: DeliveryState, now: datetime, why: str = ""
) -> None:
    attempt = waiting.attempts + 1
    transaction.publish(receipt(waiting.report, waiting.receiver, attempt, state, now, why))


def delivered(transaction: Transaction, waiting: Queued, now: datetime) -> None:
    """It makes good the earlier refusals of its case."""
    connection, report = transaction.connection, waiting.report
    made_good = queue.letters_up_to(connection, waiting)
    transaction.publish(*(DeadLetterSuperseded.of(letter_id, now) for letter_id in made_good))
    # A preliminary report is not cancelled, and a cancellation may have been refused.
    if before := queue.left_under_another_patient(connection, waiting):
        why = (
            f"Revision {before} went to {waiting.receiver} under another patient than revision "
            f"{report.revision} did. See that it is cancelled there, then dismiss this letter."
        )
        source = f"{waiting.receiver}, another patient"
        transaction.publish(_letter(waiting, source, why, now, replayable=False))
    tell(transaction, waiting, "delivered", now)
    queue.settle(connection, waiting, None, now)


def set_aside(
    transaction: Transaction, waiting: Queued, state: DeliveryState, now: datetime, why: str
) -> None:
    """A replay of the letter puts the report in the queue again."""
    reason = f"Revision {waiting.report.revision} was not delivered to {waiting.receiver}. {why}"
    letter = _letter(waiting, waiting.receiver, reason, now, waiting.report.patient is not None)
    transaction.publish(letter)
    tell(transaction, waiting, state, now, why)
    queue.settle(transaction.connection, waiting, letter.id, now)


def _letter(
    waiting: Queued, source: str, reason: str, now: datetime, replayable: bool
) -> DeadLetter:
    return DeadLetter.of(
        encode(waiting.report),
        stage=STAGE,
        reason=reason,
        failed_at=now,
        topic=FLOW_REPORTS.name if replayable else None,
        source=source,
        subject=waiting.report.key,
    )

"""Sends one receiver's reports, each case's in order."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from prometheus_client import Gauge
from sqlalchemy import Connection

from hemastream.flow.report.exports.oru import NO_PATIENT
from hemastream.runtime.delivery.queue import Backlog
from hemastream.runtime.delivery.sender import DeliveryError, RefusedError, Sender
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.storage.faults import is_transient
from hemastream.runtime.storage.outbox import Transaction
from hemastream_schemas.reports import Report
from hemastream_services.report_composer.receivers import Receiver
from hemastream_services.report_composer.sending import queue, receipts
from hemastream_services.report_composer.sending.fhir import put_report
from hemastream_services.report_composer.sending.mllp import send_oru
from hemastream_services.report_composer.sending.queue import Queued

LONGEST_ANSWER = 500

QUEUE_LENGTH = Gauge(
    "hemastream_report_queue_length",
    "Reports that a receiver has not yet taken.",
    ["receiver"],
    multiprocess_mode="mostrecent",
)
OLDEST = Gauge(
    "hemastream_report_oldest_seconds",
    "How long the oldest of a receiver's reports has waited.",
    ["receiver"],
    multiprocess_mode="mostrecent",
)


class _WithheldError(RefusedError):
    """The report was never offered to the receiver."""


@dataclass(frozen=True)
class ReportSender(Sender[Queued]):
    queue = queue.REPORTS
    length_gauge, oldest_gauge = QUEUE_LENGTH, OLDEST

    receiver: Receiver
    facility: str
    pdf_of: Callable[[Report], bytes]

    def problem(self, backlog: Backlog) -> str:
        failing = f"Reports are not reaching {self.name}. Waiting: {backlog.length:,}."
        return failing if backlog.is_failing else ""

    def next_due(self, connection: Connection, now: datetime) -> Queued | None:
        return queue.next_due(connection, self.name, now)

    def send(self, waiting: Queued) -> None:
        if waiting.report.patient is None:
            raise _WithheldError(NO_PATIENT)
        with self.outbox.database.read() as connection:
            held = queue.last_delivered(connection, waiting)
        if held > waiting.report.revision:
            raise _WithheldError(f"The receiver already has the later revision {held}.")
        transmit = put_report if self.receiver.is_fhir else send_oru
        pdf = self._pdf(waiting) if self.receiver.attach_pdf else None
        transmit(self.receiver, self.facility, waiting.report, pdf)

    def record(
        self,
        transaction: Transaction,
        waiting: Queued,
        failure: DeliveryError | None,
        now: datetime,
    ) -> None:
        if not queue.is_open(transaction.connection, waiting):
            return  # The case was erased meanwhile, and a dead letter would bring it back.
        match failure:
            case None:
                receipts.delivered(transaction, waiting, now)
            case _WithheldError():
                receipts.set_aside(transaction, waiting, "withheld", now, str(failure))
            case RefusedError():
                why = f"{failure} {failure.answer[:LONGEST_ANSWER]}".strip()
                receipts.set_aside(transaction, waiting, "refused", now, why)
            case _:
                receipts.tell(transaction, waiting, "failing", now, str(failure))

    def _pdf(self, waiting: Queued) -> bytes:
        """Made once, or a long outage would keep a core busy."""
        if waiting.pdf:
            return waiting.pdf
        try:
            pdf = self.pdf_of(waiting.report)
        except Exception as error:
            if is_transient(error):
                raise
            raise _WithheldError(f"Its PDF could not be made: {describe_safely(error)}") from error
        with self.outbox.database.write(redoable=True) as connection:
            queue.keep_pdf(connection, waiting, pdf)
        return pdf

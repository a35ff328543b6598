"""The report-sender stage, which decides what goes to whom, and a sender for each receiver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import Connection

from hemastream.flow.report.exports.pdf import to_pdf
from hemastream.runtime.delivery.sender import wake
from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import Outcome, Stage, State
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.report_composer.receivers import Receiver
from hemastream_services.report_composer.sending import queue, receipts
from hemastream_services.report_composer.sending.sender import ReportSender
from hemastream_services.report_composer.settings import ReportSettings


@dataclass(frozen=True)
class Addressing:
    receivers: Mapping[str, Receiver]
    added_at: Mapping[str, datetime]

    def receivers_of(self, report: Report) -> list[str]:
        """A new receiver gets no old reports, even if the topic is read from its start."""
        if report.patient is None and report.review and report.review.diagnosis is None:
            return []  # No result is lost, and there is nobody under whom to cancel one.
        # An unsigned revision must not take the place of a signed one.
        is_preliminary = report.review is None
        return [
            name
            for name, receiver in self.receivers.items()
            if (report.sign_out or (is_preliminary and receiver.preliminary and report.patient))
            and _issued_at(report) >= self.added_at[name]
        ]

    def announce(self, report: Report, _: State | None) -> Outcome[State]:
        waiting = partial(receipts.receipt, attempt=0, state="waiting", at=_issued_at(report))
        return Outcome(messages=[waiting(report, name) for name in self.receivers_of(report)])

    def enqueue(self, connection: Connection, reports: Sequence[Report]) -> None:
        for report in reports:
            for name in self.receivers_of(report):
                queue.enqueue(connection, name, report, datetime.now(UTC))


def build_sending(settings: ReportSettings, resources: Resources) -> Service:
    resources.migrate(queue.MIGRATIONS)
    now = datetime.now(UTC)
    with resources.outbox.transaction() as transaction:
        added_at = queue.register(transaction.connection, list(settings.receivers), now)
        for waiting in queue.without_receiver(transaction.connection, list(settings.receivers)):
            why = "The receiver is no longer configured."
            receipts.set_aside(transaction, waiting, "withheld", now, why)
    make_pdf = partial(_pdf_of, settings, resources)
    senders = [
        ReportSender(name, resources.outbox, receiver, settings.facility, make_pdf)
        for name, receiver in settings.receivers.items()
    ]
    to = Addressing(settings.receivers, added_at)
    stage = Stage(to.announce, store=to.enqueue, after_commit=partial(wake, senders), batch_size=20)
    return Service(
        {receipts.STAGE: stage}, {f"reports-to-{each.name}": each.run for each in senders}
    )


def _issued_at(report: Report) -> datetime:
    return report.sign_out.at if report.sign_out else report.received_at


def _pdf_of(settings: ReportSettings, resources: Resources, report: Report) -> bytes:
    return to_pdf(report, resources.event_store.get(report.html).decode(), settings.pdf_fonts)

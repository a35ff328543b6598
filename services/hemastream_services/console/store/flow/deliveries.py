"""Whether a case's signed report has reached each receiver."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from hemastream.runtime.storage.database import upsert
from hemastream_schemas.base import content_id
from hemastream_schemas.deliveries import ReportDelivery
from hemastream_schemas.reports import Report
from hemastream_services.console.store.changes import record_changes
from hemastream_services.console.store.tables import deliveries


@dataclass(frozen=True)
class Deliveries:
    revision: int
    by_receiver: dict[str, ReportDelivery | None]
    """None if the revision has not been queued for the receiver."""


def store_delivery(connection: Connection, news: ReportDelivery) -> None:
    row = {
        "id": content_id(news.key, news.revision, news.receiver),
        "case_key": news.key,
        "revision": news.revision,
        "attempt": news.attempt,
        "value": news.model_dump_json(),
    }
    statement = upsert(connection, deliveries, unless_older="attempt")
    changed = connection.scalars(statement.returning(deliveries.c.case_key), row)
    record_changes(connection, "report", list(changed))


def deliveries_of(
    connection: Connection, report: Report, receivers: Sequence[str]
) -> Deliveries | None:
    """Of this revision if it is signed, or else of the last one up to it that was sent."""
    stored = connection.scalars(
        select(deliveries.c.value).where(deliveries.c.case_key == report.key)
    )
    news = [ReportDelivery.model_validate_json(value) for value in stored]
    sent = [each.revision for each in news if each.revision <= report.revision]
    if not (report.sign_out or sent):
        return None
    revision = report.revision if report.sign_out else max(sent)
    latest = {each.receiver: each for each in news if each.revision == revision}
    return Deliveries(revision, {name: latest.get(name) for name in sorted({*receivers, *latest})})

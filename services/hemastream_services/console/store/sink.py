"""Writes messages to the tables. Repeats and the order of arrival change nothing."""

from collections.abc import Iterable, Sequence
from functools import cache
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

from pydantic import ValidationError
from sqlalchemy import Column, Connection, Insert, Table

from hemastream.flow.report.review_rules import is_atypical, needs_review
from hemastream.flow.scoring.cross_check import unexplained_findings
from hemastream.labs.alert_statistics import Call
from hemastream.runtime.storage.database import insert_new, insert_rows, upsert
from hemastream_schemas.alerts import Alert
from hemastream_schemas.base import Message, Patient, Record
from hemastream_schemas.dead_letters import DeadLetter, DeadLetterSuperseded
from hemastream_schemas.deliveries import ReportDelivery
from hemastream_schemas.feeds import FeedSummary
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.reports import Report
from hemastream_schemas.scores import AdmissionScored
from hemastream_schemas.settings import SettingsInForce
from hemastream_services.console.store import tables
from hemastream_services.console.store.changes import record_changes
from hemastream_services.console.store.dead_letters import supersede
from hemastream_services.console.store.flow.deliveries import store_delivery
from hemastream_services.console.store.flow.review_log import mark_reviewed, note_progress
from hemastream_services.console.store.labs.feeds import feed_row, forget_silent_feeds
from hemastream_services.console.store.labs.merges import store_merges
from hemastream_services.console.store.ordering import (
    alert_urgency,
    case_urgency,
    searchable,
)
from hemastream_services.console.store.settings import store_settings

Row = dict[str, Any]


def store(connection: Connection, messages: Sequence[Message]) -> None:
    scores = [each for each in messages if isinstance(each, AdmissionScored)]
    _keep_newest(connection, tables.admissions, chain(*map(_score_rows, scores)), "revision")
    store_merges(connection, scores)
    _store_alerts(connection, [each for each in messages if isinstance(each, Alert)])
    if reports := [each for each in messages if isinstance(each, Report)]:
        _store_reports(connection, reports)
    for delivery in (each for each in messages if isinstance(each, ReportDelivery)):
        store_delivery(connection, delivery)
    letters = (_letter_row(each) for each in messages if isinstance(each, DeadLetter))
    failed = _keep_newest(connection, tables.dead_letters, letters, "failed_at")
    record_changes(connection, "dead_letter", failed)
    for news in (each for each in messages if isinstance(each, DeadLetterSuperseded)):
        supersede(connection, news)
    summaries = (feed_row(each) for each in messages if isinstance(each, FeedSummary))
    if _keep_newest(connection, tables.feeds, summaries, "made_at"):
        forget_silent_feeds(connection)
    for announced in (each for each in messages if isinstance(each, SettingsInForce)):
        store_settings(connection, announced)


def _store_alerts(connection: Connection, alerts: Sequence[Alert]) -> None:
    events = [
        {
            "alert_id": alert.alert_id,
            "event_id": event.id,
            "revision": alert.revision,
            "value": event.model_dump_json(),
        }
        for alert in alerts
        for event in alert.events
    ]
    changed = _keep_newest(connection, tables.alerts, map(_alert_row, alerts), "revision")
    changed += _add(connection, tables.alert_events, events)
    calls = [
        call.model_dump(include={"alert_id", "revision", "at"}) | {"value": call.model_dump_json()}
        for call in filter(None, map(Call.of, alerts))
    ]
    _add(connection, tables.calls, calls)
    record_changes(connection, "alert", list(dict.fromkeys(changed)))


def _store_reports(connection: Connection, reports: Sequence[Report]) -> None:
    revised = _keep_newest(connection, tables.cases, map(_case_row, reports), "revision")
    in_order = sorted(reports, key=attrgetter("revision"))
    for report in in_order:
        note_progress(connection, report)
    latest = {report.key: report for report in in_order}
    mark_reviewed(connection, [latest[key] for key in revised])
    added = _add(connection, tables.reports, [_report_row(report) for report in reports])
    _add(connection, tables.blobs, [row for report in reports for row in _blob_rows(report)])
    record_changes(connection, "report", added)


def _keep_newest(connection: Connection, table: Table, rows: Iterable[Row], by: str) -> list[str]:
    """Returns the keys that changed."""
    (key,) = table.primary_key
    newest = {row[key.name]: row for row in sorted(rows, key=itemgetter(key.name, by))}
    if not newest:
        return []
    statement = _returning(upsert(connection, table, unless_older=by), key)
    return list(insert_rows(connection, statement, list(newest.values())).scalars())


def _add(connection: Connection, table: Table, rows: Sequence[Row]) -> list[str]:
    """Returns the first column of each row that was new."""
    if not rows:
        return []
    statement = _returning(insert_new(connection, table), table.c[0])
    return list(insert_rows(connection, statement, rows).scalars())


@cache
def _returning(statement: Insert, column: Column[Any]) -> Insert:
    return statement.returning(column)


def _search_text(message: AdmissionScored | Alert) -> str:
    details = message.details or PatientDetails()
    return searchable(message.patient.id, message.visit, details.name, details.ward)


def _score_rows(score: AdmissionScored) -> list[Row]:
    assessment = score.assessment
    row = {
        "admission_id": score.admission_id,
        "patient_key": score.key,
        "revision": score.revision,
        "standing": tables.IMPORTED if score.historical else tables.LIVE,
        "received_at": score.last_result_at,
        "search": _search_text(score),
        # What the patient's past has moved to the bench would stay there at any threshold.
        "alert_score": 0 if assessment.action_without_context else assessment.alert_score,
        "value": score.model_dump_json(),
    }
    void = {"standing": tables.VOID, "search": "", "value": ""}
    own = row | void if score.merged_into else row
    return [own, *(row | void | {"admission_id": former} for former in score.replaces)]


def _alert_row(alert: Alert) -> Row:
    return {
        "alert_id": alert.alert_id,
        "admission_id": alert.admission_id,
        "patient_key": alert.key,
        "revision": alert.revision,
        "status": alert.status,
        "urgency": alert_urgency(alert),
        "raised_at": alert.waiting_since,
        "search": _search_text(alert),
        "value": alert.model_dump_json(),
    }


def _case_row(report: Report) -> Row:
    """As if nobody had reviewed the case. `mark_reviewed` follows."""
    patient_id = report.patient.id if report.patient else None
    label = report.diagnosis.label if report.diagnosis else None
    trust = report.diagnosis.trust if report.diagnosis else None
    doubted = needs_review(report.unreviewed())
    return {
        "case_key": report.key,
        "case_id": report.case_id,
        "patient_key": report.patient and report.patient.key,
        "patient_id": patient_id,
        "revision": report.revision,
        "status": report.status,
        "diagnosis": label,
        "trust": trust,
        "needs_review": doubted,
        "atypical": is_atypical(report),
        "simulated": report.simulated,
        "headline": report.headline,
        "summary": report.summary,
        "summary_details": report.summary_details,
        "patient_since": report.patient_since,
        "reviewed_diagnosis": None,
        "urgency": case_urgency(
            trust, doubted, bool(unexplained_findings(report, report.diagnosis))
        ),
        "received_at": report.received_at,
        "search": searchable(report.case_id, patient_id, label),
    }


def _report_row(report: Report) -> Row:
    return {
        "case_key": report.key,
        "revision": report.revision,
        "patient_key": report.patient and report.patient.key,
        "received_at": report.received_at,
        "value": report.model_dump_json(),
    }


def _blob_rows(report: Report) -> list[Row]:
    is_events = {chunk: True for tube in report.all_tubes for chunk in tube.chunks}
    is_events |= {page: False for page in (report.html, report.unreviewed().html) if page}
    return [
        {"case_key": report.key, "revision": report.revision, "digest": digest, "is_events": flag}
        for digest, flag in is_events.items()
    ]


class _Names(Record):
    """What any message may say of whom it concerns."""

    case_id: str | None = None
    patient: Patient | None = None


def _letter_row(letter: DeadLetter) -> Row:
    """A later failure of the same input opens its letter again."""
    try:
        names = _Names.model_validate_json(letter.payload.partition(b"\n")[0])
    except ValidationError:
        names = _Names()
    return {
        "id": letter.id,
        "status": "open",
        "stage": letter.stage,
        "topic": letter.topic,
        "subject": letter.subject,
        "case_id": names.case_id,
        "patient_id": names.patient and names.patient.id,
        "source": letter.source,
        "reason": letter.reason,
        "truncated": letter.truncated,
        "failed_at": letter.failed_at,
        "payload": letter.payload,
    }

"""What an installation stored and sent for a workload, without the times."""

from dataclasses import dataclass

from sqlalchemy import func, select

from hemastream_schemas.alerts import Alert
from hemastream_schemas.reports import Report
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store import tables


@dataclass(frozen=True)
class Outcome:
    """Sorted lists and not sets, so that anything stored twice shows."""

    reports: list
    scores: list
    alerts: list
    paged: list


def drained(site, work):
    """Wait for all of `work`, and check that each part of it came out exactly once."""
    site.wait_until(lambda: _has_drained(site, work), pause=1)
    outcome = _outcome(site, work)
    assert _count(site, tables.dead_letters) == 0, site.listed("dead-letters", "list")
    assert [row[:3] for row in outcome.reports] == [
        (case_id, 1, "complete") for case_id in sorted(case.case_id for case in work.cases)
    ]
    assert [row[:2] for row in outcome.scores] == [(each, 2) for each in sorted(work.results)]
    assert [row[0] for row in outcome.alerts] == sorted(work.with_apl)
    assert outcome.paged == sorted(work.with_apl)
    return outcome


def _has_drained(site, work):
    if _count(site, tables.dead_letters):
        return True
    if _count(site, tables.reports) < len(work.cases):
        return False
    outcome = _outcome(site, work)
    return (
        len(outcome.reports) >= len(work.cases)
        and sum(revision >= 2 for _, revision, *_ in outcome.scores) >= len(work.results)
        and sum(action == "apl_alert" for _, action, *_ in outcome.alerts) >= len(work.with_apl)
        and len(outcome.paged) >= len(work.with_apl)
    )


def _outcome(site, work):
    case_ids = {case.case_id for case in work.cases}
    reports = [each for each in _stored(site, tables.reports, Report) if each.case_id in case_ids]
    scores, alerts = (
        [each for each in _stored(site, table, kind) if each.patient.id in work.results]
        for table, kind in ((tables.admissions, AdmissionScored), (tables.alerts, Alert))
    )
    patient_of = {alert.alert_id: alert.patient.id for alert in alerts}
    # A page may be repeated, but then it has the same id.
    pages = {page["id"]: page for page in site.pager.accepted() if page["action"] == "apl_alert"}
    return Outcome(
        sorted((r.case_id, r.revision, r.status, r.id, _findings(r)) for r in reports),
        sorted((s.patient.id, s.revision, s.id, s.assessment.model_dump_json()) for s in scores),
        sorted((a.patient.id, a.action, a.status, a.alert_id) for a in alerts),
        sorted(patient_of[p["alert_id"]] for p in pages.values() if p["alert_id"] in patient_of),
    )


def _findings(report):
    return report.model_dump_json(include={"tubes", "quality", "diagnosis", "summary", "problems"})


def _stored(site, table, kind):
    with site.database.read() as connection:
        return list(map(kind.model_validate_json, connection.scalars(select(table.c.value))))


def _count(site, table):
    with site.database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))

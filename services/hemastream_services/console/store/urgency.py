"""What comes first in the alert feed and in the worklist. Lower is sooner."""

from hemastream_schemas.alerts import Alert
from hemastream_schemas.assessments import Action
from hemastream_schemas.reports import Report
from hemastream_schemas.scores import URGENCY

ACTIONS: tuple[Action, ...] = tuple(sorted(URGENCY, key=URGENCY.__getitem__, reverse=True))
NEEDS_A_PERSON, PROBABLE, CONFIDENT, REVIEWED = range(4)


def alert_urgency(alert: Alert) -> int:
    """Imported results come after every patient who is in hospital now."""
    return ACTIONS.index(alert.action) + len(ACTIONS) * alert.historical


def is_atypical(report: Report) -> bool:
    return report.quality is not None and report.quality.atypical


def case_urgency(report: Report) -> int:
    if report.diagnosis is None or report.status != "complete" or is_atypical(report):
        return NEEDS_A_PERSON
    diagnosis = report.diagnosis
    if diagnosis.normal and set(report.cautions) - {*diagnosis.doubts, *report.problems}:
        return NEEDS_A_PERSON  # Something speaks against the reassurance.
    by_trust = {"challenging": NEEDS_A_PERSON, "probable": PROBABLE, "confident": CONFIDENT}
    return by_trust[diagnosis.trust]

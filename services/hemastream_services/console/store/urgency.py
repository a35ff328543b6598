"""What comes first in the alert feed and in the worklist. Lower is sooner."""

from hemastream_schemas.alerts import Alert
from hemastream_schemas.assessments import Action
from hemastream_schemas.diagnoses import Trust
from hemastream_schemas.reports import Report

# These numbers are stored in the tables, so a new one must leave the others as they are.
ACTIONS: tuple[Action, ...] = ("apl_alert", "order_coagulation", "leukaemia_review", "none")
BENCH = 2 * len(ACTIONS)
NEEDS_A_PERSON, PROBABLE, CONFIDENT, REVIEWED = range(4)


def alert_urgency(alert: Alert) -> int:
    """Imported results come after every patient who is in hospital now."""
    if alert.audience == "bench":
        return BENCH + alert.historical
    return ACTIONS.index(alert.action) + len(ACTIONS) * alert.historical


def is_atypical(report: Report) -> bool:
    return report.quality is not None and report.quality.atypical


def case_urgency(trust: Trust | None, needs_review: bool) -> int:
    if needs_review:
        return NEEDS_A_PERSON
    return CONFIDENT if trust == "confident" else PROBABLE

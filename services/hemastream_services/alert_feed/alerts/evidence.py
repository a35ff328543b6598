"""What a score shows, so that new evidence can be told from more of the same."""

from datetime import timedelta
from math import nan
from typing import Literal

from hemastream.labs.rules.table import RULES
from hemastream_schemas.alerts import Alert, audience_of
from hemastream_schemas.assessments import Action, Assessment
from hemastream_schemas.scores import AdmissionScored

Sign = Literal[
    "apl_alert", "promyelocytes", "auer_rods", "coagulopathy", "blasts", "leukaemic_count"
]
SIGNS_OF_APL: frozenset[Sign] = frozenset(
    {"apl_alert", "promyelocytes", "auer_rods", "coagulopathy"}
)
_SIGN_OF_RULE: dict[str, Sign] = {
    "promyelocytes": "promyelocytes",
    "auer_rods": "auer_rods",
    "clear_coagulopathy": "coagulopathy",
    "no_clot_low_platelets": "coagulopathy",
    "blasts": "blasts",
    "leukaemia_pattern": "leukaemic_count",
    "hyperleukocytosis": "leukaemic_count",
}

ROUTINE_AFTER = timedelta(days=7)
LISTED_ONLY_AFTER = timedelta(days=30)


def signs_of(score: AdmissionScored) -> set[Sign]:
    """From the results that decided it and from the newest, where they call for a doctor."""
    signs: set[Sign] = set()
    for view in (score.assessment, score.latest):
        if view and _is_for_doctors(view.action):
            signs.update(_SIGN_OF_RULE[name] for name in view.rules if name in _SIGN_OF_RULE)
            if view.action == "apl_alert":
                signs.add("apl_alert")
    return signs


def signs_in_values(assessment: Assessment) -> set[Sign]:
    """For an alert stored without its signs. Its screen's threshold is no longer known."""
    if not _is_for_doctors(assessment.action):
        return set()
    values = dict(assessment.values)
    immature = ("Blasts_percent", "Promyelocytes_percent")
    values["Immature_percent"] = sum(values.get(name, 0) for name in immature)
    signs: set[Sign] = {"leukaemic_count"}
    if assessment.action == "apl_alert":
        signs.add("apl_alert")
    return signs | {
        _SIGN_OF_RULE[rule.name]
        for rule in RULES
        if rule.name in _SIGN_OF_RULE
        and all(values.get(name, nan) >= limit for name, limit in rule.at_least.items())
        and all(values.get(name, nan) <= limit for name, limit in rule.at_most.items())
        and all(values.get(name) for name in rule.findings)
    }


def shows_apl_again(alert: Alert, score: AdmissionScored) -> bool:
    """A specimen that is newer than any in the alert calls for an APL alert too."""
    view = score.latest or score
    before, now = (alert.latest or alert).collected_at or alert.raised_at, view.collected_at
    return (score.latest or score.assessment).action == "apl_alert" and bool(now and now > before)


def age_of(score: AdmissionScored) -> timedelta:
    """Of the newest specimen that speaks for the alert. One without a time counts as fresh."""
    times = [score.collected_at, *(panel.collected_at for panel in score.panels if panel.scored)]
    latest = score.latest
    if latest and (_is_for_doctors(latest.action) or latest.action == score.assessment.action):
        times.append(latest.collected_at or score.received_at)
    return score.received_at - max(filter(None, times), default=score.received_at)


def _is_for_doctors(action: Action) -> bool:
    return action != "none" and audience_of(action) == "doctors"

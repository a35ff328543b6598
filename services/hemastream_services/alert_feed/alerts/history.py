"""The sentences of an alert's history. Nothing here decides anything."""

from collections.abc import Set

from hemastream.labs.values import QUANTITIES, describe
from hemastream_schemas.alerts import Alert, Unpaged, Whereabouts
from hemastream_schemas.assessments import Action
from hemastream_services.alert_feed.alerts.evidence import Sign

TITLES: dict[Action, str] = {
    "apl_alert": "APL suspected",
    "order_coagulation": "Possible leukaemia, order coagulation",
    "leukaemia_review": "Possible leukaemia, review the smear",
    "review_smear": "Abnormal results, for the bench",
    "none": "No action",
}
WHEREABOUTS: dict[Whereabouts | None, str] = {
    "discharged": "The patient has been discharged.",
    "died": "The patient has died.",
    None: "The patient is no longer recorded as discharged or dead.",
}
_SIGNS: dict[Sign, str] = {
    "promyelocytes": "promyelocytes",
    "auer_rods": "Auer rods",
    "coagulopathy": "a clear coagulopathy",
    "blasts": "blasts",
    "leukaemic_count": "a blood count that looks like leukaemia",
}
_UNPAGED: dict[Unpaged, str] = {
    "silent_mode": "paging was not switched on",
    "known_leukaemia": "the leukaemia is already known",
    "too_old": "the results are too old",
    "died": "the patient has died",
}
_LEUKAEMIAS = {"apl": "APL", "other_leukaemia": "another acute leukaemia"}


def new_evidence(signs: Set[Sign]) -> str:
    named = ", ".join(words for sign, words in _SIGNS.items() if sign in signs)
    return f"New evidence: {named}." if named else ""


def age(days_old: int) -> str:
    return f"These results were {days_old} days old when they arrived."


def what_changed(before: Alert, after: Alert) -> str:
    """It holds no name, since history is kept even where names are not."""
    sentences = [] if before.revision == 0 else [*_results(before, after), _place(before, after)]
    if after.admission_id != before.admission_id:
        sentences.append("Its results were joined to another admission.")
    if after.days_old and after.days_old != before.days_old:
        sentences.append(age(after.days_old))
    if after.whereabouts != before.whereabouts:
        sentences.append(WHEREABOUTS[after.whereabouts])
    if (known := after.known) and known != before.known:
        name = _LEUKAEMIAS[known.leukaemia]
        sentences.append(f"Known to have {name} ({known.by}), until {known.until:%Y-%m-%d}.")
    elif before.known and not known:
        sentences.append("The leukaemia no longer counts as known.")
    if after.unpaged and after.unpaged != before.unpaged:
        sentences.append(f"Nobody is paged, because {_UNPAGED[after.unpaged]}.")
    return " ".join(filter(None, sentences))


def _results(before: Alert, after: Alert) -> list[str]:
    former, newest = _newest_values(before), _newest_values(after)
    changed = [
        describe(name, newest[name]) + (f" (was {former[name]:.4g})" if name in former else "")
        for name in QUANTITIES
        if name in newest and newest[name] != former.get(name)
    ]
    sentences = [f"Now {', '.join(changed)}."] if changed else []
    earlier = {
        (each.collected_at, *item) for each in before.panels for item in each.statuses.items()
    }
    sentences += [
        f"{QUANTITIES[name].label} was {status}."
        for panel in after.panels
        for name, status in panel.statuses.items()
        if status in ("corrected", "cancelled")
        and name in QUANTITIES
        and (panel.collected_at, name, status) not in earlier
    ]
    if not sentences and before.panels != after.panels:
        return ["A result arrived that leaves the newest values as they were."]
    if not sentences and before.assessment != after.assessment:
        return ["The results were assessed again."]
    return list(dict.fromkeys(sentences))


def _newest_values(alert: Alert) -> dict[str, float]:
    return alert.assessment.values | (alert.latest.values if alert.latest else {})


def _place(before: Alert, after: Alert) -> str:
    if after.details is None or after.details == before.details:
        return ""
    if after.details.ward and after.details.ward != (before.details and before.details.ward):
        return f"The patient is now on {after.details.ward}."
    return "The patient's details were updated."

"""What a specimen's findings do to its values, and when the request for a repeat is settled."""

from math import isnan, nan

from hemastream.labs.admissions.specimens import Specimen
from hemastream.labs.admissions.stays import Stay
from hemastream.labs.values import IMMATURE_COUNTS, IMMATURE_DECIMALS, percent_of_wbc

Panels = dict[Specimen, dict[str, float]]

_REJECTED, _UNUSABLE = "Specimen_rejected", "Count_unusable"
_OF_THE_SPECIMEN = frozenset((_REJECTED, _UNUSABLE, "No_clot"))
_SEEN_ON_THE_SMEAR = ("Promyelocytes_percent", "Promyelocytes_G_L", "Auer_rods")
_COUNTS = ("WBC_G_L", "Platelets_G_L")
_REPEATABLE = {
    **{count: count for count in _COUNTS},
    **dict.fromkeys(("PT_percent", "PT_s", "INR"), "PT"),
    **dict.fromkeys(("Fibrinogen_g_L", "No_clot"), "Fibrinogen_g_L"),
}
"""The tests that a repeat is asked for, by each analyte that answers."""


def own_and_shareable(stay: Stay) -> tuple[Panels, Panels]:
    """By specimen, the values of its own view, and those that other views may borrow."""
    own = {each: _with_immature_shares(each.values) for each in stay.specimens if each.current}
    flagged = [each for each, values in own.items() if not _OF_THE_SPECIMEN.isdisjoint(values)]
    if not flagged:
        return own, own
    shareable, latest = dict(own), latest_usable(stay)
    for specimen in flagged:
        values = {name: v for name, v in own[specimen].items() if v or name not in _OF_THE_SPECIMEN}
        if _UNUSABLE in values and _count_replaced(specimen, latest):
            del values[_UNUSABLE]
        if "No_clot" in values and _clotted_after_all(specimen):
            del values["No_clot"]
        if _REJECTED in values:
            shareable[specimen] = {
                name: values[name] for name in _SEEN_ON_THE_SMEAR if name in values
            }
            if _was_repeated(specimen, latest):
                values = shareable[specimen]
        else:
            shareable[specimen] = {name: values[name] for name in values if name != _UNUSABLE}
        own[specimen] = values
    return {each: values for each, values in own.items() if values}, shareable


def _with_immature_shares(values: dict[str, float]) -> dict[str, float]:
    """A share is fixed by its own specimen's WBC before another view can borrow it."""
    wbc = values.get("WBC_G_L", nan)
    for percent, count in IMMATURE_COUNTS.items():
        if count in values and not isnan(share := percent_of_wbc(values[count], wbc)):
            values = {percent: round(share, IMMATURE_DECIMALS)} | values
    return values


def cancelled_counts(stay: Stay) -> list[tuple[str, float]]:
    """Each count that was cancelled and not replaced, with its specimen's time."""
    cancelled = [
        (count, each)
        for each in stay.specimens
        if each.withdrawn
        for count in _COUNTS
        if count in each.withdrawn
    ]
    latest = latest_usable(stay) if cancelled else {}
    return [(count, each.time) for count, each in cancelled if not _since(each, count, latest)]


def latest_usable(stay: Stay) -> dict[str, Specimen]:
    """By test, the last good specimen. It settles every request up to its time."""
    latest: dict[str, Specimen] = {}
    for each in reversed(stay.specimens):
        rejection = each.current.get(_REJECTED)
        if not (rejection and rejection.values[_REJECTED]):
            for name in _REPEATABLE.keys() & each.current.keys():
                if name != "No_clot" or each.current[name].values[name]:
                    latest.setdefault(_REPEATABLE[name], each)
    return latest


def _since(specimen: Specimen, test: str, latest: dict[str, Specimen]) -> bool:
    return test in latest and latest[test] is not specimen and latest[test].time >= specimen.time


def _was_repeated(rejected: Specimen, latest: dict[str, Specimen]) -> bool:
    stated = {*rejected.current, *rejected.withdrawn}
    if tests := {_REPEATABLE[name] for name in stated & _REPEATABLE.keys()}:
        return all(_since(rejected, test, latest) for test in tests)
    # It names no test, and a tube drawn beside it is no repeat.
    return any(each.time > rejected.time for each in latest.values())


def _clotted_after_all(specimen: Specimen) -> bool:
    """The finding names no test, so any that had no value yet may be the one that gave no clot."""
    flagged = specimen.current["No_clot"].order[:2]
    unanswered = {"PT", "Fibrinogen_g_L"}
    answered_since = False
    for report in sorted(specimen.reports, key=lambda each: each.order):
        is_later = report.order[:2] > flagged
        for name, value in report.values.items():
            test = _REPEATABLE.get(name)
            if name != "No_clot" and test in unanswered and (is_later or value is not None):
                if is_later and report.status == "corrected":
                    return True
                unanswered.remove(test)
                answered_since |= is_later
    return answered_since and not unanswered


def _count_replaced(specimen: Specimen, latest: dict[str, Specimen]) -> bool:
    lacking = [count for count in _COUNTS if count not in specimen.current]
    flagged = specimen.current[_UNUSABLE].order[:2]
    if not lacking and any(specimen.current[count].order[:2] > flagged for count in _COUNTS):
        return True
    return all(_since(specimen, count, latest) for count in lacking or _COUNTS)

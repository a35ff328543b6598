"""A patient's earlier counts, and the first context rule that they meet."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from math import nan
from operator import attrgetter
from typing import NamedTuple

from hemastream.labs.admissions.reports import DAY
from hemastream.labs.admissions.views import View
from hemastream.labs.rules.context import (
    CONTEXT_RULES,
    LONGEST_GAP_DAYS,
    NEUTROPENIC_BELOW,
    Context,
    ContextRule,
    Ranges,
)
from hemastream.labs.rules.rule import SEEN_ON_A_SMEAR
from hemastream.labs.values import percent_of_wbc

REMEMBERED_COUNTS = 200

_TIME = attrgetter("time")
_WBC, _PLATELETS, _ANC, _SHARE = "WBC_G_L", "Platelets_G_L", "ANC_G_L", "ANC_percent"
_KEPT = (_WBC, _PLATELETS, _ANC, _SHARE, "Fibrinogen_g_L")
_SAME_ROUND = DAY / 4
"""The tubes of one ward round can bear different times."""


class Count(NamedTuple):
    """What context needs of a view, and all that is left once its reports are forgotten."""

    time: float
    values: dict[str, float]
    immature: bool
    """Blasts, promyelocytes or Auer rods were seen."""


def counts_of(views: Iterable[View]) -> list[Count]:
    return [
        Count(view.specimen.time, _of_its_round(view), _is_immature(view.values))
        for view in views
        if _PLATELETS in view.values
        and _PLATELETS not in view.borrowed
        and not (view.values.get("Specimen_rejected") or view.values.get("Count_unusable"))
    ]


def all_counts(forgotten: Iterable[Count], views: Sequence[View]) -> list[Count]:
    """In order of collection. A view has the last word, since it may hold an amendment."""
    current = {view.specimen.time for view in views}
    older = [count for count in forgotten if count.time not in current]
    return sorted([*older, *counts_of(views)], key=_TIME)


def context_of(view: View, counts: Sequence[Count]) -> Context | None:
    time, now = view.specimen.time, _with_neutrophils(view.values)
    earlier = counts[: bisect_left(counts, time, key=_TIME)]
    series = _series_up_to(time, earlier)
    if _is_immature(now) or any(count.immature for count in series):
        return None
    ordinary = [each for each in series if not each.values.get(_ANC, nan) < NEUTROPENIC_BELOW]
    for rule in CONTEXT_RULES:
        if _within(now, rule.now):
            for count in _unchanged(rule, now, ordinary if rule.in_series else earlier):
                days, (fewest, most) = (time - count.time) / DAY, rule.days_before
                if fewest <= days <= most and _within(count.values, rule.earlier):
                    return Context(rule, days, count.values)
    return None


def _series_up_to(time: float, earlier: Sequence[Count]) -> Sequence[Count]:
    start = len(earlier)
    while start and time - earlier[start - 1].time <= LONGEST_GAP_DAYS * DAY:
        start -= 1
        time = earlier[start].time
    return earlier[start:]


def _unchanged(
    rule: ContextRule, now: Mapping[str, float], counts: Sequence[Count]
) -> Sequence[Count]:
    if not (factor := rule.unchanged_within):
        return counts
    today = {name: now.get(name, nan) for name in (_WBC, _PLATELETS)}
    alike = {name: (value / factor, value * factor) for name, value in today.items()}
    start = len(counts)
    while start and _within(counts[start - 1].values, alike) and not counts[start - 1].immature:
        start -= 1
    return counts[start:]


def _within(values: Mapping[str, float], ranges: Ranges) -> bool:
    return all(low <= values.get(name, nan) <= high for name, (low, high) in ranges.items())


def _is_immature(values: Mapping[str, float]) -> bool:
    return any(map(values.get, (*SEEN_ON_A_SMEAR, "Blasts_G_L", "Promyelocytes_G_L")))


def _of_its_round(view: View) -> dict[str, float]:
    """Without what the view borrows from other days, which may be the very result in question."""
    time = view.specimen.time
    distant = {test for test, each in view.borrowed.items() if abs(each.time - time) > _SAME_ROUND}
    if _ANC in distant:
        distant.add(_SHARE)
    values = {name: view.values[name] for name in view.values.keys() - distant}
    values = _with_neutrophils(values)
    return {name: round(values[name], 2) for name in _KEPT if values.get(name, nan) >= 0}


def _with_neutrophils(values: dict[str, float]) -> dict[str, float]:
    """As a count and as a share, each NaN if it cannot be known."""
    wbc = values.get(_WBC, nan)
    count, share = values.get(_ANC, nan), values.get(_SHARE, nan)
    return {_ANC: share * wbc / 100, _SHARE: percent_of_wbc(count, wbc)} | values

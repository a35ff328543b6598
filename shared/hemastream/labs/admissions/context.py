"""A patient's earlier counts, and the context rule that they meet."""

from bisect import bisect_left
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import nan
from operator import attrgetter
from typing import NamedTuple

from hemastream.labs.admissions.reports import DAY, LabReport
from hemastream.labs.admissions.stays import Stay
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
_IMMATURE = (*SEEN_ON_A_SMEAR, "Blasts_G_L", "Promyelocytes_G_L")


class Count(NamedTuple):
    """What context needs of a view, and all that is left once its reports are forgotten."""

    time: float
    values: dict[str, float]
    immature: bool
    """Blasts, promyelocytes or Auer rods were seen."""


@dataclass
class Past:
    """The counts of all of a patient's admissions. They are worked out only if needed."""

    forgotten: Sequence[Count] = ()
    paged: Collection[float] = ()
    """The times of the specimens that a doctor was paged for, which no context takes back."""
    stays: Sequence[tuple[Stay, list[View]]] = ()
    _contexts: dict[str, Context | None] = field(default_factory=dict)

    @property
    def is_incomplete(self) -> bool:
        return len(self.forgotten) >= REMEMBERED_COUNTS

    def context(self, view: View) -> Context | None:
        if view.specimen.time in self.paged:
            return None
        if view.key not in self._contexts:
            self._contexts[view.key] = _context_of(view, self._counts)
        return self._contexts[view.key]

    def left_without(self, kept: Sequence[LabReport]) -> tuple[Count, ...]:
        """The counts that the kept reports will no longer give."""
        active = {report.id for report in kept if not report.settled}
        given = sum(len(each.reports) for stay, _ in self.stays for each in stay.specimens)
        if len(active) == given and not self.forgotten:
            return ()
        dropped = _counts_of(
            view
            for _, views in self.stays
            for view in views
            if active.isdisjoint(report.id for report in view.specimen.reports)
        )
        by_time = {count.time: count for count in (*dropped, *self._still_true)}
        return tuple(sorted(by_time.values(), key=_TIME)[-REMEMBERED_COUNTS:])

    @cached_property
    def _counts(self) -> list[Count]:
        current = _counts_of(view for _, views in self.stays for view in views)
        return sorted([*self._still_true, *current], key=_TIME)

    @cached_property
    def _still_true(self) -> list[Count]:
        """A new report on a forgotten specimen may have corrected or cancelled its count."""
        specimens = (each for stay, _ in self.stays for each in stay.specimens)
        reported = {each.time for each in specimens if not each.is_settled}
        return [count for count in self.forgotten if count.time not in reported]


def _counts_of(views: Iterable[View]) -> list[Count]:
    return [
        Count(view.specimen.time, _of_its_day(view), _is_immature(view.values))
        for view in views
        if _PLATELETS in view.values
        and _PLATELETS not in view.borrowed
        and not (view.values.get("Specimen_rejected") or view.values.get("Count_unusable"))
    ]


def _context_of(view: View, counts: Sequence[Count]) -> Context | None:
    time, now = view.specimen.time, _with_neutrophils(view.values)
    earlier = counts[: bisect_left(counts, time, key=_TIME)]
    series = _series_up_to(time, earlier)
    if _is_immature(now) or any(count.immature for count in series):
        return None
    ordinary = [each for each in series if not each.values.get(_ANC, nan) < NEUTROPENIC_BELOW]
    holding = (
        Context(rule, days, count.values, _moves_alerts(rule, now))
        for rule in CONTEXT_RULES
        if _within(now, rule.now)
        for count in _unchanged(rule, now, ordinary if rule.in_series else earlier)
        if rule.days_before[0] <= (days := (time - count.time) / DAY) <= rule.days_before[1]
        and _within(count.values, rule.earlier)
    )
    first = next(holding, None)
    if first and not first.moves_alerts:
        return next((each for each in holding if each.moves_alerts), first)
    return first


def _moves_alerts(rule: ContextRule, now: Mapping[str, float]) -> bool:
    return rule.moves_alerts and not now[_SHARE] < rule.alert_stands_below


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
    return any(map(values.get, _IMMATURE))


def _of_its_day(view: View) -> dict[str, float]:
    """Without what the view borrows from other days, which may be the very result in question."""
    time = view.specimen.time
    distant = {test for test, each in view.borrowed.items() if abs(each.time - time) >= DAY}
    if _ANC in distant:
        distant.add(_SHARE)
    return _rounded(*[None if name in distant else view.values.get(name) for name in _KEPT]).copy()


@lru_cache(maxsize=8192)  # Each new result goes over the same earlier counts again.
def _rounded(*kept: float | None) -> dict[str, float]:
    known = {name: value for name, value in zip(_KEPT, kept, strict=True) if value is not None}
    values = _with_neutrophils(known)
    return {name: round(values[name], 2) for name in _KEPT if values.get(name, nan) >= 0}


def _with_neutrophils(values: dict[str, float]) -> dict[str, float]:
    """As a count and as a share, each NaN if it cannot be known."""
    wbc = values.get(_WBC, nan)
    count, share = values.get(_ANC, nan), values.get(_SHARE, nan)
    return {_ANC: share * wbc / 100, _SHARE: percent_of_wbc(count, wbc)} | values

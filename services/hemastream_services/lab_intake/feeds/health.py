"""Decides when a feed has become unusable, from what became of its latest values (fates).

Each test is judged by itself: a fibrinogen that has lost its unit is a small share of a feed.
No usual share is learnt, so a feed that is broken from its first message is found too.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from pydantic import AwareDatetime

from hemastream.labs.intake.accounting.feeds import FATE_WORDS
from hemastream.labs.intake.accounting.ledger import LEFT_OUT, Ledger
from hemastream.labs.intake.vocabulary.units import UNITS, conversion
from hemastream_schemas.base import Record

# Chosen, not fitted. If 2% of values are unusable by chance, as with clumped platelets, the
# binomial distribution gives 5 of 20 about once in 26,000 windows.
WINDOW = 20
TOO_MANY = 5
GOOD_RUN = 10
LAPSES_AFTER = timedelta(days=1)
"""A sender that has gone away can never show that it has recovered."""

_DELIVERIES = "messages or rows"
_BLOOD_COUNTS = "blood counts"
_COUNTS = ("WBC", "Platelets")
_UNUSABLE = frozenset(LEFT_OUT) - {"pending"}
_REFUSED = ("unread", "unreadable", "no_patient")
_UNIT_FAULTS = ("no_unit", "unknown_unit")


class RecentFates(Record):
    """The latest fates of one test, the newest last."""

    fates: tuple[str, ...] = ()
    at: AwareDatetime


class Failure(NamedTuple):
    """A test, or the feed's messages, of which too many are left out."""

    subject: str
    left_out: int
    among_last: int
    fate: str
    until: datetime

    def __str__(self) -> str:
        noun = self.subject if self.subject == _DELIVERIES else f"{self.subject} values"
        what = f"{self.left_out} of the last {self.among_last} {noun} were"
        if self.subject == _BLOOD_COUNTS:
            what = f"The last {self.among_last} {self.subject} were"
        elif self.among_last == 1:
            what = f"The latest {self.subject} value was"
        return f"{what} left out ({FATE_WORDS[self.fate]})."


def with_delivery(
    recent: Mapping[str, RecentFates], ledger: Ledger, at: datetime
) -> dict[str, RecentFates]:
    updated = dict(recent)
    for subject, counts in _fates_by_subject(ledger).items():
        earlier = recent.get(subject)
        fates = earlier.fates if earlier and at - earlier.at < LAPSES_AFTER else ()
        updated[subject] = RecentFates(fates=(*fates, *_sample(counts))[-WINDOW:], at=at)
    return updated


def failures(recent: Mapping[str, RecentFates], now: datetime) -> list[Failure]:
    found = []
    for subject, latest in recent.items():
        unusable = [fate for fate in latest.fates if fate != "used"]
        has_recovered = set(latest.fates[-GOOD_RUN:]) <= {"used"}
        until = latest.at + LAPSES_AFTER
        if not unusable or until <= now:
            continue
        if subject == _BLOOD_COUNTS:
            # A feed that never gave a count is being tried out, or serves another bench.
            if len(unusable) == WINDOW and not recent.keys().isdisjoint(_COUNTS):
                found.append(Failure(subject, WINDOW, WINDOW, unusable[-1], until))
        elif len(unusable) >= TOO_MANY and not has_recovered:
            found.append(Failure(subject, len(unusable), len(latest.fates), unusable[-1], until))
        # A clump is one specimen's fault, but a unit is the feed's, and the next count will fail.
        elif subject in _COUNTS and latest.fates[-1] in _UNIT_FAULTS:
            found.append(Failure(subject, 1, 1, unusable[-1], until))
    return found


def _fates_by_subject(ledger: Ledger) -> dict[str, Counter[str]]:
    fates: defaultdict[str, Counter[str]] = defaultdict(Counter)
    used = {line.test for line in ledger.values if line.fate == "used"}
    for line, count in ledger.values.items():
        # An analyser may send a second channel beside the value that we read.
        is_spare = line.fate == "unknown_code" and line.test in used
        if line.test in UNITS and (line.fate == "used" or line.fate in _UNUSABLE) and not is_spare:
            fates[line.test][line.fate] += count
    for part, count in ledger.parts.items():
        fates[_DELIVERIES][part.fate if part.fate in _REFUSED else "used"] += count
    if fate := _fate_of_counts(ledger):
        fates[_BLOOD_COUNTS][fate] += 1
    return fates


def _fate_of_counts(ledger: Ledger) -> str | None:
    """For counts that vanish with no fault in any known test: new codes, or a training flag."""
    fates = {line.fate for line in ledger.values if line.test in _COUNTS}
    # Lymphocyte subsets are in a count's unit too, but come with no haemoglobin.
    units = {line.unit for line in ledger.values if not line.test}
    if all(any(conversion(test, unit) for unit in units) for test in ("WBC", "Hb")):
        fates.add("unknown_code")
    return next((fate for fate in ("used", "training", "unknown_code") if fate in fates), None)


def _sample(counts: Counter[str]) -> list[str]:
    """At most a window's worth, in proportion. A ledger has no order, so failures come last."""
    scale = min(1, WINDOW / counts.total())
    in_order = sorted(counts, key=lambda fate: fate != "used")
    return [fate for fate in in_order for _ in range(round(counts[fate] * scale))]

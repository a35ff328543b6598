"""What is known of a patient apart from results: a leukaemia, a discharge or a death."""

from collections.abc import Set
from datetime import datetime, timedelta
from typing import Self

from pydantic import AwareDatetime, Field

from hemastream_schemas.alerts import (
    Acknowledgement,
    Alert,
    AlertOutcome,
    KnownLeukaemia,
    Whereabouts,
)
from hemastream_schemas.base import Record
from hemastream_schemas.patients import Leukaemia, PatientEvent
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.alert_feed.alerts.evidence import SIGNS_OF_APL, Sign

INDUCTION = timedelta(days=42)
"""Own choice, about the length of APL's first treatment. After it, a new sign suggests relapse."""
SAME_ILLNESS = timedelta(days=14)
"""Own choice: how long a code may follow the page that led to the diagnosis."""
DEATH_DOUBTED_AFTER = timedelta(days=1)
"""A death may be dated without a time, so a specimen of the same day proves nothing."""
MAX_DISCHARGES = 8
_MOVES = ("admitted", "transferred", "discharged")
_LEUKAEMIA_OF: dict[AlertOutcome, Leukaemia] = {
    "apl_confirmed": "apl",
    "other_leukaemia": "other_leukaemia",
}


class Diagnosis(Record):
    known: KnownLeukaemia
    learned_at: AwareDatetime
    alert_id: str | None = None
    """The alert whose outcome it is."""
    signs: frozenset[Sign] = frozenset()
    """What the reviewer had seen."""

    def explains(self, signs: Set[Sign], received_at: datetime) -> bool:
        # A code that comes with the result may only be the question that the ward is asking.
        if self.known.source == "diagnosis_code" and received_at <= self.learned_at:
            return False
        if self.known.leukaemia == "apl" and received_at < self.known.since + INDUCTION:
            return True
        return SIGNS_OF_APL & signs <= self.signs

    def ended(self, at: datetime) -> Self:
        known = self.known.model_copy(update={"until": min(at, self.known.since)})
        return self.model_copy(update={"known": known})

    def holds(self, now: datetime) -> bool:
        return max(now, self.known.since) < self.known.until


class Discharge(Record):
    visit: str | None
    at: AwareDatetime

    def follows(self, alert: Alert) -> bool:
        if self.visit and alert.visit:
            return self.visit == alert.visit
        newest = alert.latest or alert
        return (newest.collected_at or alert.raised_at) <= self.at


class Circumstances(Record):
    outcome: Diagnosis | None = None
    codes: dict[Leukaemia, Diagnosis] = Field(default_factory=dict)
    """Kept after they end, since a code that every message repeats must not start again."""
    discharges: tuple[Discharge, ...] = ()
    died_at: AwareDatetime | None = None
    moved_at: AwareDatetime | None = None
    """Of the latest admission, transfer or discharge, since they may arrive out of order."""
    apl_considered_at: AwareDatetime | None = None
    """When somebody last acknowledged an APL alert or a request for coagulation."""

    @property
    def died(self) -> bool:
        return self.died_at is not None

    def diagnosis(self, now: datetime) -> Diagnosis | None:
        """A reviewer outranks a code, and a later code an earlier one."""
        codes = sorted(self.codes.values(), key=lambda each: each.learned_at, reverse=True)
        return next((each for each in (self.outcome, *codes) if each and each.holds(now)), None)

    def may_hide_apl(self, diagnosis: Diagnosis) -> bool:
        """APL is often coded as AML on admission, before anyone has tested its coagulation."""
        known, considered = diagnosis.known, self.apl_considered_at
        if known.source != "diagnosis_code" or known.leukaemia == "apl":
            return False
        return considered is None or considered < known.since - SAME_ILLNESS

    def whereabouts(self, alert: Alert) -> Whereabouts | None:
        if self.died:
            return "died"
        return "discharged" if any(each.follows(alert) for each in self.discharges) else None

    def is_overtaken(self, event: PatientEvent) -> bool:
        return bool(event.at and self.moved_at and event.at < self.moved_at)

    def death_is_disproved_by(self, score: AdmissionScored) -> bool:
        """A death entered for the wrong patient must not silence their results for ever."""
        if self.died_at is None or score.historical:
            return False
        times = filter(None, (score.collected_at, *(each.collected_at for each in score.panels)))
        return any(time > self.died_at + DEATH_DOUBTED_AFTER for time in times)

    def with_outcome(self, seen: Acknowledgement, signs: Set[Sign], period: timedelta) -> Self:
        if seen.outcome == "not_leukaemia":
            return self.without_leukaemia(seen.at)
        former = self.outcome
        if (leukaemia := _LEUKAEMIA_OF.get(seen.outcome)) is None:
            taken_back = former and former.alert_id == seen.alert_id
            return self.model_copy(update={"outcome": None}) if taken_back else self
        if former and former.holds(seen.at) and former.known.leukaemia == leukaemia:
            signs = signs | former.signs
        known = KnownLeukaemia(
            leukaemia=leukaemia, source="outcome", by=seen.by, since=seen.at, until=seen.at + period
        )
        outcome = Diagnosis(
            known=known, learned_at=seen.at, alert_id=seen.alert_id, signs=frozenset(signs)
        )
        return self.model_copy(update={"outcome": outcome})

    def without_leukaemia(self, at: datetime) -> Self:
        codes = {leukaemia: each.ended(at) for leukaemia, each in self.codes.items()}
        return self.model_copy(update={"outcome": None, "codes": codes})

    def with_event(self, event: PatientEvent, period: timedelta) -> Self:
        at = min(event.at or event.received_at, event.received_at)
        changes: dict[str, object] = {"codes": self._codes_after(event, at, period)}
        is_alive = event.stated_alive or event.what == "admitted"
        if is_alive and self.died_at and at > self.died_at:
            changes["died_at"] = None
        if event.what == "died":
            changes["died_at"] = at
        elif event.what == "undone":
            changes |= {"died_at": None, "discharges": ()}
        elif event.what in _MOVES and not self.is_overtaken(event):
            left = (*self.discharges, Discharge(visit=event.visit, at=at))[-MAX_DISCHARGES:]
            changes |= {"discharges": left if event.what == "discharged" else (), "moved_at": at}
        return self.model_copy(update=changes)

    def joined_with(self, other: Self) -> Self:
        outcomes = filter(None, (self.outcome, other.outcome))
        considered = filter(None, (self.apl_considered_at, other.apl_considered_at))
        return self.model_copy(
            update={
                "apl_considered_at": max(considered, default=None),
                "outcome": max(outcomes, key=lambda each: each.learned_at, default=None),
                "codes": other.codes | self.codes,
                "discharges": (*other.discharges, *self.discharges)[-MAX_DISCHARGES:],
                "died_at": self.died_at or other.died_at,
            }
        )

    def _codes_after(
        self, event: PatientEvent, at: datetime, period: timedelta
    ) -> dict[Leukaemia, Diagnosis]:
        withdrawn = {each.leukaemia for each in event.diagnoses if not each.active}
        codes = dict(self.codes)
        # An imported code without a date may be years old.
        is_current = event.received_at < at + period and (event.at or not event.historical)
        for each in event.diagnoses if is_current else ():
            known = KnownLeukaemia(
                leukaemia=each.leukaemia,
                source="diagnosis_code",
                by=each.code,
                since=at,
                until=at + period,
            )
            codes.setdefault(each.leukaemia, Diagnosis(known=known, learned_at=event.received_at))
        return {name: each for name, each in codes.items() if name not in withdrawn}

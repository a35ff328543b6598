"""What alerts asked of people over a period, whether replayed, silent or live."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from statistics import median
from typing import Self

from pydantic import AwareDatetime

from hemastream_schemas.alerts import Alert, AlertEvent, AlertOutcome, Unpaged, audience_of
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import Record
from hemastream_schemas.scores import URGENCY

OTHER_THRESHOLDS = (0.5, 0.75, 1.25, 1.5)
"""As multiples of the threshold in force."""


class Call(Record):
    """An alert was raised, or opened again. Reminders do not count."""

    alert_id: str
    revision: int
    at: AwareDatetime
    ward: str
    action: Action
    unpaged: Unpaged | None

    @classmethod
    def of(cls, alert: Alert) -> Self | None:
        if alert.raised_in != alert.revision or alert.historical or not alert.events:
            return None
        return cls(
            alert_id=alert.alert_id,
            revision=alert.revision,
            at=alert.events[-1].at,
            ward=alert.details.ward if alert.details else "",
            action=alert.action,
            unpaged=alert.unpaged,
        )

    @property
    def is_due(self) -> bool:
        """It went out, or only the silent mode held it back."""
        return self.unpaged in (None, "silent_mode")


class WardRate(Record):
    ward: str
    action: Action
    count: int
    per_day: float


class ThresholdTrial(Record):
    threshold: float
    in_force: bool
    admissions: int
    """With an APL alert."""


class AlertStatistics(Record):
    start: AwareDatetime
    end: AwareDatetime
    admissions: int
    pages: int
    """To doctors, with those that the silent mode held back."""
    pages_per_day: float
    rates: tuple[WardRate, ...]
    """The bench's requests too."""
    unpaged: dict[Unpaged, int]
    outcomes: dict[AlertOutcome, int]
    """The last one given for each of the doctors' alerts."""
    unacknowledged: int
    median_minutes_to_acknowledge: float | None
    longest_minutes_to_acknowledge: float | None
    thresholds: tuple[ThresholdTrial, ...]


def thresholds_to_try(in_force: float) -> list[float]:
    return sorted({in_force, *(min(1, round(in_force * each, 3)) for each in OTHER_THRESHOLDS)})


def summarise(
    calls: Sequence[Call],
    histories: Mapping[str, Sequence[AlertEvent]],
    period: tuple[datetime, datetime],
    admissions: int,
    thresholds: Iterable[ThresholdTrial],
) -> AlertStatistics:
    """`histories` are by alert id, oldest first. A period counts as one day at least."""
    start, end = period
    days = max((end - start) / timedelta(days=1), 1)
    due = [call for call in calls if call.is_due]
    pages = [call for call in due if audience_of(call.action) == "doctors"]
    counts = Counter((call.action, call.ward) for call in due)
    acknowledgements = {
        call.alert_id: [
            each for each in histories.get(call.alert_id, ()) if each.what == "acknowledged"
        ]
        for call in pages
    }
    waits = [
        (answer.at - call.at) / timedelta(minutes=1)
        for call in pages
        if (answer := next((a for a in acknowledgements[call.alert_id] if a.at >= call.at), None))
    ]
    given = (
        [each.outcome for each in answers if each.outcome] for answers in acknowledgements.values()
    )
    return AlertStatistics(
        start=start,
        end=end,
        admissions=admissions,
        pages=len(pages),
        pages_per_day=round(len(pages) / days, 3),
        rates=tuple(
            WardRate(ward=ward, action=action, count=count, per_day=round(count / days, 3))
            for (action, ward), count in sorted(
                counts.items(), key=lambda row: (-URGENCY[row[0][0]], -row[1], row[0][1])
            )
        ),
        unpaged=Counter(call.unpaged for call in calls if call.unpaged),
        outcomes=Counter(outcomes[-1] for outcomes in given if outcomes),
        unacknowledged=len(pages) - len(waits),
        median_minutes_to_acknowledge=round(median(waits), 1) if waits else None,
        longest_minutes_to_acknowledge=round(max(waits), 1) if waits else None,
        thresholds=tuple(thresholds),
    )

"""Turns a series of checks into a few reports: an outage began, grew, goes on or is over."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.base import Record, content_id

# Sparse enough not to be muted: after 1, 2 and 4 hours, and then once in each shift.
REMINDERS_AFTER = tuple(timedelta(hours=hours) for hours in (1, 2, 4, 8))


class OutageReport(Record):
    """The state of an outage, which is any stretch of time with a lasting fault."""

    format_version: Literal[1] = 1
    outage_id: str
    reason: Literal["raised", "escalated", "retracted"]
    revision: int
    raised_in: int
    formerly_raised_in: int | None = None
    reminders: int = 0
    at: AwareDatetime
    faults: dict[str, str]
    named: frozenset[str]
    """Every part that has failed in this outage. One that fails again is not reported again."""
    told: frozenset[str] = frozenset()
    """The channels that know of the outage, and so must hear that it is over."""
    taken_by: frozenset[str] = frozenset()
    """The channels that have this report."""

    @property
    def is_over(self) -> bool:
        return self.reason == "retracted"


@dataclass
class Outages:
    settling_time: timedelta
    """A fault must last this long to count, and be gone this long to be over."""
    latest: OutageReport | None = None
    _seen: dict[str, tuple[datetime, datetime]] = field(default_factory=dict)
    """When each fault was first and last seen. One that comes and goes is one fault."""
    _last_fault_at: datetime | None = None

    def observe(self, faults: Mapping[str, str], now: datetime) -> None:
        lasting = self._lasting(faults, now)
        if faults or self._last_fault_at is None:
            self._last_fault_at = now
        latest = self.latest
        if latest is None or latest.is_over:
            if lasting:
                self.latest = _first(lasting, now)
        elif lasting.keys() - latest.named:
            self._revise(
                latest,
                now,
                reason="raised",
                raised_in=latest.revision + 1,
                formerly_raised_in=latest.raised_in,
                faults=lasting,
                named=latest.named.union(lasting),
            )
        elif now - self._last_fault_at >= self.settling_time:
            self._revise(latest, now, reason="retracted", faults={})
        elif lasting and now - latest.at >= _reminder_after(latest.reminders):
            self._revise(
                latest, now, reason="escalated", reminders=latest.reminders + 1, faults=lasting
            )

    def mark_delivered(self, channels: frozenset[str]) -> None:
        if latest := self.latest:
            update = {"told": latest.told | channels, "taken_by": latest.taken_by | channels}
            self.latest = latest.model_copy(update=update)

    def _lasting(self, faults: Mapping[str, str], now: datetime) -> dict[str, str]:
        self._seen = {
            name: (first, now if name in faults else last)
            for name, (first, last) in (dict.fromkeys(faults, (now, now)) | self._seen).items()
            if name in faults or now - last < self.settling_time
        }
        return {
            name: fault
            for name, fault in sorted(faults.items())
            if now - self._seen[name][0] >= self.settling_time
        }

    def _revise(self, latest: OutageReport, now: datetime, **changes: object) -> None:
        unsent = {"revision": latest.revision + 1, "at": now, "taken_by": frozenset()}
        self.latest = latest.model_copy(update={"formerly_raised_in": None} | unsent | changes)


def _first(faults: dict[str, str], now: datetime) -> OutageReport:
    return OutageReport(
        outage_id=content_id("outage", now),
        reason="raised",
        revision=1,
        raised_in=1,
        at=now,
        faults=faults,
        named=frozenset(faults),
    )


def _reminder_after(reminders: int) -> timedelta:
    return REMINDERS_AFTER[min(reminders, len(REMINDERS_AFTER) - 1)]

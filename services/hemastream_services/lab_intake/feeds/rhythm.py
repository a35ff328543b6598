"""Learns when a feed usually sends results, to tell one that has stopped from a quiet night."""

from datetime import datetime, timedelta
from statistics import median_low

from pydantic import AwareDatetime

from hemastream_schemas.base import Record

SLOT = timedelta(minutes=10)
_DAY = timedelta(days=1) // SLOT
_WEEK = 7 * _DAY
# Chosen, not fitted. Among four weeks, one holiday or outage does not change what is usual.
_WEEKS_KEPT = 4
# A sender that was tried out for a day or two is not missed.
_DAYS_TO_BE_LIVE = 3


class Rhythm(Record):
    last_at: AwareDatetime
    slots: str = "1"
    """A 1 for each slot with a result and a 0 for each without, back from that of `last_at`."""

    def with_result(self, at: datetime) -> "Rhythm":
        passed = min(_slot(at) - _slot(self.last_at), _WEEKS_KEPT * _WEEK)
        slots = "1".ljust(passed, "0") + self.slots if passed > 0 else self.slots
        # `at` wins even if it is earlier, or a clock that was once ahead would hide a silence.
        return Rhythm(last_at=at, slots=slots[: _WEEKS_KEPT * _WEEK].rstrip("0"))

    def has_stopped(self, now: datetime, allowed: timedelta) -> bool:
        quiet, needed = _slot(now) - _slot(self.last_at) - 1, allowed / SLOT
        if quiet < needed or not self._is_live():
            return False
        return self._usually_busy(quiet) >= needed or self._outlasts_every_pause(quiet, needed)

    def _is_live(self) -> bool:
        days = (self.slots[start : start + _DAY] for start in range(0, len(self.slots), _DAY))
        return sum("1" in day for day in days) >= _DAYS_TO_BE_LIVE

    def _usually_busy(self, quiet: int) -> int:
        """How many of the slots since the last result had one at the same time in earlier weeks."""
        weeks_ago = range(_WEEK, max(len(self.slots), _WEEK) + 1, _WEEK)
        return median_low(self.slots[max(ago - quiet, 0) : ago].count("1") for ago in weeks_ago)

    def _outlasts_every_pause(self, quiet: int, needed: float) -> bool:
        """For a feed of few deliveries, and for one that has no earlier week yet."""
        longest = max(map(len, self.slots.split("1")))
        # A feed that pauses at night may pause for longer at its first weekend.
        knows_its_pauses = len(self.slots) > _WEEK or longest < needed
        return knows_its_pauses and quiet > 2 * (longest + 1)


def _slot(at: datetime) -> int:
    return int(at.timestamp() // SLOT.total_seconds())

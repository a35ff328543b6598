"""Tells apart the samples that share a case id, since laboratories use their ids again."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Protocol

from hemastream.dates import possible_days

JOIN_DAYS = 7
REUSED_ID = (
    "A sample from another week had the same case id, and is a case of its own. "
    "Check that the id and the instrument's date are right."
)


class TubeRun(Protocol):
    """One measurement of a tube, whether it came as a message or as a file."""

    @property
    def acquired(self) -> str: ...
    @property
    def received_at(self) -> datetime: ...
    @property
    def markers(self) -> frozenset[str]: ...


def number_samples(runs: Iterable[tuple[TubeRun, int | None]], join_days: float) -> list[int]:
    """Each run's sample, from 1. One that has none yet joins the latest that it fits, if any."""
    within = timedelta(days=join_days)
    numbers = []
    samples: dict[int, list[TubeRun]] = {}
    for run, known in runs:
        fitting = (n for n in reversed(samples) if _fits(run, samples[n], within))
        numbers.append(known or next(fitting, max(samples, default=0) + 1))
        samples.setdefault(numbers[-1], []).append(run)
    return numbers


def case_id_of(sample: int, case_id: str) -> str:
    return case_id if sample == 1 else f"{case_id} ({sample})"


def id_in_files(sample: int, case_id: str) -> str:
    return case_id if sample == 1 else reused_id_of(case_id)


def reused_id_of(case_id: str) -> str:
    """The id in the files, if `case_id_of` made this one for a later sample."""
    return case_id.rpartition(" (")[0] or case_id


def _fits(run: TubeRun, sample: Sequence[TubeRun], within: timedelta) -> bool:
    """By arrival, and by the instrument's date too, since an archive arrives all at once."""
    if any(abs(run.received_at - other.received_at) > within for other in sample):
        return False
    readings = [{gap <= within for gap in _possible_gaps(run, other)} for other in sample]
    if {False} in readings:
        return False
    # Where a date could be read either way, a tube may complete a case but not replace a result.
    return {True, False} not in readings or all(other.markers != run.markers for other in sample)


def _possible_gaps(first: TubeRun, second: TubeRun) -> list[timedelta]:
    days = (possible_days(run.acquired) for run in (first, second))
    return [abs(one - other) for one, other in zip(*days, strict=False)]

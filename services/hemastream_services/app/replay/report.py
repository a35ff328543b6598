"""Replays every patient at each threshold, and counts what people were asked to do."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from hemastream.errors import InputError
from hemastream.labs.alert_statistics import (
    AlertStatistics,
    Call,
    ThresholdTrial,
    summarise,
    thresholds_to_try,
)
from hemastream.labs.model import LabModel
from hemastream.parallel import forked_map
from hemastream_schemas.alerts import Unpaged
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import Record
from hemastream_services.app.replay.archive import Archive, Packed
from hemastream_services.app.replay.stages import Progress, Stages
from hemastream_services.app.replay.thresholds import replay_at_each
from hemastream_services.app.replay.timeline import in_time_order
from hemastream_services.app.settings import Settings

_PATIENTS_PER_BATCH = 200
_BYTES_PER_BATCH = 5_000_000
"""Of messages. Each earlier state of a batch's patients is kept until the batch ends."""
_FEWEST_BATCHES = 4
_ASSUMED = (
    "Each result is received when it was issued, or else collected, and the mode is live.",
    "Each page is acknowledged at once as under review, so nothing escalates.",
    "An archive has no outcomes or acknowledgements, so none are reported. Only a coded "
    "diagnosis makes a leukaemia known, and pages that an outcome would have spared are counted.",
)


class ReplayedThreshold(ThresholdTrial):
    pages: int
    pages_per_day: float | None


class ReplayedRate(Record):
    ward: str
    action: Action
    count: int
    per_day: float | None


class ReplayReport(Record):
    """Without a dated result there is no period, and no rate for a day."""

    format_version: Literal[1] = 1
    model: str
    start: datetime | None
    end: datetime | None
    values: int
    undated_values: int
    results: int
    """After those that held several times were split."""
    admissions: int
    pages: int
    pages_per_day: float | None
    rates: tuple[ReplayedRate, ...]
    unpaged: dict[Unpaged, int]
    thresholds: tuple[ReplayedThreshold, ...]
    assumptions: tuple[str, ...]
    faults: int


class _Tally(NamedTuple):
    results: int
    admissions: int
    calls: list[list[Call]]
    """For each threshold, the one in force first."""


@dataclass(frozen=True)
class _Job:
    stages: Sequence[Stages]
    """For each threshold, the one in force first."""
    end: datetime

    def run(self, batch: Sequence[Sequence[Packed]]) -> _Tally:
        patients = [in_time_order([each.unpack() for each in own], self.end) for own in batch]
        ends = replay_at_each(self.stages, map(Progress, patients))
        return _Tally(
            results=sum(each.kind == "lab_result" for messages in patients for each in messages),
            admissions=sum(len(each.admissions) for each in ends[0]),
            calls=[[call for each in own for call in each.calls] for own in ends],
        )


def replay(
    archive: Archive, settings: Settings, model: LabModel, thresholds: Sequence[float] = ()
) -> ReplayReport:
    """`model` has the site's settings. By default, the thresholds lie around its own."""
    if not archive.values:
        raise InputError("There is nothing to replay: no file holds a result that we score.")
    in_force, now = model.thresholds.alert, datetime.now(UTC)
    tried = list(dict.fromkeys([in_force, *(thresholds or thresholds_to_try(in_force))]))
    period = archive.period or (now, now)
    job = _Job([Stages(settings, model.for_site(each)) for each in tried], period[1])
    tallies = list(forked_map(job.run, _batches(archive.patients())))
    admissions = sum(tally.admissions for tally in tallies)

    def daily(rate: float) -> float | None:
        return rate if archive.period else None

    statistics: list[AlertStatistics] = []
    trials = []
    for number, threshold in enumerate(tried):
        calls = [call for tally in tallies for call in tally.calls[number]]
        statistics.append(summarise(calls, {}, period, admissions, ()))
        trials.append(
            ReplayedThreshold(
                threshold=threshold,
                in_force=threshold == in_force,
                admissions=len({call.alert_id for call in calls if call.action == "apl_alert"}),
                pages=statistics[-1].pages,
                pages_per_day=daily(statistics[-1].pages_per_day),
            )
        )
    usual = statistics[0]
    return ReplayReport(
        model=model.file_hash[:12],
        start=period[0] if archive.period else None,
        end=period[1] if archive.period else None,
        values=archive.values,
        undated_values=archive.undated_values,
        results=sum(tally.results for tally in tallies),
        admissions=admissions,
        pages=usual.pages,
        pages_per_day=daily(usual.pages_per_day),
        rates=tuple(
            ReplayedRate(**vars(rate) | {"per_day": daily(rate.per_day)}) for rate in usual.rates
        ),
        unpaged=usual.unpaged,
        thresholds=tuple(sorted(trials, key=lambda trial: trial.threshold)),
        assumptions=(*_ASSUMED, *_about_undated(archive)),
        faults=len(archive.faults),
    )


def _batches(patients: list[list[Packed]]) -> list[list[list[Packed]]]:
    """Of stays of like length, so that none is left asking the model alone. The longest first."""
    batches: list[list[list[Packed]]] = [[]]
    size, most = 0, min(_BYTES_PER_BATCH, sum(map(_size, patients)) / _FEWEST_BATCHES)
    for messages in sorted(patients, key=_size, reverse=True):
        if size >= most or len(batches[-1]) >= _PATIENTS_PER_BATCH:
            batches.append([])
            size = 0
        batches[-1].append(messages)
        size += _size(messages)
    return batches


def _size(messages: list[Packed]) -> int:
    return sum(len(each.content) for each in messages)


def _about_undated(archive: Archive) -> Iterator[str]:
    if archive.period is None:
        yield "No value has a time, so they came in the files' order and there is no daily rate."
    elif archive.undated_values:
        yield (
            f"Values without a time ({archive.undated_values:,}) came with the patient's previous "
            "result, or else at the period's end. Their pages count towards the daily rates."
        )

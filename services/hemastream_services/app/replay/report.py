"""Replays every patient at each threshold, and counts what people were asked to do."""

import multiprocessing
import os
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import numpy as np

from hemastream.errors import InputError
from hemastream.labs.alert_statistics import (
    AlertStatistics,
    Call,
    ThresholdTrial,
    summarise,
    thresholds_to_try,
)
from hemastream.labs.model import LabModel
from hemastream.labs.values import as_matrix
from hemastream_schemas.alerts import Unpaged
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import Record
from hemastream_services.app.replay.archive import Archive, Packed
from hemastream_services.app.replay.stages import Replayed, Stages
from hemastream_services.app.replay.timeline import in_time_order
from hemastream_services.app.settings import Settings

_PATIENTS_PER_BATCH = 200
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
        usual = self.stages[0].replay(patients)
        calls = []
        for stages, changed in zip(self.stages, self._changed_patients(usual), strict=True):
            same = [each for number, each in enumerate(usual) if number not in changed]
            again = stages.replay(patients[number] for number in changed)
            calls.append([call for each in (*same, *again) for call in each.calls])
        results = sum(each.kind == "lab_result" for messages in patients for each in messages)
        return _Tally(results, sum(each.admissions for each in usual), calls)

    def _changed_patients(self, usual: Sequence[Replayed]) -> list[set[int]]:
        """A threshold acts only through the rules. If each answers as before, so do the stages."""
        owners = np.repeat(np.arange(len(usual)), [len(each.assessed) for each in usual])
        if not len(owners):
            return [set() for _ in self.stages]
        values = as_matrix([each for patient in usual for each in patient.assessed])
        answers = [stages.model.score(values).decisions.urgencies for stages in self.stages]
        return [set(owners[(each != answers[0]).any(axis=1)].tolist()) for each in answers]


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
    tallies = list(_run_all(job, archive.patients()))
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


def _about_undated(archive: Archive) -> Iterator[str]:
    if archive.period is None:
        yield "No value has a time, so they came in the files' order and there is no daily rate."
    elif archive.undated_values:
        yield (
            f"Values without a time ({archive.undated_values:,}) came with the patient's previous "
            "result, or else at the period's end. Their pages count towards the daily rates."
        )


_inherited_job: _Job


def _inherit(job: _Job) -> None:
    global _inherited_job
    _inherited_job = job


def _run_inherited(batch: Sequence[Sequence[Packed]]) -> _Tally:
    return _inherited_job.run(batch)


def _run_all(job: _Job, patients: Sequence[Sequence[Packed]]) -> Iterator[_Tally]:
    """On Linux, forked processes share the loaded model and take a batch each."""
    starts = range(0, len(patients), _PATIENTS_PER_BATCH)
    batches = [patients[start : start + _PATIENTS_PER_BATCH] for start in starts]
    workers = min(len(os.sched_getaffinity(0)), len(batches)) if sys.platform == "linux" else 1
    if workers == 1:
        yield from map(job.run, batches)
        return
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("fork"), _inherit, (job,)
    ) as pool:
        yield from pool.map(_run_inherited, batches)

"""An admission's score is that of its most urgent view, and among equals of the earliest.

So deterioration raises an alert, and a transfusion does not retract one.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Protocol

from hemastream.labs.admissions.history import History, Judged, Published, worth_keeping
from hemastream.labs.admissions.reports import DAY, fingerprint, split_into_reports
from hemastream.labs.admissions.specimens import gather_specimens
from hemastream.labs.admissions.stays import Stay, divide_into_stays
from hemastream.labs.admissions.views import View, views_of
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.results import LabResult
from hemastream_schemas.scores import URGENCY, AdmissionScored

ADMISSION_GAP_DAYS = 14.0
MOST_REPLACED = 32
MOST_NOTES = 40


class Model(Protocol):
    @property
    def hash(self) -> str: ...

    def assess(self, values: Mapping[str, float], /) -> Assessment: ...


def score_results(
    results: Iterable[LabResult], model: Model, gap_days: float = ADMISSION_GAP_DAYS
) -> list[AdmissionScored]:
    """The final score of each admission."""
    histories: dict[Patient, History] = {}
    final: dict[str, AdmissionScored] = {}
    for result in results:
        history = histories.get(result.patient) or History()
        histories[result.patient], scores = add_result(history, result, model, gap_days)
        for score in scores:
            for replaced in score.replaces:
                final.pop(replaced, None)
            final[score.admission_id] = score
    return list(final.values())


def add_result(
    history: History, result: LabResult, model: Model, gap_days: float = ADMISSION_GAP_DAYS
) -> tuple[History, list[AdmissionScored]]:
    """The patient's new history and the scores that changed. A repeat returns `history` itself."""
    fresh = {each.id: each for each in split_into_reports(result) if each.id not in history.known}
    if not fresh:
        return history, []
    specimens = gather_specimens([*history.reports, *fresh.values()])
    judge = _Judge(model, history.urgencies)
    admissions = {
        content_id("admission", result.patient.authority, result.patient.id, stay.name): (
            judge.judge(stay)
        )
        for stay in divide_into_stays(specimens, gap_days * DAY, history.unbroken)
    }
    published, scores = _publish(history, result, admissions, judge)
    kept, reports = worth_keeping(list(admissions.values()))
    thinned = bool(history.unbroken) or len(reports) < len(history.reports) + len(fresh)
    return History.model_construct(
        reports=tuple(reports),
        known=history.knowing(list(fresh.values())),
        unbroken=tuple(each.stay.span for each in kept if thinned and not each.stay.visit),
        urgencies=judge.urgencies,
        published={name: published[name] for name, each in admissions.items() if each in kept},
        revision=history.revision + len(scores),
        never_alerted=history.never_alerted and not any(judge.urgencies.values()),
    ), scores


@dataclass
class _Judge:
    """Asks the model only about the views that it has not seen."""

    model: Model
    earlier: Mapping[str, int]
    urgencies: dict[str, int] = field(default_factory=dict)
    _assessments: dict[str, Assessment] = field(default_factory=dict)

    def judge(self, stay: Stay) -> Judged:
        views = views_of(stay)
        deciding = max(views, key=self.urgency)
        return Judged(stay, views, deciding, self.urgency(deciding))

    def urgency(self, view: View) -> int:
        key = self._key(view)
        if key not in self.urgencies:
            known = self.earlier.get(key)
            self.urgencies[key] = (
                URGENCY[self._assess(key, view).action] if known is None else known
            )
        return self.urgencies[key]

    def assessment(self, view: View) -> Assessment:
        return self._assess(self._key(view), view)

    def is_historical(self, judged: Judged) -> bool:
        """A live result that needs no action does not page anyone about an imported one."""
        if not judged.deciding.historical:
            return False
        calling = [view for view in judged.views if self.urgency(view)]
        return all(view.historical for view in calling or judged.views)

    def _assess(self, key: str, view: View) -> Assessment:
        if key not in self._assessments:
            self._assessments[key] = self.model.assess(view.values)
        return self._assessments[key]

    def _key(self, view: View) -> str:
        return fingerprint(self.model.hash, view.values)


def _publish(
    history: History, result: LabResult, admissions: dict[str, Judged], judge: _Judge
) -> tuple[dict[str, Published], list[AdmissionScored]]:
    published: dict[str, Published] = {}
    scores: list[AdmissionScored] = []
    lineage = _lineage(history.published, admissions)
    for admission_id, judged in admissions.items():
        view, replaces = judged.deciding, lineage[admission_id]
        notes, historical = _notes(judged), judge.is_historical(judged)
        collected = view.specimen.collected
        mark = fingerprint(judge.model.hash, view.values, notes, historical, collected, replaces)
        published[admission_id] = Published(mark, view.specimen.time, replaces)
        before = history.published.get(admission_id)
        if before and before.fingerprint == mark:
            continue
        assessment = judge.assessment(view)
        if notes:
            assessment = assessment.model_copy(update={"notes": (*notes, *assessment.notes)})
        revision = history.revision + len(scores) + 1
        scores.append(
            AdmissionScored(
                id=content_id("score", admission_id, revision, mark),
                admission_id=admission_id,
                patient=result.patient,
                visit=judged.stay.visit or None,
                revision=revision,
                assessment=assessment,
                collected_at=None if collected is None else datetime.fromtimestamp(collected, UTC),
                historical=historical,
                received_at=result.received_at,
                replaces=replaces,
                never_alerted=history.never_alerted and assessment.action == "none",
            )
        )
    return published, scores


def _notes(judged: Judged) -> tuple[str, ...]:
    notes = judged.deciding.notes(judged.stay)[:MOST_NOTES]
    if judged.deciding is judged.views[0]:
        return notes
    return "These values are from later in the admission: the earliest were less urgent.", *notes


def _lineage(
    before: Mapping[str, Published], admissions: Mapping[str, Judged]
) -> dict[str, tuple[str, ...]]:
    """For each admission, the former ones that a late result has made part of it."""
    lineage = {name: list(before[name].replaces) if name in before else [] for name in admissions}
    for name, former in before.items():
        if name not in admissions:
            _, heir = min(
                (abs(specimen.time - former.time), candidate)
                for candidate, judged in admissions.items()
                for specimen in judged.stay.specimens
            )
            lineage[heir] += [*former.replaces, name]
    return {
        name: tuple(each for each in formers[-MOST_REPLACED:] if each not in admissions)
        for name, formers in lineage.items()
    }

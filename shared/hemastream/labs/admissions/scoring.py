"""Adds a result to a patient's history, and publishes the scores that it changes."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from hemastream.labs.admissions.assessing import Assessor, Model
from hemastream.labs.admissions.history import AssessedStay, History, Published, worth_keeping
from hemastream.labs.admissions.reports import DAY, split_into_reports
from hemastream.labs.admissions.specimens import gather_specimens
from hemastream.labs.admissions.stays import divide_into_stays
from hemastream.labs.admissions.upgrade import upgrade
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.results import LabResult
from hemastream_schemas.scores import URGENCY, AdmissionScored

ADMISSION_GAP_DAYS = 14.0
MOST_REPLACED = 32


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
    arrival = history.arrivals + 1
    reports = split_into_reports(result, arrival)
    fresh = list({each.id: each for each in reports if each.id not in history.known}.values())
    if not fresh:
        return history, []
    if history.format_version == 1 and history.reports:
        history = upgrade(history, result.patient, model, gap_days * DAY)
    specimens = gather_specimens([*history.reports, *fresh])
    assessor = Assessor(model, history.urgencies, history.estimated, history.past())
    stays = assessor.assess_all(divide_into_stays(specimens, gap_days * DAY, history.unbroken))
    admissions = {each.stay.admission_id(result.patient): each for each in stays}
    published, scores = _publish(history, result, admissions, assessor)
    kept, reports = worth_keeping(list(admissions.values()))
    thinned = bool(history.unbroken) or len(reports) < len(history.reports) + len(fresh)
    changes = {
        "format_version": 2,
        "arrivals": arrival,
        "reports": tuple(reports),
        "known": history.known_with(fresh),
        "unbroken": tuple(each.stay.span for each in kept if thinned and not each.stay.visit),
        "urgencies": assessor.urgencies,
        "estimated": tuple(key for key in history.estimated if key in assessor.urgencies),
        "published": {name: published[name] for name, each in admissions.items() if each in kept},
        "counts": assessor.past.left_without(reports),
        "revision": history.revision + len(scores),
        "never_alerted": history.never_alerted and all(score.never_alerted for score in scores),
    }
    return history.model_copy(update=changes), scores


def _publish(
    history: History, result: LabResult, admissions: dict[str, AssessedStay], assessor: Assessor
) -> tuple[dict[str, Published], list[AdmissionScored]]:
    """Replaces an entry of `admissions` if it has to be assessed again."""
    published: dict[str, Published] = {}
    scores: list[AdmissionScored] = []
    for admission_id, replaces in _replaced_admissions(history.published, admissions).items():
        assessed, before = admissions[admission_id], history.published.get(admission_id)
        now = assessor.summary(assessed, replaces)
        if before and _still_holds(before, now, assessed, assessor):
            published[admission_id] = before
            continue
        if assessor.is_less_urgent_today(assessed):
            assessed = admissions[admission_id] = assessor.reassess(assessed)
            now = assessor.summary(assessed, replaces)
        published[admission_id] = now
        assessment = assessor.assessment(assessed.deciding)
        if notes := assessed.notes:
            assessment = assessment.model_copy(update={"notes": (*notes, *assessment.notes)})
        collected = assessed.deciding.specimen.collected
        revision = history.revision + len(scores) + 1
        scores.append(
            AdmissionScored(
                id=content_id(
                    "score", admission_id, revision, assessor.model.hash, now.fingerprint
                ),
                admission_id=admission_id,
                patient=result.patient,
                visit=assessed.stay.visit or None,
                revision=revision,
                assessment=assessment,
                collected_at=None if collected is None else datetime.fromtimestamp(collected, UTC),
                # What only a newer model finds in old values is listed, and pages nobody.
                historical=assessor.is_historical(assessed)
                or URGENCY[assessment.action] > assessed.urgency,
                received_at=result.received_at,
                replaces=replaces,
                never_alerted=history.never_alerted and assessment.action == "none",
            )
        )
    return published, scores


def _still_holds(
    before: Published, now: Published, assessed: AssessedStay, assessor: Assessor
) -> bool:
    """A new note is not worth a score whose action only a change of model has altered."""
    if before.fingerprint == now.fingerprint:
        return True
    same_values = (before.view, before.replaces) == (now.view, now.replaces)
    return same_values and assessor.urgency_today(assessed.deciding) != assessed.urgency


def _replaced_admissions(
    before: Mapping[str, Published], admissions: Mapping[str, AssessedStay]
) -> dict[str, tuple[str, ...]]:
    """For each admission, the former ones that a late result has made part of it."""
    replaced = {name: list(before[name].replaces) if name in before else [] for name in admissions}
    for name, former in before.items():
        if name not in admissions:
            _, successor = min(
                (abs(specimen.time - former.time), candidate)
                for candidate, assessed in admissions.items()
                for specimen in assessed.stay.specimens
            )
            replaced[successor] += [*former.replaces, name]
    return {
        name: tuple(each for each in former_ids[-MOST_REPLACED:] if each not in admissions)
        for name, former_ids in replaced.items()
    }

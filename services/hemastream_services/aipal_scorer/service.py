"""The aipal-scorer stage."""

from hemastream.labs.admissions import ADMISSION_GAP_DAYS, History, add_result
from hemastream.runtime.service import Service
from hemastream.runtime.stage import Outcome, Stage, State
from hemastream_schemas.results import LabResult
from hemastream_services.aipal_scorer.settings import ScoringSettings
from hemastream_services.resources import Resources


class PatientResults(State):
    history: History


def build(settings: ScoringSettings, resources: Resources) -> Service:
    gap_days = settings.admission_gap_days or ADMISSION_GAP_DAYS
    nothing_yet = History()

    def score(result: LabResult, state: PatientResults | None) -> Outcome[PatientResults]:
        before = state.history if state else nothing_yet
        history, scores = add_result(before, result, resources.models.lab_model(), gap_days)
        if history is before:
            return Outcome()
        return Outcome(PatientResults(patient=result.patient, history=history), scores)

    return Service({"aipal-scorer": Stage(score, PatientResults)})

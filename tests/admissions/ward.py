"""Results of one made-up patient, and a model simple enough to predict."""

from datetime import UTC, datetime, timedelta

from hemastream.labs.admissions import score_results
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult, Observation

START = datetime(2026, 3, 2, 8, tzinfo=UTC)
PATIENT = Patient(id="SIM-001", authority="SIM")
NORMAL = {"WBC_G_L": 7, "Platelets_G_L": 250, "Fibrinogen_g_L": 3}
APL = {"WBC_G_L": 2, "Platelets_G_L": 20, "Fibrinogen_g_L": 0.7}


class Rules:
    hash = "rules"

    def __init__(self):
        self.calls = 0

    def in_context(self, assessment, context):
        return assessment

    def assess(self, values):
        self.calls += 1
        if values.get("Platelets_G_L", 250) >= 50:
            return assessment("none", values)
        if "Fibrinogen_g_L" not in values:
            return assessment("order_coagulation", values)
        return assessment(
            "apl_alert" if values["Fibrinogen_g_L"] < 1 else "leukaemia_review", values
        )


def assessment(action, values):
    return Assessment(
        values=values,
        probabilities=None,
        subtype=None,
        outlier=False,
        leukaemia_probability=None,
        apl="suspected" if action == "apl_alert" else "not_excluded",
        action=action,
        model="rules",
    )


def at(hours):
    return None if hours is None else START + timedelta(hours=hours)


def result(hour, values, *, visit="V1", received=None, issued=None, historical=False, **fields):
    """Collected `hour` hours after the start. Other fields are those of each observation."""
    observations = tuple(
        Observation(
            analyte=name, value=value, collected_at=at(hour), issued_at=at(issued), **fields
        )
        for name, value in values.items()
    )
    return LabResult(
        id=content_id(visit, observations),
        patient=PATIENT,
        visit=visit,
        observations=observations,
        historical=historical,
        received_at=at((hour or 0) + 1 if received is None else received),
    )


def final(*results):
    """The score of the only admission."""
    (score,) = score_results(results, Rules())
    return score


def actions(*results):
    return [score.assessment.action for score in score_results(results, Rules())]


def event(what, hour, patient=PATIENT, **fields):
    return PatientEvent(
        id=content_id(what, hour, patient),
        patient=patient,
        what=what,
        at=at(hour),
        received_at=at(hour),
        **fields,
    )

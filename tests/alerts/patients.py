"""Scores with findings, and what the hospital says of the made-up patient."""

from hemastream_schemas.base import content_id
from hemastream_schemas.patients import CodedDiagnosis, PatientEvent
from hemastream_schemas.scores import LatestView
from tests.admissions.ward import PATIENT, at
from tests.alerts.bench import Bench, acknowledgement, score

DAY = 24 * 60
PAGE = [("first-line-1", "raised")]
AML = CodedDiagnosis(leukaemia="other_leukaemia", code="C92.0")


def showing(revision, action, *rules, admission="A", day=0, **fields):
    plain = score(revision, action, admission, day * DAY)
    assessment = plain.assessment.model_copy(update={"rules": rules})
    return plain.model_copy(update={"assessment": assessment, **fields})


def latest(action, *rules, day=0, **values):
    return LatestView(
        collected_at=at(day * 24), values=values, apl="not_excluded", action=action, rules=rules
    )


def event(what, minute=1, patient=PATIENT, **fields):
    return PatientEvent(
        id=content_id(what, minute, fields),
        patient=patient,
        what=what,
        at=at(minute / 60),
        received_at=at(minute / 60),
        **fields,
    )


def reviewed(outcome, action="leukaemia_review", *rules, **settings):
    bench = Bench(**settings)
    bench.give(showing(1, action, *rules))
    bench.give(acknowledgement(bench.alert, outcome=outcome))
    return bench


def restarted(bench, **settings):
    after = Bench(**settings)
    after.state, after.alerts = bench.state, bench.alerts
    return after

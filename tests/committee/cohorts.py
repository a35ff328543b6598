"""One small simulated laboratory, shared by the tests because training takes seconds."""

from dataclasses import replace
from functools import cache

from hemastream.flow.cohort import summarise_cohort
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.simulation import simulate_case, simulate_cohort
from hemastream.flow.training import fit
from hemastream.flow.tube import Tube

EVENTS = 8000


@cache
def cohort():
    return summarise_cohort(simulate_cohort(240, seed=51, events=EVENTS))


@cache
def model():
    return fit(cohort())


@cache
def unseen():
    """Other patients, after a change of gains, as pairs of class and summary."""
    cases = simulate_cohort(160, seed=52, events=EVENTS, gain_shift=0.15)
    classes = assign_classes([case.diagnosis for case in cases]).of_cases
    return [
        (c, model().prepare(case.read()).summary) for c, case in zip(classes, cases, strict=True)
    ]


@cache
def clear_case(diagnosis):
    """The tubes of a new patient about whom the model is confident."""
    for seed in range(20):
        tubes = simulate_case(diagnosis, seed, events=EVENTS)
        if diagnose(tubes).trust == "confident":
            return tubes
    raise AssertionError(f"no {diagnosis} case is confident")


def diagnose(tubes, with_model=None):
    with_model = with_model or model()
    prepared = with_model.prepare(tubes)
    return with_model.diagnose(prepared, with_model.check(prepared))


def judge(summary, with_model):
    return with_model.diagnose(summary, with_model.check(summary), explain=False)


def with_events(tube, events):
    return Tube(tube.description.model_copy(update={"events": len(events)}), events)


def described(tube, **fields):
    return replace(tube, description=tube.description.model_copy(update=fields))


def column(tube, marker):
    return [channel.marker for channel in tube.description.channels].index(marker)

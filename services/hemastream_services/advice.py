"""The one next step that pages, alerts and the calculator all give for an assessment."""

from hemastream.labs.next_steps import NEXT_STEPS
from hemastream_schemas.assessments import Assessment


def next_step_of(assessment: Assessment) -> str:
    return assessment.next_step or NEXT_STEPS[assessment.action]

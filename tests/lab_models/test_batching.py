from functools import partial

import pytest

from hemastream.errors import InputError
from hemastream.labs.batching import BatchingModel
from hemastream.labs.model import LabModel
from hemastream.labs.simulation import simulate_patients

ALONE = LabModel.bundled()
MODEL = BatchingModel.like(ALONE)
PANELS = [
    {name: value for name, value in patient.items() if name not in ("id", "diagnosis")}
    for patient in simulate_patients(21, seed=3, mix={"APL": 1, "AML": 1, "inpatient": 1})
]


def assess_each(panels):
    return [MODEL.assess(values) for values in panels]


def assert_answers_are_those_given_alone():
    shares = [PANELS[start : start + count] for count, start in enumerate((0, 0, 1, 3, 6, 10, 15))]
    answers = MODEL.run_together([partial(assess_each, share) for share in shares])
    assert list(map(len, answers)) == list(map(len, shares))
    for answer, values in zip((each for own in answers for each in own), PANELS, strict=True):
        assert answer.model_dump_json() == ALONE.assess(values).model_dump_json()


def test_each_task_gets_its_own_answers_however_often_it_asks():
    assert_answers_are_those_given_alone()


@pytest.mark.parametrize("failing", [lambda: 1 / 0, partial(MODEL.assess, {"Sodium": 140})])
def test_a_task_that_fails_stops_its_batch_and_leaves_nothing_for_the_next(failing):
    with pytest.raises((ZeroDivisionError, InputError)):
        MODEL.run_together([partial(assess_each, PANELS), failing, partial(assess_each, PANELS)])
    assert_answers_are_those_given_alone()

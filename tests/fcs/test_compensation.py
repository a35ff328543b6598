"""Never twice, and never silently not at all."""

import numpy as np
import pytest

from hemastream.flow.fcs import read_tube, tube_to_fcs
from hemastream.flow.linear import linear_events
from hemastream.flow.simulation import simulate_cohort
from hemastream.flow.tube import Tube
from tests.fcs.files import dataset, lmd, some_events

TRUE = some_events() * 100
OBSERVED = TRUE.copy()
OBSERVED[:, 2:] = TRUE[:, 2:] @ [[1, 0.2], [0.05, 1]]


@pytest.mark.parametrize(
    "keywords",
    [
        {"$SPILLOVER": "2,FL1-A,FL2-A,1,0.2,0.05,1"},
        {"SPILL": "2,FL2-A,FL1-A,1,0.05,0.2,1"},
        {"$SPILLOVER": "2,3,4,1,0.2,0.05,1"},
        {"$SPILL": "2, CD5-FITC, CD19-PE, 100, 20, 5, 100,"},
    ],
)
def test_every_spelling_of_a_matrix_recovers_the_dyes(keywords):
    tube = read_tube(dataset(OBSERVED, keywords=keywords))
    assert linear_events(tube) == pytest.approx(TRUE, abs=0.1)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ({"$DFC1TO2": "20,0", "$DFC2TO1": 5}, {}),
        ({}, {"$SPILLOVER": "3,2,3,4,1,0.2,1,0.05,1,0.05,1,0.2,1"}),
    ],
    ids=["percentages", "a matrix that a height channel makes singular"],
)
def test_an_lmds_raw_events_are_compensated(first, second):
    tube = read_tube(lmd(OBSERVED[:, [0, 2, 3, 2]].round(), first, second))
    assert linear_events(tube)[:, 1:3] == pytest.approx(TRUE[:, 2:], abs=1)


@pytest.mark.parametrize(
    ("keywords", "state"),
    [
        ({}, "absent"),
        ({"SPILL": "2,FL1-A,FL2-A,1,0,0,1"}, "absent"),
        ({"$DFC1TO2": 20}, "applied"),
        ({"SPILL": "2,FL1-A,FL2-A,1,0.2,0.05,1", "$P3N": "Comp-FL1-A"}, "applied"),
        ({"SPILL": "2,FL1-A,FL2-A"}, "unusable"),
        ({"SPILL": "2,FL1-A,FL2-A,1,0,2,0,05,1"}, "unusable"),
        ({"SPILL": "2,FL1-A,FL9-A,1,0.2,0.05,1"}, "unusable"),
        ({"SPILL": "2,FL1-A,FL2-A,1,1,1,1"}, "unusable"),
        ({"SPILL": "2,FL1-A,FL2-A,1,nan,0,1"}, "unusable"),
        ({"$COMP": "2,1,0.2,0.05,1"}, "unusable"),
    ],
)
def test_events_that_are_not_compensated_say_why(keywords, state):
    tube = read_tube(dataset(OBSERVED, keywords=keywords))
    assert tube.description.compensation == state
    assert np.array_equal(linear_events(tube), OBSERVED)


def state_once_saved(tube):
    return read_tube(tube_to_fcs(tube)).description.compensation


@pytest.mark.parametrize("spoil", [None, "missing_antibody", "debris", "wrong_stain", "clog"])
def test_raw_events_are_never_taken_for_compensated(spoil):
    tubes = [tube for case in simulate_cohort(40, events=2000, spoil=spoil) for tube in case.read()]
    assert "applied" not in map(state_once_saved, tubes)


def test_events_saved_compensated_beside_their_matrix_are_recognised():
    tubes = [tube for case in simulate_cohort(40, events=2000) for tube in case.read()]
    saved = [Tube(tube.description, linear_events(tube)) for tube in tubes]
    assert list(map(state_once_saved, saved)).count("applied") >= 0.97 * len(saved)

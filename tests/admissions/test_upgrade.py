"""Release 0.1.0 made `histories-0.1.0.json`: each history, from the messages beside it."""

import json
from pathlib import Path

import pytest

from hemastream.labs.admissions import History
from hemastream.labs.intake.files import read_results
from hemastream.labs.model import LabModel
from tests.admissions.messages import at, hl7
from tests.admissions.test_guarantees import stored

CASES = json.loads(Path(__file__).with_name("histories-0.1.0.json").read_text())
NORMAL = {"WBC": 7, "PLT": 250, "FIB": 3}
APL = {"WBC": 2, "PLT": 15, "FIB": 0.6}


def scores_after(name, *messages):
    results = [
        result
        for message in messages
        for result in read_results(hl7(**message), received_at=at(message["sent"])).results
    ]
    assert len(results) == len(messages)
    history = History.model_validate(CASES[name]["history"])
    return stored(results, LabModel.bundled(), history)[1]


def later(values, hours=200, **fields):
    return {"values": values, "specimen": "S9", "collected": hours, "sent": hours + 1} | fields


def changes(name, scores):
    before = CASES[name]["actions"]
    return [
        score.assessment.action
        for score in scores
        if score.assessment.action
        != next(filter(None, map(before.get, (score.admission_id, *score.replaces))), "none")
    ]


@pytest.mark.parametrize("name", CASES)
@pytest.mark.parametrize("visit", ["V1", "V2"])
def test_a_normal_count_neither_pages_nor_retracts(name, visit):
    assert changes(name, scores_after(name, later(NORMAL, visit=visit))) == []


@pytest.mark.parametrize("name", CASES)
def test_a_resend_of_what_the_old_release_read_changes_nothing(name):
    for message in CASES[name]["messages"]:
        assert changes(name, scores_after(name, message | {"sent": 50})) == []


@pytest.mark.parametrize("name", ["normal", "waiting_for_coagulation", "cancelled", "two_visits"])
def test_a_new_apl_pages(name):
    (score,) = scores_after(name, later(APL))
    assert (score.assessment.action, score.historical) == ("apl_alert", False)


def test_a_stored_alert_is_not_lowered_by_a_lesser_finding_but_is_by_its_correction():
    (score,) = scores_after("alert", later({"WBC": 1.2, "PLT": 15}))
    assert (score.assessment.action, score.latest.values["WBC_G_L"]) == ("apl_alert", 1.2)
    (score,) = scores_after("alert", {"values": NORMAL, "status": "C", "sent": 50})
    assert (score.assessment.action, score.never_alerted) == ("none", False)


def test_todays_apl_does_not_join_an_admission_that_was_stored_with_a_future_date():
    moved, today = scores_after("dated_next_year", later(APL, hours=8750, visit=""))
    assert set(moved.replaces) == CASES["dated_next_year"]["actions"].keys()
    assert (today.assessment.action, today.replaces) == ("apl_alert", ())

"""With the bundled model, since the rules say what a finding calls for."""

import pytest

from hemastream.labs.admissions import score_results
from hemastream.labs.model import LabModel
from tests.admissions.ward import NORMAL, result

COUNT = {"WBC_G_L": 7, "Platelets_G_L": 250}
LOW_COUNT = {"WBC_G_L": 2, "Platelets_G_L": 18}
REJECTED, UNUSABLE = {"Specimen_rejected": 1}, {"Count_unusable": 1}


def assessed(*results):
    (score,) = score_results(results, LabModel.bundled())
    return score.assessment


def tube(hour, values, **fields):
    return result(hour, values, specimen=f"S{hour}", **fields)


def test_a_rejected_specimen_neither_reassures_nor_pages_as_apl():
    assert assessed(tube(0, NORMAL | REJECTED)).action == "review_smear"
    low = assessed(tube(0, LOW_COUNT | REJECTED), tube(1, {"Fibrinogen_g_L": 0.8}))
    assert low.action == "order_coagulation"


def test_a_rejected_specimen_lends_nothing_and_a_good_repeat_settles_it():
    rejected, clotting = tube(0, LOW_COUNT | REJECTED), tube(1, {"Fibrinogen_g_L": 3})
    assert "specimen_rejected" in assessed(rejected, clotting).rules
    assert "specimen_rejected" in assessed(tube(-2, COUNT), rejected).rules
    repeated = assessed(rejected, clotting, tube(5, COUNT))
    assert (repeated.action, repeated.values["Platelets_G_L"]) == ("none", 250)


@pytest.mark.parametrize("seen", [{"Promyelocytes_percent": 60}, {"Auer_rods": 1}])
def test_what_was_seen_on_a_rejected_specimen_alerts_even_after_a_repeat(seen):
    rejected = tube(0, COUNT | REJECTED | seen)
    assert assessed(rejected).action == assessed(rejected, tube(5, COUNT)).action == "apl_alert"


def test_only_a_later_usable_count_settles_an_unusable_one():
    unusable = tube(0, UNUSABLE)
    assert assessed(tube(-5, COUNT), unusable).action == "review_smear"
    assert assessed(unusable, tube(5, {"WBC_G_L": 7})).action == "review_smear"
    assert assessed(unusable, tube(5, COUNT)).action == "none"
    assert assessed(unusable, tube(0, COUNT, status="corrected", received=3)).action == "none"


def test_a_settled_request_does_not_return_when_a_long_stay_is_thinned():
    others = [tube(hour, {"LDH_UI_L": 200 + hour}) for hour in range(100, 200)]
    assert assessed(tube(0, UNUSABLE), tube(90, COUNT), *others).action == "none"


def test_a_cancelled_count_beside_abnormal_coagulation_asks_for_a_repeat_until_it_comes():
    cancelled = tube(0, dict.fromkeys(COUNT), status="cancelled")
    results = tube(0, COUNT), cancelled, tube(1, {"Fibrinogen_g_L": 1.2, "INR": 1.7})
    waiting = assessed(*results)
    assert waiting.values["Count_cancelled"] == 1
    assert waiting.action != "none"
    assert "Count_cancelled" not in assessed(*results, tube(5, COUNT)).values


def test_no_clot_takes_the_place_of_yesterdays_normal_fibrinogen():
    yesterday = tube(-24, {"Fibrinogen_g_L": 3})
    scored = assessed(yesterday, tube(0, LOW_COUNT), tube(1, {"No_clot": 1}))
    assert (scored.action, scored.values["No_clot"]) == ("apl_alert", 1)
    assert "Fibrinogen_g_L" not in scored.values


@pytest.mark.parametrize(
    ("status", "values", "stands"),
    [
        ("corrected", {"Fibrinogen_g_L": 3}, False),
        ("cancelled", {"Fibrinogen_g_L": None, "INR": None}, False),
        ("final", {"INR": 1.1}, True),
        ("cancelled", {"INR": None}, True),
    ],
)
def test_no_clot_goes_with_its_own_test_and_not_with_another(status, values, stands):
    later = tube(0, values, status=status, received=3)
    assert ("No_clot" in assessed(tube(0, COUNT | {"No_clot": 1}), later).values) == stands


@pytest.mark.parametrize(
    ("cells", "action"), [("Promyelocytes", "apl_alert"), ("Blasts", "order_coagulation")]
)
def test_a_count_of_immature_cells_asks_for_a_smear_until_its_wbc_arrives(cells, action):
    counted, wbc = tube(0, {f"{cells}_G_L": 3.5}), tube(0, COUNT)
    assert assessed(counted).rules == (f"{cells.lower()}_no_wbc",)
    for results in ((counted, wbc), (wbc, counted)):
        both = assessed(*results)
        assert (both.action, both.values[f"{cells}_percent"]) == (action, 50)

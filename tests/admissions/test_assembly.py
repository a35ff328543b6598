import pytest

from hemastream.labs.admissions import History, add_result, score_results
from tests.admissions.ward import APL, NORMAL, Rules, actions, at, final, result

DAY = 24


def test_among_equally_urgent_views_the_earliest_values_are_scored():
    score = final(
        result(30, {"Platelets_G_L": 18, "Fibrinogen_g_L": 4}),
        result(0, {"Platelets_G_L": 25}),
        result(2, {"Fibrinogen_g_L": 3}),
    )
    assert score.assessment.values == {"Platelets_G_L": 25, "Fibrinogen_g_L": 3}
    assert score.collected_at == at(0)


@pytest.mark.parametrize(("fibrinogen", "action"), [(0.5, "apl_alert"), (3, "leukaemia_review")])
def test_coagulation_answers_the_request_for_it(fibrinogen, action):
    count = result(0, {"Platelets_G_L": 20})
    assert actions(count) == ["order_coagulation"]
    assert actions(count, result(3, {"Fibrinogen_g_L": fibrinogen})) == [action]


def test_deterioration_raises_an_alert_and_a_transfusion_does_not_retract_it():
    score = final(result(0, NORMAL), result(5 * DAY, APL), result(5 * DAY + 4, NORMAL))
    assert (score.assessment.action, score.collected_at) == ("apl_alert", at(5 * DAY))
    assert "later in the admission" in score.assessment.notes[0]


def test_last_weeks_coagulation_does_not_reassure_about_todays_count():
    assert actions(result(0, NORMAL), result(7 * DAY, {"Platelets_G_L": 9})) == [
        "order_coagulation"
    ]


@pytest.mark.parametrize(
    ("original", "amendment"),
    [
        ((0, "S1"), (0, "S1")),
        ((0, "S1"), (None, "S1")),
        ((0, "S1"), (0.5, "S1")),
        ((0, "S1"), (0, "")),
        ((0, ""), (0, "S1")),
        ((0, ""), (0, "")),
        ((None, "S1"), (0, "S1")),
        ((None, ""), (None, "")),
    ],
)
@pytest.mark.parametrize(
    ("status", "value", "action"),
    [("corrected", 3, "leukaemia_review"), ("cancelled", None, "order_coagulation")],
)
def test_an_amendment_finds_its_value_by_specimen_or_time(
    original, amendment, status, value, action
):
    first = result(original[0], APL, specimen=original[1])
    second = result(
        amendment[0], {"Fibrinogen_g_L": value}, specimen=amendment[1], status=status, received=4
    )
    assert actions(first, second) == actions(second, first) == [action]


def test_an_amendment_leaves_other_specimens_alone():
    cancelled = {"Fibrinogen_g_L": None}
    assert actions(
        result(0, APL, specimen="S1"),
        result(0, cancelled, specimen="S2", status="cancelled"),
        result(3 * DAY, cancelled, specimen="S1", status="cancelled"),
        result(None, cancelled, status="cancelled", received=5),
    ) == ["apl_alert"]


def test_a_cancellation_uncovers_the_next_earliest_value():
    score = final(
        result(0, {"WBC_G_L": 5}, specimen="S1"),
        result(6, {"WBC_G_L": 8}, specimen="S2"),
        result(0, {"WBC_G_L": None}, specimen="S1", status="cancelled"),
    )
    assert score.assessment.values == {"WBC_G_L": 8}


def test_a_test_that_is_run_again_after_its_cancellation_counts():
    cancelled = result(0, dict.fromkeys(APL), specimen="S1", status="cancelled", issued=1)
    assert actions(cancelled, result(0, APL, specimen="S1", issued=2)) == ["apl_alert"]


def test_a_late_preliminary_value_does_not_replace_the_final_one():
    late = result(0, APL, specimen="S1", status="preliminary", received=9)
    assert actions(result(0, NORMAL, specimen="S1"), late) == ["none"]


def test_two_specimens_known_only_by_their_date_both_count():
    assert actions(result(0, APL, received=1), result(0, NORMAL, received=2)) == ["apl_alert"]


def test_a_percentage_is_never_paired_with_the_wbc_of_another_specimen():
    count = result(2, {"WBC_G_L": 10}, specimen="S1")
    alone = final(count, result(1, {"Monocytes_percent": 50}, specimen="S2")).assessment
    assert alone.values == {"WBC_G_L": 10}
    assert "its specimen has no WBC" in alone.notes[0]
    whole = final(count, result(1, {"WBC_G_L": 4, "Monocytes_percent": 50}, specimen="S2"))
    assert whole.assessment.values == {"WBC_G_L": 10, "Monocytes_percent": 50, "Monocytes_G_L": 2}


def test_a_differential_joins_its_own_specimen_in_a_later_message():
    score = final(
        result(0, {"WBC_G_L": 10}, specimen="S1"),
        result(None, {"Monocytes_percent": 50}, specimen="S1", received=3),
    )
    assert score.assessment.values == {"WBC_G_L": 10, "Monocytes_percent": 50}


def test_a_comparator_keeps_its_bound_and_is_noted():
    scored = final(
        result(0, {"Platelets_G_L": 20}), result(0, {"Fibrinogen_g_L": 0.4}, comparator="<")
    ).assessment
    assert (scored.action, scored.values["Fibrinogen_g_L"]) == ("apl_alert", 0.4)
    assert "below" in scored.notes[0]


def test_a_result_with_nothing_usable_is_answered_with_what_was_left_out():
    empty = result(0, {}).model_copy(update={"left_out": ("Unknown unit.",), "age": 50.0})
    scored = final(empty).assessment
    assert (scored.values, scored.notes) == ({"age": 50}, ("Unknown unit.",))


@pytest.mark.parametrize(("first", "second", "days"), [("V1", "V2", 1), (None, None, 15)])
def test_a_new_admission_of_a_known_patient_can_alert_again(first, second, days):
    results = result(0, APL, visit=first), result(days * DAY, APL, visit=second)
    assert actions(*results) == ["apl_alert", "apl_alert"]


def test_a_result_without_a_visit_number_joins_the_visit_around_it():
    score = final(result(1, {"Fibrinogen_g_L": 0.5}, visit=None), result(0, {"Platelets_G_L": 20}))
    assert (score.visit, score.assessment.action) == ("V1", "apl_alert")


@pytest.mark.parametrize(("days", "formers"), [((0, 20, 10), 1), ((5, 0), 1), ((9, 5, 0), 2)])
def test_a_late_result_that_bridges_or_starts_an_admission_names_what_it_replaces(days, formers):
    assert len(final(*(result(day * DAY, NORMAL, visit=None) for day in days)).replaces) == formers


def test_one_id_from_two_authorities_is_two_patients():
    count, coagulation = result(0, {"Platelets_G_L": 20}), result(0, {"Fibrinogen_g_L": 0.5})
    elsewhere = coagulation.patient.model_copy(update={"authority": "OTHER"})
    other = coagulation.model_copy(update={"patient": elsewhere})
    assert actions(count, other) == ["order_coagulation", "none"]


def test_an_imported_alert_goes_live_only_with_a_live_result_that_calls_for_action():
    imported = result(0, APL, historical=True)
    assert final(imported, result(DAY, NORMAL)).historical
    assert not final(imported, result(DAY, APL | {"WBC_G_L": 3})).historical


def test_a_repeat_changes_nothing_whenever_it_is_received():
    history, _ = add_result(History(), result(None, APL), Rules())
    again, scores = add_result(history, result(None, APL, received=500), Rules())
    assert again is history
    assert not scores


def test_a_site_may_shorten_the_gap_between_admissions():
    results = [result(day * DAY, NORMAL, visit=None) for day in (0, 5)]
    assert len(score_results(results, Rules(), gap_days=3)) == 2


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("hours", "action"), [(2, "apl_alert"), (4 * DAY, "none")])
def test_coagulation_on_the_ward_meets_the_count_of_the_emergency_visit(order, hours, action):
    count = result(0, {"WBC_G_L": 2, "Platelets_G_L": 20}, visit="ED")
    clotting = result(hours, {"Fibrinogen_g_L": 0.7}, visit="ward")
    scores = score_results([count, clotting][::order], Rules())
    by_visit = {each.visit: each.assessment.action for each in scores}
    assert by_visit == {"ED": "order_coagulation", "ward": action}

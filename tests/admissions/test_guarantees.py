import pytest
from hypothesis import given, settings

from hemastream.labs.admissions import History, add_result, score_results
from tests.admissions.arrivals import two_arrivals
from tests.admissions.ward import APL, NORMAL, Rules, actions, at, final, result


def outcome(results):
    return {
        score.admission_id: score.model_dump(
            include={"visit", "assessment", "collected_at", "historical", "panels", "latest"}
        )
        for score in score_results(results, Rules())
    }


@settings(max_examples=400)
@given(two_arrivals())
def test_the_final_scores_do_not_depend_on_order_or_repeats(arrivals):
    assert outcome(arrivals[0]) == outcome(arrivals[1])


def stored(results, model, history=None):
    """Through JSON after each result, as in the service."""
    history, scores = history or History(), []
    for each in results:
        history, changed = add_result(history, each, model)
        history = History.model_validate_json(history.model_dump_json())
        scores += changed
    return history, scores


def stay(days, visit, apl_on=None):
    """A count and, apart from it, a fibrinogen on each day."""
    for day in days:
        platelets, fibrinogen = (20, 0.5) if day == apl_on else (100 + day, 2 + day / 100)
        yield result(24 * day, {"Platelets_G_L": platelets}, visit=visit, specimen=f"C{day}")
        yield result(24 * day + 1, {"Fibrinogen_g_L": fibrinogen}, visit=visit, specimen=f"F{day}")


@pytest.mark.parametrize("visit", ["V1", None])
def test_day_200_of_a_stay_costs_no_more_than_day_30(visit):
    model = Rules()
    month, _ = stored(stay(range(30), visit), model)
    late, scores = stored(stay(range(30, 200), visit), model, month)
    assert len(late.reports) <= len(month.reports)
    assert len(late.urgencies) <= len(month.urgencies)
    assert model.calls <= 2 * 400
    assert {score.assessment.action for score in scores} == {"none"}
    assert max(len(score.panels) for score in scores) == 8


@pytest.mark.parametrize("visit", ["V1", None])
@pytest.mark.parametrize("days", [range(120), range(119, -1, -1)], ids=["forwards", "backwards"])
def test_one_bad_day_in_a_long_stay_is_not_forgotten(visit, days):
    results = [
        each.model_copy(update={"received_at": at(5000 + place)})
        for place, each in enumerate(stay(days, visit, apl_on=60))
    ]
    score = final(*results)
    assert (score.assessment.action, score.collected_at) == ("apl_alert", at(60 * 24))


def test_a_replay_of_a_long_stay_changes_nothing():
    results = list(stay(range(60), "V1", apl_on=10))
    history, _ = stored(results, Rules())
    assert stored(results, Rules(), history) == (history, [])


def test_the_values_behind_an_old_alert_can_still_be_corrected():
    correction = result(
        240, {"Platelets_G_L": 200}, specimen="C10", status="corrected", received=9000
    )
    assert final(*stay(range(60), "V1", apl_on=10), correction).assessment.action == "none"


def test_a_late_result_does_not_retract_the_alert_of_a_visit_long_ago():
    visits = [result(day * 200, NORMAL, visit=f"clinic {day}") for day in range(1, 60)]
    late = result(2, {"LDH_UI_L": 400}, received=30_000)
    assert actions(result(0, APL), *visits, late)[0] == "apl_alert"


def test_the_history_stays_bounded_over_many_visits_and_a_flood_of_corrections():
    visits = [result(day * 200, APL, visit=f"V{day}") for day in range(100)]
    flood = [
        result(0, {"WBC_G_L": n}, specimen="S", status="corrected", issued=n, received=30_000)
        for n in range(300)
    ]
    history, scores = stored(visits + flood, Rules())
    assert len(history.reports) < 110
    assert len(history.published) < 40
    assert scores[-1].assessment.values == {"WBC_G_L": 299}

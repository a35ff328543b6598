"""More of the same pages nobody, and anything else does."""

from datetime import timedelta

import pytest

from hemastream_schemas.alerts import KnownLeukaemiaEnded
from tests.admissions.ward import PATIENT, at
from tests.alerts.bench import Bench, acknowledgement
from tests.alerts.patients import AML, DAY, PAGE, event, latest, reviewed, showing

ENDED = KnownLeukaemiaEnded(id="ended", patient=PATIENT, by="consultant", at=at(48))


def visit(day, action="order_coagulation", *rules):
    return showing(10 + day, action, *rules, admission=f"day {day}", day=day)


@pytest.mark.parametrize("outcome", ["other_leukaemia", "apl_confirmed"])
def test_later_visits_are_listed_with_the_reason_until_the_period_ends(outcome):
    bench = reviewed(outcome, bench_urls="unused")
    assert bench.alert.known.until - bench.alert.known.since == timedelta(days=180)
    assert bench.give(visit(2, "review_smear"), visit(179, "order_coagulation", "blasts")) == []
    listed = bench.sent[-1]
    assert (listed.status, listed.unpaged) == ("open", "known_leukaemia")
    assert "already known" in listed.events[0].detail
    assert bench.state.due_at is None
    assert bench.give(visit(181)) == PAGE


def test_counts_that_rise_and_fall_in_the_same_stay_tell_nobody():
    bench = reviewed("other_leukaemia")
    actions = ["order_coagulation", "leukaemia_review", "order_coagulation"]
    assert (
        bench.give(*(showing(n, each, "blasts", day=n) for n, each in enumerate(actions, 2))) == []
    )
    assert bench.alert.status == "acknowledged"


@pytest.mark.parametrize("rule", ["promyelocytes", "auer_rods", "clear_coagulopathy"])
def test_a_known_aml_pages_once_for_a_sign_of_apl_that_the_reviewer_had_not_seen(rule):
    bench = reviewed("other_leukaemia", "apl_alert", "apl_pattern")
    assert bench.give(visit(1, "apl_alert", "apl_pattern")) == []
    assert bench.give(visit(2, "apl_alert", rule)) == PAGE
    bench.give(acknowledgement(bench.sent[0], outcome="other_leukaemia"))
    assert bench.give(visit(3, "apl_alert", rule)) == []


def test_an_apl_alert_pages_for_a_patient_known_only_from_a_review_or_a_code():
    assert reviewed("other_leukaemia").give(visit(1, "apl_alert", "apl_pattern")) == PAGE
    assert Bench().give(event("admitted", diagnoses=[AML]), visit(1, "apl_alert")) == PAGE


def test_a_code_for_aml_holds_back_no_request_for_coagulation_until_one_is_acknowledged():
    bench = Bench()
    assert bench.give(event("admitted", diagnoses=[AML]), visit(1)) == PAGE
    bench.give(acknowledgement(bench.alert, outcome="under_review"))
    assert bench.give(visit(8)) == []


@pytest.mark.parametrize(("day", "told"), [(5, []), (100, PAGE)])
def test_a_page_that_was_acknowledged_long_before_the_code_is_of_another_illness(day, told):
    bench = reviewed("under_review", "order_coagulation")
    assert bench.give(event("admitted", day * DAY, diagnoses=[AML]), visit(day + 1)) == told


def test_an_outcome_does_not_cover_what_arrived_after_the_reviewer_looked():
    bench = Bench()
    bench.give(showing(1, "apl_alert"))
    seen = bench.alert
    assert bench.give(showing(2, "apl_alert", "auer_rods")) == []
    bench.give(acknowledgement(seen, outcome="other_leukaemia"))
    assert bench.alert.status == "open"
    assert bench.give(visit(1, "apl_alert", "auer_rods")) == PAGE


def test_new_signs_are_expected_while_apl_is_first_treated_but_not_months_later():
    bench = reviewed("apl_confirmed", "apl_alert", "clear_coagulopathy")
    assert bench.give(visit(3, "apl_alert", "promyelocytes")) == []
    assert bench.give(visit(100, "apl_alert", "promyelocytes")) == PAGE


@pytest.mark.parametrize("outcome", ["not_leukaemia", "under_review"])
def test_a_changed_outcome_lets_the_next_result_page(outcome):
    bench = reviewed("other_leukaemia")
    first = bench.alert
    bench.give(visit(1), acknowledgement(first, outcome=outcome))
    assert [each.known for each in bench.alerts.values()] == [None, None]
    assert bench.give(showing(20, "order_coagulation", admission="day 1", day=2)) == PAGE


def test_a_reviewer_ends_it_and_a_repeated_code_does_not_bring_it_back():
    bench = Bench()
    assert bench.give(event("admitted", diagnoses=[AML]), visit(1, "leukaemia_review")) == []
    assert bench.alert.known.by == "C92.0"
    bench.give(ENDED)
    assert (bench.alert.known, bench.alert.events[0].by) == (None, "consultant")
    assert bench.give(event("updated", 3000, diagnoses=[AML]), visit(3, "leukaemia_review")) == PAGE


def test_a_withdrawn_code_and_a_period_of_nothing_hold_nothing_back():
    remission = AML.model_copy(update={"active": False})
    codes = event("admitted", diagnoses=[AML]), event("updated", 2, diagnoses=[remission])
    assert Bench().give(*codes, visit(1, "leukaemia_review")) == PAGE
    assert reviewed("other_leukaemia", known_leukaemia_days=0).give(visit(1)) == PAGE


@pytest.mark.parametrize("order", [1, -1])
def test_a_code_that_comes_with_the_first_result_stops_neither_page_nor_reminders(order):
    bench = Bench()
    both = [showing(1, "order_coagulation"), event("updated", 0, diagnoses=[AML])]
    assert bench.give(*both[::order]) == PAGE
    assert bench.alert.known
    assert bench.at_minute(15)


@pytest.mark.parametrize("outcome", ["not_leukaemia", "under_review"])
@pytest.mark.parametrize("decides", [True, False])
def test_new_evidence_reopens_at_the_same_urgency_and_more_of_the_same_does_not(outcome, decides):
    def smear(revision):
        if decides:
            return showing(revision, "apl_alert", "promyelocytes", day=6)
        newest = latest("apl_alert", "promyelocytes", day=6)
        return showing(revision, "apl_alert", "clear_coagulopathy", day=6, latest=newest)

    bench = reviewed(outcome, "apl_alert", "clear_coagulopathy")
    assert bench.give(showing(2, "apl_alert", "clear_coagulopathy", "apl_pattern", day=1)) == []
    assert bench.give(smear(3)) == PAGE
    assert (bench.alert.status, bench.alert.raised_in) == ("open", bench.alert.revision)
    assert "New evidence: promyelocytes." in bench.alert.events[0].detail
    assert bench.give(acknowledgement(bench.alert), smear(4)) == []


def test_an_alert_stored_without_signs_pages_only_for_what_its_values_did_not_show():
    bench = reviewed("under_review", "apl_alert")
    stored = bench.state.model_dump(include={"patient", "alerts", "revisions"})
    (alert,) = stored["alerts"].values()
    del alert["signs"]
    alert["alert"]["assessment"]["values"]["Fibrinogen_g_L"] = 0.8
    bench.state = type(bench.state).model_validate(stored)
    assert bench.give(showing(2, "apl_alert", "clear_coagulopathy", "leukaemia_pattern")) == []
    assert bench.give(showing(3, "apl_alert", "promyelocytes")) == PAGE

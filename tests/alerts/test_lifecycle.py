import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hemastream.errors import InputError
from hemastream.labs.admissions import score_results
from hemastream_services.alert_feed.alerts.state import MAX_QUIET_ALERTS
from tests.admissions.arrivals import two_arrivals
from tests.admissions.ward import APL, NORMAL, Rules, at, result
from tests.alerts.bench import Bench, acknowledgement, score, scores_of

FIRST, SECOND = "first-line-1", "escalation-1"


@pytest.mark.parametrize(
    ("action", "channel", "urgent", "minutes"),
    [
        ("apl_alert", FIRST, True, 15),
        ("order_coagulation", FIRST, True, 15),
        ("leukaemia_review", "review-1", False, 240),
    ],
)
def test_each_action_reaches_its_people_and_starts_its_timer(action, channel, urgent, minutes):
    bench = Bench(review_urls="unused")
    assert bench.give(score(1, action)) == [(channel, "raised")]
    assert bench.sent[-1].urgent == urgent
    assert bench.state.due_at == at(minutes / 60)
    assert "smear" in bench.alert.next_step


def test_a_group_without_a_channel_is_covered_by_another():
    assert Bench().give(score(1, "leukaemia_review")) == [(FIRST, "raised")]
    assert Bench(apprise_urls=None).give(score(1, "apl_alert")) == [(SECOND, "raised")]


def test_nothing_is_kept_about_a_patient_who_never_had_an_alert():
    bench = Bench()
    bench.give(*scores_of([result(0, {"WBC_G_L": 7}), result(1, NORMAL)]))
    assert (bench.state, bench.sent) == (None, [])


def test_new_values_update_the_one_alert_without_paging_again():
    bench = Bench()
    bench.give(score(1, "apl_alert"))
    assert bench.give(score(2, "apl_alert", minute=10)) == []
    assert (bench.alert.revision, bench.alert.assessment.values) == (2, {"Platelets_G_L": 22})
    assert bench.state.due_at == at(0.25)


def test_escalation_goes_on_until_someone_acknowledges():
    bench = Bench()
    bench.give(score(1, "apl_alert"))
    seen = bench.alert
    assert bench.at_minute(14) == []
    for minute in range(15, 600, 15):
        assert bench.at_minute(minute) == [(SECOND, "escalated"), (FIRST, "escalated")]
        assert bench.at_minute(minute) == []
    bench.give(acknowledgement(seen, outcome="apl_confirmed"))
    assert (bench.alert.status, bench.alert.escalations) == ("acknowledged", 39)
    assert bench.alert.events[0].by == "haematologist-on-call"
    assert bench.state.due_at is None
    assert bench.at_minute(900) == []


def test_an_upgrade_reopens_an_acknowledged_alert_and_a_downgrade_does_not():
    bench = Bench()
    bench.give(score(1, "order_coagulation"))
    bench.give(acknowledgement(bench.alert))
    assert bench.give(score(2, "leukaemia_review")) == [(FIRST, "updated")]
    assert (bench.alert.status, bench.state.due_at) == ("acknowledged", None)
    assert bench.give(score(3, "apl_alert", minute=45)) == [(FIRST, "raised")]
    assert (bench.alert.status, bench.state.due_at) == ("open", at(1))


def test_acknowledging_what_has_since_become_more_urgent_leaves_it_open():
    bench = Bench()
    bench.give(score(1, "order_coagulation"))
    bench.give(score(2, "apl_alert"), acknowledgement(bench.alert))
    assert (bench.alert.status, bench.alert.events[0].what) == ("open", "acknowledged")
    assert bench.at_minute(15)


def test_a_retraction_is_told_to_all_who_were_paged_and_the_alert_can_return():
    bench = Bench()
    bench.give(score(1, "apl_alert"))
    bench.at_minute(15)
    assert bench.give(score(2, "none")) == [(SECOND, "retracted"), (FIRST, "retracted")]
    assert (bench.alert.status, bench.state.due_at) == ("retracted", None)
    assert bench.give(score(3, "apl_alert")) == [(FIRST, "raised")]
    assert bench.alert.status == "open"


def test_an_overtaken_score_raises_nothing():
    bench = Bench()
    bench.give(score(2, "none"), score(1, "apl_alert"))
    assert bench.sent == []


def test_a_repeat_emits_nothing():
    bench = Bench()
    bench.give(score(1, "apl_alert"))
    seen = acknowledgement(bench.alert)
    bench.give(seen)
    bench.give(score(1, "apl_alert"), seen)
    assert bench.sent == []


def test_imported_results_page_nobody_until_a_live_one_agrees():
    bench = Bench()
    imported = [(1, "order_coagulation"), (2, "none"), (3, "apl_alert"), (4, "leukaemia_review")]
    assert bench.give(*(score(*each, historical=True) for each in imported)) == []
    assert (bench.alert.historical, bench.state.due_at) == (True, None)
    assert bench.give(score(5, "leukaemia_review")) == [(FIRST, "raised")]
    assert not bench.alert.historical


def test_an_alert_follows_its_admission_when_a_late_result_starts_it_earlier():
    bench = Bench()
    first, second = scores_of([result(72, APL, visit=None), result(0, NORMAL, visit=None)])
    assert bench.give(first, second) == [(FIRST, "raised")]
    assert bench.alert.admission_id == second.admission_id != first.admission_id


def test_joined_admissions_keep_the_alert_that_nobody_has_seen():
    bench = Bench()
    bench.give(score(1, "apl_alert", "A"))
    seen = bench.alert
    bench.give(acknowledgement(seen), score(2, "apl_alert", "B"))
    assert bench.give(score(3, "apl_alert", "A", replaces=["B"])) == [(FIRST, "merged")]
    assert bench.alerts[seen.alert_id].status == "retracted"
    assert bench.alerts[bench.sent[-1].merged_into].status == "open"


def test_an_acknowledgement_needs_a_name_and_an_alert():
    bench = Bench()
    bench.give(score(1, "apl_alert"))
    with pytest.raises(InputError, match="name the person"):
        bench.give(acknowledgement(bench.alert, by=" "))
    with pytest.raises(InputError, match="no alert"):
        Bench().give(acknowledgement(bench.alert))


def test_old_alerts_are_forgotten_but_never_one_that_is_escalating():
    bench = Bench()
    bench.give(score(1, "apl_alert"))
    bench.give(*(score(n, "apl_alert", f"old {n}", historical=True) for n in range(2, 100)))
    assert len(bench.state.alerts) == MAX_QUIET_ALERTS + 1
    assert bench.at_minute(15)


@settings(max_examples=200)
@given(two_arrivals(), st.data())
def test_each_admission_ends_with_one_right_alert_in_any_order_of_results_and_scores(
    arrivals, data
):
    scores = list(scores_of(arrivals[1]))
    bench = Bench()
    bench.give(*data.draw(st.permutations(scores + scores[::2])))
    standing = [each for each in bench.alerts.values() if each.status != "retracted"]
    assert sorted((each.admission_id, each.action) for each in standing) == sorted(
        (each.admission_id, each.assessment.action)
        for each in score_results(arrivals[0], Rules())
        if each.assessment.action != "none"
    )

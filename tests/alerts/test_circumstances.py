"""Transfers, discharges, deaths, old results and trials."""

import pytest

from hemastream_schemas.alerts import Notification
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.scores import DatedPanel
from hemastream_services.alert_feed.delivery.wording import of_notification
from tests.admissions.ward import at
from tests.alerts.bench import Bench, score
from tests.alerts.patients import DAY, PAGE, event, latest, restarted, showing

NO_CHANNELS = {"apprise_urls": None, "escalation_urls": None}


def test_reminders_follow_a_transfer_and_an_overtaken_one_changes_nothing():
    bench = Bench(routes=[{"name": "icu", "wards": ["ICU"], "apprise_urls": "unused"}])
    assert bench.give(score(1, "apl_alert", details=PatientDetails(ward="7B", bed="2"))) == PAGE
    assert bench.give(event("transferred", 5, details=PatientDetails(ward="ICU"))) == []
    bench.give(event("transferred", 3, details=PatientDetails(ward="Theatre")))
    assert bench.alert.details == PatientDetails(ward="ICU")
    assert bench.alert.events[0].detail == "The patient is now on ICU."
    assert ("icu/first-line-1", "escalated") in bench.at_minute(15)


@pytest.mark.parametrize("order", [1, -1])
def test_an_alert_stays_open_after_a_discharge_and_says_so(order):
    bench = Bench()
    both = [score(1, "apl_alert", visit="V1"), event("discharged", visit="V1")]
    assert bench.give(*both[::order]) == PAGE
    assert (bench.alert.status, bench.alert.whereabouts) == ("open", "discharged")
    assert bench.at_minute(15)
    assert "discharged" in bench.sent[-1].next_step
    bench.give(score(2, "apl_alert", "B", visit="V2"))
    assert bench.sent[0].whereabouts is None


@pytest.mark.parametrize(
    "correction",
    [event("undone", 30), event("admitted", 30), event("updated", 30, stated_alive=True)],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_death_stops_pages_and_reminders_until_it_is_undone(order, correction):
    bench = Bench()
    bench.give(*[score(1, "order_coagulation"), event("died")][::order])
    assert bench.give(score(2, "apl_alert")) == bench.at_minute(20) == []
    assert (bench.alert.status, bench.alert.unpaged, bench.state.due_at) == ("open", "died", None)
    assert bench.give(correction) == PAGE
    assert bench.give(event("died"), correction) == []
    assert bench.at_minute(45)


def test_nothing_is_kept_of_an_ordinary_admission():
    bench = Bench()
    bench.give(event("admitted", details=PatientDetails(ward="7B")))
    assert bench.state is None


@pytest.mark.parametrize(
    ("days", "channels", "unpaged"),
    [(7, ["first-line-1"], None), (8, ["review-1"], None), (31, [], "too_old")],
)
def test_an_old_result_is_routine_and_a_very_old_one_only_listed(days, channels, unpaged):
    bench = Bench(review_urls="unused")
    told = bench.give(score(1, "apl_alert", collected_at=at(-24 * days)))
    assert ([channel for channel, _ in told], bench.alert.unpaged) == (channels, unpaged)
    assert bench.alert.action == "apl_alert"
    if days == 8:
        assert not bench.sent[-1].urgent
        assert "8 days old" in bench.sent[-1].next_step
        assert bench.state.due_at == at(4)


@pytest.mark.parametrize("days", [8, 31])
def test_a_fresh_result_that_agrees_with_an_old_one_is_urgent(days):
    bench, old = Bench(), {"collected_at": at(-24 * days)}
    bench.give(showing(1, "apl_alert", **old))
    assert bench.give(showing(2, "apl_alert", latest=latest("none"), **old)) == []
    assert bench.give(showing(3, "apl_alert", latest=latest("apl_alert"), **old)) == PAGE
    assert bench.sent[-1].urgent


def test_an_old_result_does_not_slow_an_unanswered_page():
    bench = Bench()
    bench.give(score(1, "order_coagulation"))
    assert bench.give(score(2, "apl_alert", collected_at=at(-24 * 40))) == PAGE
    assert bench.state.due_at == at(0.25)


@pytest.mark.parametrize("trial", [{"mode": "silent"}, NO_CHANNELS])
def test_going_live_pages_only_new_evidence(trial):
    bench = Bench(**trial)
    assert bench.give(showing(1, "apl_alert", "clear_coagulopathy")) == []
    assert (bench.alert.status, bench.alert.raised_in) == ("open", 1)
    live = restarted(bench)
    assert live.give(showing(2, "apl_alert", "clear_coagulopathy", day=1)) == []
    assert live.at_minute(DAY) == []
    assert (live.alert.unpaged, live.state.due_at) == ("silent_mode", None)
    assert live.give(event("died", DAY), event("undone", DAY)) == []
    assert live.give(showing(3, "apl_alert", "promyelocytes", day=2)) == PAGE
    assert live.alert.unpaged is None


def test_falling_silent_stops_reminders_and_retractions():
    bench = Bench()
    bench.give(score(1, "apl_alert"))
    silent = restarted(bench, mode="silent")
    assert silent.at_minute(15) == []
    assert silent.state.due_at is None
    assert silent.give(score(2, "none")) == []


def test_history_says_what_changed_and_a_retracted_alert_stays_current():
    bench = Bench()
    bench.give(showing(1, "apl_alert"))
    bench.give(showing(2, "apl_alert", latest=latest("apl_alert", Platelets_G_L=5)))
    assert " 5 " in bench.alert.events[0].detail
    assert "(was 21)" in bench.alert.events[0].detail
    cancelled = DatedPanel(collected_at=at(0), values={}, statuses={"Platelets_G_L": "cancelled"})
    bench.give(showing(3, "none"))
    assert bench.give(showing(4, "none", panels=(cancelled,))) == []
    assert (bench.alert.status, bench.alert.panels) == ("retracted", (cancelled,))
    assert "cancelled" in bench.alert.events[0].detail


@pytest.mark.parametrize("held_back", ["none", "order_coagulation", "apl_alert"])
def test_blood_collected_long_after_a_recorded_death_pages_once(held_back):
    bench = Bench()
    bench.give(event("died"), score(1, held_back))
    assert bench.give(showing(2, held_back, day=3, collected_at=at(20))) == []
    assert bench.give(showing(3, "apl_alert", day=3, collected_at=at(30))) == PAGE
    assert (bench.alert.unpaged, bench.alert.whereabouts) == (None, None)


def test_a_page_says_when_each_value_was_collected_in_local_time():
    bench = Bench(include_patient_details=True, timezone="Asia/Tokyo")
    count, clotting = {"Platelets_G_L": 18}, {"Fibrinogen_g_L": 0.8}
    panels = (
        DatedPanel(collected_at=at(-5), values=count),
        DatedPanel(collected_at=at(-1), values=clotting),
    )
    scored = score(1, "apl_alert", panels=panels)
    assessment = scored.assessment.model_copy(update={"values": count | clotting})
    bench.give(scored.model_copy(update={"assessment": assessment}))

    stored = Notification.model_validate_json(bench.sent[-1].model_dump_json())
    text = of_notification(stored, "https://console.example.org").text
    assert f"Collected {at(9 - 5):%Y-%m-%d %H:%M} +0900: platelets 18" in text
    assert f"Collected {at(9 - 1):%Y-%m-%d %H:%M} +0900: fibrinogen 0.8" in text


@pytest.mark.parametrize(("newest", "told"), [("apl_alert", PAGE), ("order_coagulation", [])])
def test_after_a_trial_an_unanswered_alert_pages_if_a_new_specimen_suggests_apl(newest, told):
    trial = Bench(mode="silent")
    trial.give(showing(1, "apl_alert", collected_at=at(0)))
    live = restarted(trial)
    assert live.give(showing(2, "apl_alert", collected_at=at(0))) == []
    again = showing(3, "apl_alert", day=1, collected_at=at(0), latest=latest(newest, day=1))
    assert live.give(again) == told

import json
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from hemastream_schemas.alerts import Notification
from hemastream_schemas.base import Patient
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.settings import SettingsInForce
from hemastream_services.alert_feed.delivery.wording import of_notification
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.settings import AlertSettings
from hemastream_services.cli.console_store import open_console
from hemastream_services.console.store.access.audit import entries
from hemastream_services.console.store.sink import store
from tests.alerts.receivers import Webhook, receiving
from tests.support.command import hemastream, hemastream_json

ROUTES = [
    {"name": "children", "wards": ["paed*"], "sites": ["North"], "apprise_urls": "json://p"},
    {"name": "friday", "days": ["fri"], "hours": ["17:00", "08:00"], "apprise_urls": "json://f"},
    {"name": "south", "sites": ["south"], "bench_urls": "json://s"},
]


def policy(**settings):
    usual = {"apprise_urls": "json://a", "bench_urls": "json://b", "timezone": "Europe/Vienna"}
    return Policy(AlertSettings(**usual | {"routes": ROUTES} | settings))


def vienna(day, hour):
    """1 January 2027 is a Friday."""
    return datetime(2027, 1, day, hour, tzinfo=ZoneInfo("Europe/Vienna")).astimezone(
        ZoneInfo("UTC")
    )


@pytest.mark.parametrize(
    ("action", "site", "ward", "when", "channel"),
    [
        ("apl_alert", "NORTH", "Paed 3", vienna(1, 18), "children/first-line-1"),
        ("apl_alert", "South", "Paed 3", vienna(1, 16), "first-line-1"),
        ("apl_alert", "North", "", vienna(1, 16), "first-line-1"),
        ("apl_alert", "", "", vienna(1, 17), "friday/first-line-1"),
        ("apl_alert", "", "", vienna(2, 7), "friday/first-line-1"),
        ("apl_alert", "", "", vienna(2, 8), "first-line-1"),
        ("apl_alert", "", "", vienna(1, 7), "first-line-1"),
        ("review_smear", "South", "", vienna(1, 18), "south/bench-1"),
        ("review_smear", "North", "Paed 3", vienna(1, 18), "bench-1"),
    ],
)
def test_the_first_route_that_fits_is_paged_and_else_the_usual_channel(
    action, site, ward, when, channel
):
    assert policy().audience(action, PatientDetails(site=site, ward=ward), when) == {channel}


@pytest.mark.parametrize(
    ("settings", "further"),
    [({}, "first-line-1"), ({"escalation_urls": "json://e"}, "escalation-1")],
)
def test_an_unanswered_route_escalates_beyond_itself(settings, further):
    told = policy(**settings).audience("apl_alert", None, vienna(1, 18), escalated=True)
    assert told == {"friday/first-line-1", further}


def test_routes_that_would_leave_some_patients_without_a_page_are_refused():
    with pytest.raises(ValidationError, match="whom none fits"):
        AlertSettings(routes=ROUTES)


def test_silent_mode_pages_nobody_and_tells_only_operations_of_faults():
    silent = policy(mode="silent", operations_urls="json://o")
    assert silent.audience("apl_alert", escalated=True) == set()
    assert silent.outage_audiences() == [{"operations-1"}]


def test_a_page_says_who_and_where_only_if_it_was_given_the_patients_details():
    details = PatientDetails(name="Test\nPatient", born="1982-03-04", ward="7B", call_back="4411")
    bare = Notification(
        id="n",
        alert_id="a",
        patient=Patient(id="P-77"),
        channel="webhook",
        reason="raised",
        revision=1,
        action="apl_alert",
        urgent=True,
        escalations=0,
        next_step="",
        at=vienna(1, 1),
    )
    full = of_notification(bare.model_copy(update={"details": details, "values": {}}), "http://c")

    assert "Name: Test Patient, born 1982-03-04\nWhere: 7B\nCall: 4411" in full.text
    assert full.payload["details"]["ward"] == "7B"
    assert "P-77" not in repr(of_notification(bare, "http://c"))


def test_a_test_page_goes_through_each_channel_and_a_failure_is_named(monkeypatch):
    assert "nobody would be paged" in hemastream("alerts", "test", check=False).stderr
    with receiving(Webhook) as working, receiving(Webhook) as broken:
        broken.status = 500
        monkeypatch.setenv("HEMASTREAM_ALERTS_WEBHOOK_URL", f"http://{working.address}")
        monkeypatch.setenv("HEMASTREAM_ALERTS_WEBHOOK_SECRET", "secret")
        monkeypatch.setenv("HEMASTREAM_ALERTS_BENCH_URLS", f"json://{broken.address}")
        done = hemastream("alerts", "test", "--json", check=False)

    sent = {row["channel"]: row["sent"] for row in map(json.loads, done.stdout.splitlines())}
    assert (done.returncode, sent) == (1, {"webhook": True, "bench-1": False})
    assert [(page["action"], "TEST" in page["title"]) for page in working.accepted()] == [
        ("test", True)
    ]
    assert "webhook: sent" in [row["subject"] for row in hemastream_json("users", "audit")]


def test_each_change_of_a_setting_is_audited_once_with_both_values():
    def announced(hour, mode):
        values = {"mode": mode, "known_leukaemia_days": "180"}
        return SettingsInForce(
            id=str(hour), service="alert-feed", values=values, at=vienna(1, hour)
        )

    silent, restarted, live = announced(1, "silent"), announced(2, "silent"), announced(3, "live")
    with open_console().database.write() as connection:
        store(connection, [silent, restarted, live, silent, live])
        changes = [entry["subject"] for entry in entries(connection, None, 10)]
    assert changes == [
        "mode: silent → live",
        "known_leukaemia_days: none → 180",
        "mode: none → silent",
    ]

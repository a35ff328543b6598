"""Apprise's real plug-ins, with each service's address replaced by a receiver on loopback."""

import pytest
from apprise.plugins import jira, opsgenie, pagerduty, splunk
from apprise.plugins.base import NotifyBase
from apprise.plugins.custom_json import NotifyJSON

from hemastream_schemas.alerts import Notification
from hemastream_services.alert_feed.delivery import wording
from hemastream_services.alert_feed.delivery.channels import try_sending
from hemastream_services.alert_feed.delivery.channels.apprise import open_apprise
from tests.alerts.bench import Bench, score

URLS = [
    "opsgenie://key",
    "jira://key",
    "splunk://route@key",
    "splunk://route@key/everyone?action=critical",
    "pagerduty://integration@key",
    "pagerduty://integration@key?severity=critical&action=trigger",
]


@pytest.fixture(autouse=True)
def on_loopback(webhook, monkeypatch):
    address = f"http://{webhook.address}/alerts"
    lookups = (opsgenie.OPSGENIE_API_LOOKUP, jira.JIRA_API_LOOKUP, pagerduty.PAGERDUTY_API_LOOKUP)
    for lookup in lookups:
        for region in lookup:
            monkeypatch.setitem(lookup, region, address)
    monkeypatch.setattr(splunk.NotifySplunk, "notify_url", address)
    monkeypatch.setattr(NotifyBase, "request_rate_per_sec", 0)


def send(url, *scores):
    """Each through a new channel, as after a restart. Returns the failures."""
    feed = Bench()
    feed.give(*scores)
    sent = (each for each in feed.sent if isinstance(each, Notification))
    notices = (wording.of_notification(each, "http://console") for each in sent)
    return [try_sending(open_apprise(url), notice) for notice in notices]


def effect(call):
    if call.path.endswith("/close?identifierType=alias"):
        return "close", call.path.split("/")[-2]
    body = call.json
    closes = body.get("event_action") == "resolve" or body.get("message_type") == "RECOVERY"
    assert body.get("message_type") != "INFO"  # It would reach only Splunk's timeline.
    return "close" if closes else "open", body.get("alias") or body.get("entity_id") or body[
        "dedup_key"
    ]


@pytest.mark.parametrize("url", URLS)
def test_each_alert_has_its_own_incident_and_a_retraction_closes_it(url, webhook):
    story = [score(1, "apl_alert"), score(2, "leukaemia_review", "B"), score(3, "none")]
    assert send(url, *story) == [None] * 3
    (_, first), (_, second), _ = effects = [effect(call) for call in webhook.received]
    assert effects == [("open", first), ("open", second), ("close", first)]
    assert first != second


@pytest.mark.parametrize("url", URLS)
def test_an_alert_that_becomes_more_urgent_pages_again_and_leaves_nothing_open(url, webhook):
    send(url, score(1, "order_coagulation"), score(2, "apl_alert"), score(3, "none"))
    (_, first), (_, second), *_ = effects = [effect(call) for call in webhook.received]
    assert effects == [("open", first), ("open", second), ("close", first), ("close", second)]
    assert first != second


@pytest.mark.parametrize("url", URLS)
def test_what_the_service_refuses_is_not_delivered(url, webhook):
    webhook.status = 500
    assert all(send(url, score(1, "leukaemia_review"), score(2, "none")))
    assert len(webhook.received) == 2


def test_a_send_with_no_request_is_not_delivered(webhook, monkeypatch):
    monkeypatch.setattr(NotifyJSON, "send", lambda *_, **__: True)
    failures = send(f"json://{webhook.address}", score(1, "apl_alert"))
    assert failures == ["Apprise made no request to the service."]

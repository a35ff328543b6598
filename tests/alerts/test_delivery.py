"""The whole alert-feed service on the embedded runner, sending to real servers."""

import hmac
import logging
from base64 import b64encode
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import REGISTRY
from sqlalchemy import select
from standardwebhooks import Webhook

from hemastream.errors import InputError
from hemastream.runtime.delivery import sender as sending
from hemastream.runtime.embedded.runner import EmbeddedRunner
from hemastream.runtime.serving.health import Heartbeat, store_heartbeats
from hemastream.runtime.serving.host import Host
from hemastream.runtime.storage.tables import log
from hemastream_schemas.alerts import Alert, Notification
from hemastream_services.alert_feed.delivery.queue import deliveries
from hemastream_services.alert_feed.service import build
from hemastream_services.alert_feed.settings import AlertSettings
from hemastream_services.alert_feed.watchdog import monitor as watchdog
from hemastream_services.app.catalogue import ROUTES
from hemastream_services.app.settings import load_settings
from hemastream_services.common.resources import Resources
from tests.alerts.bench import Bench, acknowledgement, score
from tests.support.waiting import wait_until

SECRET = "s3cret-for-signing"


class Site:
    def __init__(self, folder, database_url):
        self._where = (folder, database_url)
        self.resources = Resources.open("alert-feed", *self._where)

    @contextmanager
    def running(self, **settings):
        self.resources = Resources.open("alert-feed", *self._where)
        self.host = Host(self.resources.database, "test")
        service = build(AlertSettings(**settings), self.resources)
        EmbeddedRunner(ROUTES).start(self.host, service, self.resources.outbox)
        try:
            yield
        finally:
            self.host.stopping.set()
            self.host.wait()

    def score(self, *arguments):
        now = {"received_at": datetime.now(UTC)}
        self.resources.outbox.publish(score(*arguments).model_copy(update=now))

    def rows(self, query):
        with self.resources.database.read() as connection:
            return connection.execute(query).all()

    def alerts(self):
        rows = self.rows(select(log.c.value).where(log.c.topic == "lab.alerts"))
        return [Alert.model_validate_json(value) for (value,) in rows]

    def events(self, what):
        return [event for alert in self.alerts() for event in alert.events if event.what == what]


@pytest.fixture(params=["sqlite", "postgresql"])
def site(request, data_dir, monkeypatch):
    monkeypatch.setattr(sending, "LONGEST_RETRY_SECONDS", 0.01)
    monkeypatch.setattr(sending, "RETRIES_EVERY_SECONDS", 0.02)
    on_postgres = request.param == "postgresql"
    return Site(
        data_dir, request.getfixturevalue("postgres").new_database() if on_postgres else None
    )


def hook(server):
    return {"webhook_url": f"http://{server.address}/{SECRET}", "webhook_secret": SECRET}


def gauge(name):
    return REGISTRY.get_sample_value(f"hemastream_delivery_{name}", {"channel": "webhook"})


def mailbox(server):
    return f"mailto://{server.address}?from=lab@example.org&to=on-call@example.org"


def test_an_alert_leaves_signed_with_a_link_and_no_patient_details(site, webhook, mail):
    console = "https://console.example.org/"
    with site.running(**hook(webhook), apprise_urls=mailbox(mail), console_url=console):
        site.score(1, "apl_alert")
        wait_until(lambda: len(site.events("delivered")) == 2)
    (call,), (letter,) = webhook.received, mail.received
    signed = "{webhook-id}.{webhook-timestamp}.".format(**call.headers).encode() + call.body
    signature = b64encode(hmac.digest(SECRET.encode(), signed, "sha256")).decode()
    assert call.headers["webhook-signature"] == f"v1,{signature}"
    assert call.json["link"] == f"{console}alerts/{call.json['alert_id']}"
    assert letter["subject"] == "Hemastream URGENT: APL suspected"
    text = letter.get_body(["plain"]).get_content()
    assert call.json["link"] in text
    for sent in (text.lower(), call.body.decode().lower()):
        assert "sim-001" not in sent
        assert "platelets" not in sent


@pytest.mark.parametrize("padding", ["=", ""])
def test_the_standard_webhooks_library_accepts_a_delivery(site, webhook, padding):
    secret = "whsec_" + b64encode(bytes(range(224, 256))).decode().rstrip("=") + padding
    with site.running(**hook(webhook) | {"webhook_secret": secret}):
        site.score(1, "apl_alert")
        wait_until(lambda: webhook.received)
    (call,) = webhook.received
    assert Webhook(secret).verify(call.body, call.headers)["action"] == "apl_alert"


def test_a_reminder_is_dropped_once_its_alert_is_acknowledged(site, webhook):
    webhook.answering.clear()
    waiting = select(deliveries.c.reason).where(deliveries.c.due_at.is_not(None))
    with site.running(**hook(webhook), escalate_after_minutes=0.002):
        site.score(1, "apl_alert")
        wait_until(lambda: len(site.events("escalated")) >= 2)
        site.resources.outbox.publish(acknowledgement(site.alerts()[-1]))
        wait_until(lambda: site.events("acknowledged"))
        webhook.answering.set()
        wait_until(lambda: site.events("delivered") and not site.rows(waiting))
    assert {body["reason"] for body in webhook.accepted()} == {"raised"}


def test_a_page_overtakes_a_failing_notice_of_its_own_alert_on_the_record(site, webhook):
    webhook.status = 503
    with site.running(**hook(webhook)):
        site.score(1, "leukaemia_review")
        wait_until(lambda: webhook.received)
        site.score(2, "apl_alert")
        wait_until(lambda: any(call.json["urgent"] for call in webhook.received))
        wait_until(lambda: gauge("queue_length") == 1 and gauge("oldest_seconds") > 0)
        webhook.status = 200
        wait_until(lambda: site.events("delivered"))
        wait_until(lambda: gauge("queue_length") == gauge("oldest_seconds") == 0)
    assert [body["action"] for body in webhook.accepted()] == ["apl_alert"]
    assert any("took its place" in event.detail for event in site.events("superseded"))
    assert not any("took its place" in event.detail for event in site.events("undelivered"))


def test_the_running_service_tells_of_a_stage_that_has_stopped(site, webhook, monkeypatch):
    monkeypatch.setattr(watchdog, "CHECK_EVERY_SECONDS", 0.02)
    halted = Heartbeat("aipal-scorer", "aipal-scorer", "other", datetime.now(UTC), "Halted.", 0)
    store_heartbeats(site.resources.database, [halted])
    with site.running(**hook(webhook), trouble_after_seconds=0.05):
        wait_until(
            lambda: any(b["faults"].get(halted.loop) == "Halted." for b in webhook.accepted())
        )


def test_a_site_may_let_patient_details_out(site, webhook, mail):
    with site.running(**hook(webhook), apprise_urls=mailbox(mail), include_patient_details=True):
        site.score(1, "apl_alert")
        wait_until(lambda: webhook.received and mail.received)
    assert webhook.received[0].json["patient"]["id"] == "SIM-001"
    assert "platelets 21" in mail.received[0].get_body(["plain"]).get_content()


def test_retries_outlive_a_restart_keep_their_order_and_barely_grow_the_history(site, webhook):
    webhook.status = 503
    with site.running(**hook(webhook)):
        site.score(1, "apl_alert")
        site.score(2, "none")
        wait_until(lambda: len(webhook.received) >= 20)
        assert any(beat.problem for beat in site.host.heartbeats())
    failures, webhook.status = len(webhook.received), 200
    with site.running(**hook(webhook)):
        wait_until(lambda: len(site.events("delivered")) == 2)
    assert [body["reason"] for body in webhook.accepted()] == ["raised", "retracted"]
    assert len({call.headers["webhook-id"] for call in webhook.received}) == 2
    assert len(site.events("undelivered")) == failures.bit_length()
    assert site.rows(select(deliveries.c.patient, deliveries.c.notification)) == [(None, None)] * 2


def test_reminders_do_not_pile_up_behind_a_dead_channel(site, webhook):
    webhook.status = 500
    with site.running(**hook(webhook), escalate_after_minutes=0.002):
        site.score(1, "apl_alert")
        wait_until(lambda: site.events("undelivered"))
        before = len(site.events("escalated"))
        wait_until(lambda: len(site.events("escalated")) >= before + 3)
    waiting = select(deliveries.c.reason).where(deliveries.c.due_at.is_not(None))
    assert sorted(site.rows(waiting)) == [("escalated",), ("raised",)]


def test_a_hanging_or_mistyped_channel_delays_no_other(site, webhook, mail):
    webhook.answering.clear()
    with site.running(**hook(webhook), apprise_urls=["nonsense", mailbox(mail)]):
        site.score(1, "apl_alert")
        wait_until(lambda: mail.received and webhook.received and site.events("undelivered"))
        assert {event.by for event in site.events("undelivered")} == {"first-line-1"}
        webhook.answering.set()


def test_a_notification_that_comes_twice_is_sent_once(site, webhook):
    bench = Bench(**hook(webhook), apprise_urls=None, escalation_urls=None)
    bench.give(score(1, "apl_alert"), score(2, "none"))
    raised, retracted = (each for each in bench.sent if isinstance(each, Notification))
    with site.running(**hook(webhook)):
        site.resources.outbox.publish(raised)
        wait_until(webhook.accepted)
        site.resources.outbox.publish(raised, retracted)
        wait_until(lambda: len(webhook.accepted()) >= 2)
    assert [body["id"] for body in webhook.accepted()] == [raised.id, retracted.id]


def test_what_waits_for_a_removed_channel_is_closed_on_the_record(site, webhook):
    webhook.status = 500
    with site.running(**hook(webhook)):
        site.score(1, "apl_alert")
        wait_until(lambda: webhook.received)
    with site.running():
        wait_until(lambda: any("no longer" in each.detail for each in site.events("undelivered")))
    assert site.rows(select(deliveries.c.due_at)) == [(None,)]


def test_no_secret_reaches_a_log_message_or_table(site, webhook, caplog, capfd, data_dir):
    caplog.set_level(logging.DEBUG)
    webhook.status = 500
    urls = [f"json://user:{SECRET}@{webhook.address}/{SECRET}", f"nonsense://{SECRET}"]
    with site.running(**hook(webhook), apprise_urls=urls):
        site.score(1, "apl_alert")
        wait_until(lambda: len({event.by for event in site.events("undelivered")}) == 3)
    stored = site.rows(select(log)), site.rows(select(deliveries)), site.host.heartbeats()
    assert SECRET not in repr([list(map(str, rows)) for rows in stored])
    assert SECRET not in caplog.text + "".join(capfd.readouterr())


def test_retries_back_off_to_one_a_minute():
    waits = [sending.backoff(attempt) / timedelta(seconds=1) for attempt in (1, 2, 3, 7, 500_000)]
    assert waits == [1, 2, 4, 60, 60]


def test_a_variable_may_list_urls_between_spaces(monkeypatch):
    monkeypatch.setenv("HEMASTREAM_ALERTS_APPRISE_URLS", "one://a two://b,c")
    urls = load_settings().alerts.apprise_urls
    assert [url.get_secret_value() for url in urls] == ["one://a", "two://b,c"]


@pytest.mark.parametrize(
    ("url", "cause"), [(f"hooks/{SECRET}", "https://"), (f"https://a/{SECRET}", "webhook_secret")]
)
def test_a_bad_webhook_is_refused_without_quoting_it(monkeypatch, url, cause):
    monkeypatch.setenv("HEMASTREAM_ALERTS_WEBHOOK_URL", url)
    with pytest.raises(InputError, match=cause) as refusal:
        load_settings()
    assert SECRET not in str(refusal.value)

"""The watchdog, with a real database and real receivers, on a clock that the test moves."""

import json
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from apprise.plugins.base import NotifyBase

from hemastream.runtime.serving.health import SILENT_AFTER, Heartbeat, store_heartbeats
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.tables import heartbeats
from hemastream_services.alert_feed.delivery.channels import open_channels
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.settings import AlertSettings
from hemastream_services.alert_feed.watchdog.checks import LAB_PATH, LabPath
from hemastream_services.alert_feed.watchdog.monitor import Watchdog
from hemastream_services.common.resources import Resources
from tests.alerts.receivers import Webhook, receiving

HOUR = 3600


class Site:
    def __init__(self, folder, webhook):
        self.folder, self.now = folder, datetime.now(UTC)
        self.database = Resources.open("alert-feed", folder).database
        self.hook = {"webhook_url": f"http://{webhook.address}", "webhook_secret": "secret"}
        self.report(*LAB_PATH)

    def start(self, shared=True, **settings):
        policy, client = Policy(AlertSettings(**self.hook | settings)), httpx.Client()
        path = LabPath(self.database, shared, policy.settings.probe_urls, client)
        state_file = self.folder / "watchdog.json"
        self.watchdog = Watchdog(policy, open_channels(policy), path.check, client, state_file)

    def report(self, *services, problem="", seconds_ago=-HOUR):
        moved_at = datetime.now(UTC) - timedelta(seconds=seconds_ago)
        beats = [Heartbeat(name, name, "test", moved_at, problem, None) for name in services]
        store_heartbeats(self.database, beats)

    def forget(self, service):
        with self.database.write() as connection:
            connection.execute(heartbeats.delete().where(heartbeats.c.service == service))

    def fall_silent(self, service):
        """Its instance has stored nothing for a while, though not yet long enough to stall."""
        self.forget(service)
        moved_at = datetime.now(UTC) - SILENT_AFTER
        store_heartbeats(self.database, [Heartbeat(service, service, "other", moved_at, "", None)])

    def wait(self, seconds, step=10):
        for _ in range(seconds // step):
            self.watchdog.check_once(self.now)
            self.now += timedelta(seconds=step)


@pytest.fixture
def site(data_dir, webhook, monkeypatch):
    monkeypatch.setattr(NotifyBase, "request_rate_per_sec", 0)
    return Site(data_dir, webhook)


@pytest.fixture
def other():
    with receiving(Webhook) as server:
        yield server


def reasons(webhook):
    return [body["reason"] for body in webhook.accepted()]


@pytest.mark.parametrize(
    "fail",
    [
        lambda site: site.report("aipal-scorer", problem="It failed on 25 messages in a row."),
        lambda site: site.report("aipal-scorer", seconds_ago=120),
        lambda site: site.forget("aipal-scorer"),
        lambda site: site.fall_silent("aipal-scorer"),
    ],
    ids=["halted", "stalled", "missing", "cut off"],
)
def test_a_fault_is_told_once_then_sparsely_and_again_when_it_is_over(site, webhook, fail):
    site.start()
    fail(site)
    site.wait(600)
    (told,) = webhook.accepted()
    assert (told["urgent"], list(told["faults"])) == (True, ["aipal-scorer"])
    site.wait(24 * HOUR, step=600)
    site.report("aipal-scorer")
    site.wait(60)
    assert reasons(webhook) == ["raised", *["escalated"] * 5, "retracted"]


def test_a_passing_fault_and_one_off_the_lab_path_wake_nobody(site, webhook):
    site.start()
    site.report("tile-qc", "lab-intake", problem="Restarting.")
    site.wait(20)
    site.report("lab-intake")
    site.wait(600)
    assert webhook.received == []


def test_a_fault_that_comes_and_goes_is_one_outage_and_a_second_fault_is_news(site, webhook):
    site.start()
    for problem in ["The broker cannot be reached.", ""] * 20:
        site.report("aipal-scorer", problem=problem)
        site.wait(10)
    assert reasons(webhook) == ["raised"]
    site.report("lab-intake", problem="Most values of a feed are unusable.")
    site.wait(60)
    assert webhook.accepted()[-1]["faults"] == {"lab-intake": "Most values of a feed are unusable."}


def test_a_second_failing_feed_is_reported_but_a_changed_count_is_not(site, webhook):
    site.start()
    moved_at = datetime.now(UTC) + timedelta(hours=1)
    for feeds in ({"A": "5 of 20"}, {"A": "9 of 20"}, {"A": "9 of 20", "B": "5 of 20"}):
        beat = Heartbeat("lab-intake", "lab-feeds", "test", moved_at, "Bad.", None, False, feeds)
        store_heartbeats(site.database, [beat])
        site.wait(60)
    assert [list(body["faults"]) for body in webhook.accepted()] == [["A"], ["A", "B"]]


def test_a_lost_database_is_told_and_so_is_the_cure_by_restart(site, webhook, tmp_path):
    working, site.database = site.database, Database(f"sqlite:///{tmp_path}/gone/state.db")
    site.start()
    site.wait(60)
    assert [list(body["faults"]) for body in webhook.accepted()] == [["database"]]
    site.database = working
    site.start()
    site.wait(60)
    assert reasons(webhook) == ["raised", "retracted"]


@pytest.mark.parametrize(("status", "doctors_hear"), [(200, []), (500, ["raised", "retracted"])])
def test_doctors_are_told_only_if_operations_cannot_be(site, webhook, other, status, doctors_hear):
    other.status = status
    site.start(operations_urls=f"json://{other.address}")
    site.forget("lab-intake")
    site.wait(60)
    site.report("lab-intake")
    site.wait(60)
    assert "lab-intake: It is not running." in other.received[0].json["message"]
    assert reasons(webhook) == doctors_hear


def test_a_failing_channel_is_told_to_one_that_works(site, webhook, mail):
    webhook.status = 500
    site.start(escalation_urls=f"mailto://{mail.address}?from=lab@example.org&to=a@example.org")
    site.report("alert-feed", problem="Deliveries are failing.")
    site.wait(120)
    assert [letter["subject"] for letter in mail.received] == [
        "Hemastream FAULT: results may not be paged"
    ]


def test_it_keeps_trying_while_no_channel_works(site, webhook):
    webhook.status = 500
    site.start()
    site.forget("lab-intake")
    site.wait(60)
    webhook.status = 200
    site.wait(120)
    assert reasons(webhook) == ["raised"]


def test_the_heartbeat_stops_at_the_first_sign_of_a_fault(site, other):
    site.start(heartbeat_url=f"http://{other.address}/ping")
    site.wait(60)
    site.report("lab-intake", problem="The disk is full.")
    site.wait(60)
    assert [call.path for call in other.received] == ["/ping"] * 2


def test_there_is_no_heartbeat_without_a_channel_or_word_of_every_service(site, webhook, other):
    heartbeat = {"heartbeat_url": f"http://{other.address}"}
    site.start(**heartbeat, webhook_url=None)
    site.wait(60)
    site.forget("lab-intake")
    site.start(**heartbeat, shared=False)
    site.wait(60)
    assert other.received == webhook.received == []


def test_a_service_with_its_own_database_is_watched_through_its_probe(site, webhook, other):
    site.forget("lab-intake")
    site.start(probe_urls={"lab-intake": f"http://{other.address}/readyz"})
    for problems in ({}, {"mllp": "not moving"}):
        other.answer = json.dumps({"ok": not problems, "problems": problems}).encode()
        site.wait(60)
    assert [body["faults"] for body in webhook.accepted()] == [{"mllp": "not moving"}]

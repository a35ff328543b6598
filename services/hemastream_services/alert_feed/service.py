"""The alert-feed and notifier stages, a sender for each channel, and the watchdog."""

from functools import partial

import httpx
import structlog
from prometheus_client import Gauge

from hemastream.runtime.delivery.sender import wake
from hemastream.runtime.process.loops import Worker
from hemastream.runtime.stages.service import Service
from hemastream.runtime.stages.stage import Stage, Timer, sink
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.stage import AlertFeed, escalation_due
from hemastream_services.alert_feed.alerts.state import STAGE, PatientAlerts
from hemastream_services.alert_feed.delivery import queue
from hemastream_services.alert_feed.delivery.channels import open_channels
from hemastream_services.alert_feed.delivery.channels.base import TIMEOUT_SECONDS
from hemastream_services.alert_feed.delivery.sender import PageSender, clean_up
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.settings import AlertSettings
from hemastream_services.alert_feed.watchdog.checks import LabPath
from hemastream_services.alert_feed.watchdog.monitor import Watchdog
from hemastream_services.common.announcing import announce
from hemastream_services.common.resources import Resources

UNACKNOWLEDGED = Gauge(
    "hemastream_unacknowledged_patients",
    "Patients with an alert that is waiting for a doctor to acknowledge it.",
    multiprocess_mode="mostrecent",
)

log = structlog.get_logger()


def build(settings: AlertSettings, resources: Resources) -> Service:
    resources.migrate(queue.MIGRATIONS)
    policy = Policy(settings)
    channels = {} if policy.silent else open_channels(policy)
    if policy.silent:
        log.warning("silent mode: alerts reach the console and page nobody")
    elif not channels:
        log.warning("no alert channel is set: alerts reach the console and page nobody")
    senders = [
        PageSender(name, resources.outbox, channel, settings.console_url)
        for name, channel in channels.items()
    ]
    feed = AlertFeed(Lifecycle(policy))
    workers: dict[str, Worker] = {f"send-{sender.name}": sender.run for sender in senders}
    workers["tidy-deliveries"] = partial(clean_up, resources.outbox, list(channels))
    workers["announce-alerts"] = partial(announce, resources.outbox, policy.in_force)
    workers["watchdog"] = _watchdog(policy, resources).run
    return Service(
        stages={
            STAGE: Stage(feed.handle, PatientAlerts, Timer(escalation_due, UNACKNOWLEDGED)),
            "notifier": sink(queue.enqueue, after_commit=partial(wake, senders)),
        },
        workers=workers,
    )


def _watchdog(policy: Policy, resources: Resources) -> Watchdog:
    client = httpx.Client(timeout=TIMEOUT_SECONDS)
    shared = resources.embedded or not resources.database.is_sqlite
    probe_urls = {str(name): url for name, url in policy.settings.probe_urls.items()}
    path = LabPath(resources.database, shared, probe_urls, client)
    # It has channels of its own, since a channel sends one notice at a time.
    channels = open_channels(policy)
    return Watchdog(policy, channels, path.check, client, resources.data_dir / "watchdog.json")

"""The alert-feed and notifier stages, and a sender for each channel."""

from functools import partial

import structlog
from prometheus_client import Gauge

from hemastream.runtime.loops import Worker
from hemastream.runtime.service import Service
from hemastream.runtime.stage import Stage, Timer, sink
from hemastream_services.alert_feed import deliveries
from hemastream_services.alert_feed.channels import open_channels
from hemastream_services.alert_feed.feed import AlertFeed, escalation_due
from hemastream_services.alert_feed.lifecycle import Lifecycle
from hemastream_services.alert_feed.policy import Policy
from hemastream_services.alert_feed.sending import Sender, tidy
from hemastream_services.alert_feed.settings import AlertSettings
from hemastream_services.alert_feed.state import PatientAlerts
from hemastream_services.resources import Resources

UNACKNOWLEDGED = Gauge(
    "hemastream_unacknowledged_patients",
    "Patients with an alert that is waiting to be acknowledged.",
    multiprocess_mode="mostrecent",
)

log = structlog.get_logger()


def build(settings: AlertSettings, resources: Resources) -> Service:
    resources.migrate(deliveries.MIGRATIONS)
    policy = Policy.of(settings)
    channels = open_channels(policy)
    if not channels:
        log.warning("no alert channel is set: alerts reach the console and page nobody")
    senders = [Sender(name, channel, resources.outbox) for name, channel in channels.items()]

    def wake_senders() -> None:
        for sender in senders:
            sender.doorbell.ring()

    feed = AlertFeed(Lifecycle(policy))
    workers: dict[str, Worker] = {f"send-{sender.name}": sender.run for sender in senders}
    return Service(
        stages={
            "alert-feed": Stage(feed.handle, PatientAlerts, Timer(escalation_due, UNACKNOWLEDGED)),
            "notifier": sink(deliveries.enqueue, after_commit=wake_senders),
        },
        workers=workers | {"tidy-deliveries": partial(tidy, resources.outbox, list(channels))},
    )

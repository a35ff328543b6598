"""The lab chain as a user could build it on Quix Streams, with our functions doing the work.

Each hop is a process. State is in RocksDB with a changelog, and the two stateful hops are
exactly-once. It does less than Hemastream: it has no console, ledger, dead letters or timers, and
it calls the webhook directly, with no queue, retry or receipt.
"""

import socket
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from threading import Thread

from quixstreams import Application
from quixstreams.models import TopicConfig

from benchmarks.streams import lab_stages
from hemastream.labs.intake.files import stream_results
from hemastream.labs.intake.hl7.reader import read_hl7
from hemastream.labs.intake.hl7.syntax import parse_message
from hemastream.labs.intake.results.arrival import Arrival
from hemastream_schemas.alerts import Notification
from hemastream_schemas.codec import decode, encode
from hemastream_schemas.topics import LAB_ALERTS, LAB_RESULTS, LAB_SCORES
from hemastream_services.aipal_scorer.service import PatientResults
from hemastream_services.alert_feed.alerts.state import PatientAlerts
from hemastream_services.alert_feed.delivery.channels.webhook import open_webhook
from hemastream_services.alert_feed.delivery.wording import of_notification
from hemastream_services.common.mllp import Deframer, framed
from hemastream_services.lab_intake.settings import IntakeSettings

PARTITIONS = 4


class Hop:
    def __init__(self, name, commit_seconds, broker, folder, mllp_port, webhook_url):
        self.folder, self.mllp_port, self.webhook_url = Path(folder), int(mllp_port), webhook_url
        group, interval = f"{self.folder.name}-{name}", float(commit_seconds)
        linger_ms = 20 if interval > 0.1 else 0
        quick = {"socket.nagle.disable": True, "retry.backoff.ms": 1}
        self.app = Application(
            broker,
            consumer_group=group,
            auto_offset_reset="earliest",
            processing_guarantee="exactly-once",
            state_dir=self.folder / name,
            commit_interval=interval,
            consumer_poll_timeout=interval / 4,  # A commit can be late by one empty poll.
            # With static membership, a restart need not wait for its old session to end.
            consumer_extra_config=quick
            | {"group.instance.id": group, "fetch.queue.backoff.ms": 10, "fetch.wait.max.ms": 100},
            producer_extra_config=quick | {"linger.ms": linger_ms, "enable.idempotence": True},
            loglevel="ERROR",
        )

    def topic(self, ours):
        return self.app.topic(
            f"{self.folder.name}.{ours.name}",
            value_serializer="bytes",
            value_deserializer="bytes",
            config=TopicConfig(num_partitions=PARTITIONS, replication_factor=1),
        )

    def keyed(self, source, handle, state_type):
        """A stream of the messages that one of our stages sends."""

        def apply(value, store):
            stored = store.get_bytes("state")
            state = state_type.model_validate_json(stored) if stored else None
            outcome = handle(decode(source, value), state)
            if outcome.state is not None:
                store.set_bytes("state", outcome.state.model_dump_json().encode())
            return outcome.messages

        return self.app.dataframe(self.topic(source)).apply(apply, stateful=True, expand=True)

    def intake(self):
        topic, producer = self.topic(LAB_RESULTS).name, self.app.get_producer()

        def publish(results):
            for result in results:
                producer.produce(topic, encode(result), result.key)
            assert producer.flush() == 0

        Thread(target=_watch, args=(self.folder / "labs", publish), daemon=True).start()
        _serve_mllp(self.mllp_port, publish)

    def score(self):
        scores = self.keyed(LAB_RESULTS, lab_stages.scorer(self.folder).handle, PatientResults)
        scores.apply(encode).to_topic(self.topic(LAB_SCORES))
        self.app.run()

    def alert(self):
        feed = lab_stages.alert_feed(self.webhook_url)
        settings = feed.lifecycle.policy.settings
        webhook = open_webhook(settings.webhook_url, settings.webhook_secret)

        def page_or_keep(message):
            if isinstance(message, Notification):
                webhook.send(of_notification(message, settings.console_url))
                return []
            return [encode(message)]

        sent = self.keyed(LAB_SCORES, feed.handle, PatientAlerts)
        sent.apply(page_or_keep, expand=True).to_topic(self.topic(LAB_ALERTS))
        self.app.run()


def _watch(folder, publish):
    """It gives a file as long to be written as Hemastream does."""
    seen = set()
    while True:
        for file in set(folder.iterdir()) - seen:
            seen.add(file)
            time.sleep(IntakeSettings().quiet_seconds)
            publish(stream_results(file, {}, Arrival(datetime.now(UTC))))
        time.sleep(0.05)


def _serve_mllp(port, publish):
    """A message is acknowledged once the broker has it."""
    with socket.create_server(("127.0.0.1", port)) as listener:
        while True:
            frames = Deframer()
            with listener.accept()[0] as connection:
                while data := connection.recv(2**16):
                    for segments in map(parse_message, frames.feed(data)):
                        publish(read_hl7(segments, {}, Arrival(datetime.now(UTC))))
                        answer = f"MSH|^~\\&|||||||ACK||P|2.5.1\rMSA|AA|{segments[0].text(10)}\r"
                        connection.sendall(framed(answer.encode()))


if __name__ == "__main__":
    getattr(Hop(*sys.argv[1:]), sys.argv[1])()

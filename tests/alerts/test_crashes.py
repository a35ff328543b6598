"""`hemastream run`, killed at random moments while results and acknowledgements arrive."""

import os
import random
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from threading import Timer

import pytest
from sqlalchemy import Connection, select

from hemastream_services.alert_feed.delivery.queue import deliveries
from hemastream_services.cli.console_store import open_console
from hemastream_services.console.store.labs import alerts as store
from tests.servers.server import free_port, listening
from tests.support.command import HEMASTREAM
from tests.support.waiting import wait_until

KILLS = int(os.environ.get("HEMASTREAM_TEST_KILLS", "2"))
PATIENTS = [f"SIM-{number:03}" for number in range(8 * KILLS)]
WITH_APL = PATIENTS[::2]
ACKNOWLEDGED = WITH_APL[::2]

# LOINC code, unit, a normal value and one of APL.
COUNT = [
    ("6690-2", "10*9/L", 7, 1.5),
    ("718-7", "g/L", 140, 85),
    ("787-2", "fL", 90, 88),
    ("786-4", "g/L", 335, 355),
    ("777-3", "10*9/L", 250, 18),
    ("751-8", "10*9/L", 4.4, 0.3),
    ("731-0", "10*9/L", 2, 0.7),
    ("742-7", "10*9/L", 0.5, 0.05),
]
COAGULATION = [("3255-7", "g/L", 3, 0.8), ("5894-1", "%", 100, 55)]


def oru(patient, order, panel):
    now = f"{datetime.now(UTC):%Y%m%d%H%M%S%z}"
    segments = [
        f"MSH|^~\\&|LIS|SIM|||{now}||ORU^R01|{patient}-{order}|P|2.5.1",
        f"PID|1||{patient}^^^SIM||||19840101",
        f"OBR|1||{patient}-{order}|panel|||{now}",
    ]
    for place, (code, unit, normal, apl) in enumerate(panel, start=1):
        value = apl if patient in WITH_APL else normal
        segments.append(f"OBX|{place}|NM|{code}^^LN||{value}|{unit}|||||F")
    return b"\x0b" + "\r".join(segments).encode() + b"\r\x1c\r"


class Hospital:
    """Like a laboratory system, it sends each message again until it is acknowledged."""

    def __init__(self, port):
        self.port = port
        self.unsent = [
            oru(patient, order, panel)
            for patient in PATIENTS
            for order, panel in enumerate([COUNT, COAGULATION])
        ]
        self.console = open_console()
        self.acknowledged = set()

    def send_one(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port), 30) as link:
            link.sendall(self.unsent[0])
            if b"MSA|AA" in link.recv(4096):
                del self.unsent[0]

    def admit_until_paged(self, webhook):
        pages = len(webhook.received)
        for _ in range(min(4, len(self.unsent))):  # One patient with APL, and one without.
            self.send_one()
        wait_until(lambda: len(webhook.received) > pages)

    def acknowledge_what_is_due(self):
        """Once each: nobody would think to do it again."""
        for patient, alert in self.alerts().items():
            due = patient in ACKNOWLEDGED and alert.action == "apl_alert"
            if due and patient not in self.acknowledged:
                outbox = self.console.outbox
                store.acknowledge(outbox, alert, alert.revision, "on-call", "under_review", "")
                self.acknowledged.add(patient)

    def work(self):
        """Returns whether all is done."""
        if self.unsent:
            self.send_one()
        self.acknowledge_what_is_due()
        return not self.unsent and len(self.acknowledged) == len(ACKNOWLEDGED)

    def read(self, query, *arguments):
        with self.console.database.read() as connection:
            return list(query(connection, *arguments))

    def alerts(self):
        return {alert.patient.id: alert for alert in self.read(store.list_alerts)}


@pytest.fixture
def hospital(webhook, monkeypatch):
    port = free_port()
    for name, value in {
        "INTAKE_MLLP_PORT": port,
        "CONSOLE_PORT": free_port(),
        "METRICS_PORT": free_port(),
        "ALERTS_WEBHOOK_URL": f"http://{webhook.address}/",
        "ALERTS_WEBHOOK_SECRET": "for-signing",
        "ALERTS_ESCALATE_AFTER_MINUTES": 0.015,
    }.items():
        monkeypatch.setenv(f"HEMASTREAM_{name}", str(value))
    return Hospital(port)


@contextmanager
def running(hospital):
    process = subprocess.Popen([HEMASTREAM, "run"], start_new_session=True)
    try:
        wait_until(lambda: listening(hospital.port))
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
        wait_until(lambda: not listening(hospital.port))


def test_kill_9_loses_no_result_alert_acknowledgement_or_escalation(hospital, webhook):
    chance = random.Random(4)
    for _ in range(KILLS):
        with running(hospital) as process:
            # A kill during start-up would interrupt nothing, so each waits for a new page.
            hospital.admit_until_paged(webhook)
            Timer(chance.uniform(0.05, 0.3), os.killpg, [process.pid, signal.SIGKILL]).start()
            while process.poll() is None:
                hospital.work()
                time.sleep(0.03)

    with running(hospital):
        wait_until(hospital.work)
        before = {patient: alert.escalations for patient, alert in hospital.alerts().items()}

        def settled():
            alerts = hospital.alerts()
            return len(hospital.read(store.list_scores)) == len(PATIENTS) and all(
                (alert := alerts.get(patient))
                and alert.action == "apl_alert"
                and (
                    alert.status == "acknowledged"
                    if patient in ACKNOWLEDGED
                    else alert.escalations > before.get(patient, 0)
                )
                for patient in WITH_APL
            )

        wait_until(settled)
        alerts = hospital.read(store.list_alerts)
        wait_until(lambda: all(is_told(alert, hospital, webhook) for alert in alerts))

    assert sorted(alert.patient.id for alert in alerts) == WITH_APL
    assert all("Fibrinogen_g_L" in s.assessment.values for s in hospital.read(store.list_scores))
    for alert in hospital.read(store.list_alerts):
        history = [event.what for event in hospital.read(store.history_of, alert.alert_id)]
        assert len(history) == alert.revision
        assert history.count("raised") == 1
        assert history.count("escalated") == alert.escalations
        assert history.count("acknowledged") == (alert.patient.id in ACKNOWLEDGED)


def is_told(alert, hospital, webhook):
    """Every reminder must be queued, but a later one or an acknowledgement may overtake it."""
    heard = [body for body in webhook.accepted() if body["alert_id"] == alert.alert_id]
    if not any((body["reason"], body["action"]) == ("raised", "apl_alert") for body in heard):
        return False
    reminded = [body["escalations"] for body in heard if body["reason"] == "escalated"]
    if alert.status == "open" and max(reminded, default=0) < alert.escalations:
        return False
    queued = select(deliveries.c.id).where(
        deliveries.c.alert_id == alert.alert_id,
        deliveries.c.reason == "escalated",
        deliveries.c.revision <= alert.revision,
    )
    return len(hospital.read(Connection.scalars, queued)) == alert.escalations

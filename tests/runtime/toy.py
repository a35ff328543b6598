"""A two-stage pipeline that the contract suite runs on every runner and database.

`counter` counts a patient's distinct results and passes each on; `collector` keeps what it gets.
A result's `visit` tells the counter how to misbehave.
"""

import os
import signal
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial

from prometheus_client import Gauge

from hemastream.errors import InputError
from hemastream.runtime.embedded.runner import EmbeddedRunner
from hemastream.runtime.kafka.broker.settings import KafkaSettings
from hemastream.runtime.kafka.runner import KafkaRunner
from hemastream.runtime.serving.host import Host
from hemastream.runtime.stages.service import Route, Service
from hemastream.runtime.stages.stage import Outcome, Stage, State, Timer, sink
from hemastream.runtime.storage import tables
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.outbox import Outbox
from hemastream.runtime.storage.schema import migrate
from hemastream_schemas.alerts import Acknowledgement, EscalationDue
from hemastream_schemas.base import Patient
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_schemas.results import LabResult
from hemastream_schemas.topics import DEAD_LETTERS, LAB_ALERT_EVENTS, LAB_RESULTS

ROUTES = (
    Route("counter", "toy", (LAB_RESULTS,), (LAB_ALERT_EVENTS,)),
    Route("collector", "toy", (LAB_ALERT_EVENTS, DEAD_LETTERS), ()),
)
PENDING = Gauge("toy_pending", "Timers that are set.", registry=None)
NOON = datetime(2027, 1, 1, 12, tzinfo=UTC)


class Seen(State):
    ids: tuple[str, ...] = ()


def result(number, patient="P", visit=None):
    return LabResult(
        id=f"{patient}-{number}",
        patient=Patient(id=patient),
        visit=visit,
        observations=(),
        received_at=NOON,
    )


def count(outages, message, state):
    state = state or Seen(patient=message.patient)
    if message.visit == "refuse":
        raise InputError("Refused on purpose.")
    if message.visit == "bug":
        raise KeyError(message.patient.id)
    if message.visit == "kill":
        os.kill(os.getpid(), signal.SIGKILL)
    if message.visit == "outage" and outages:
        raise outages.pop()
    if message.id in state.ids:
        return Outcome()
    due_at = NOON + timedelta(minutes=1) if message.visit == "timer" else state.due_at
    state = state.model_copy(update={"ids": (*state.ids, message.id), "due_at": due_at})
    counted = Acknowledgement(
        id=message.id,
        alert_id="",
        patient=message.patient,
        seen_revision=len(state.ids),
        by="counter",
        at=NOON,
    )
    return Outcome(state, [counted])


def ring(state, now):
    return EscalationDue(id=f"due-{state.patient.id}", patient=state.patient, fired_at=now)


@dataclass
class Toy:
    database_url: str
    kafka: KafkaSettings | None
    collected: list = field(default_factory=list)
    outages: list = field(default_factory=list)
    hosts: list = field(default_factory=list)

    def __post_init__(self):
        self.database = Database(self.database_url)
        migrate(self.database, "runtime", tables.MIGRATIONS)
        self.outbox = Outbox(self.database, "toy")

    def start(self):
        host = Host(self.database, f"instance-{len(self.hosts)}")
        self.outbox = Outbox(self.database, "toy")
        stages = {
            "counter": Stage(partial(count, self.outages), Seen, Timer(ring, PENDING)),
            "collector": sink(lambda _, messages: self.collected.extend(messages)),
        }
        runner = KafkaRunner(self.kafka, ROUTES) if self.kafka else EmbeddedRunner(ROUTES)
        runner.start(host, Service(stages), self.outbox)
        self.hosts.append(host)
        return host

    def stop(self):
        for host in self.hosts:
            host.stopping.set()
        codes = [host.wait() for host in self.hosts]
        self.hosts.clear()
        return codes

    def received(self, kind):
        """By id, as any real sink stores them: delivery is at least once."""
        return {each.id: each for each in list(self.collected) if isinstance(each, kind)}

    def counts(self):
        return {key: each.seen_revision for key, each in self.received(Acknowledgement).items()}

    def letters(self):
        return list(self.received(DeadLetter).values())

"""Runs the service on a real database and real sockets, and shows what it published."""

import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from sqlalchemy import select

from hemastream.labs.intake.vocabulary.site import NO_SITES
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.storage.tables import log
from hemastream_schemas.codec import decode
from hemastream_schemas.topics import DEAD_LETTERS, LAB_FEEDS, LAB_ORDERS, LAB_PATIENTS, LAB_RESULTS
from hemastream_services.common.resources import Resources
from hemastream_services.lab_intake.publisher import IntakePublisher
from hemastream_services.lab_intake.service import build
from hemastream_services.lab_intake.settings import IntakeSettings
from tests.servers.server import listening
from tests.support.waiting import wait_until

TOKEN = "a-token-only-for-tests"


def wait_for_port(port):
    wait_until(lambda: listening(port))


class Intake:
    def __init__(self, data_dir):
        self.resources = Resources.open("lab-intake", data_dir)
        self.folder = data_dir / "inbox" / "labs"
        self.loops = {}

    @contextmanager
    def running(self, **settings):
        settings = {"mllp_enabled": "mllp_port" in settings, "quiet_seconds": 0.05} | settings
        workers = build(IntakeSettings(**settings), self.resources).workers
        stopping = Event()
        self.loops = {name: Loop(name, stopping) for name in workers}
        threads = [self.loops[name].start(worker) for name, worker in workers.items()]
        try:
            for port in settings.keys() & {"mllp_port", "fhir_port"}:
                wait_for_port(settings[port])
            yield self
        finally:
            stopping.set()
            for thread in threads:
                thread.join()

    def publisher(self, sites=NO_SITES):
        return IntakePublisher.open(self.resources, sites)

    def summaries(self):
        return self._published(LAB_FEEDS)

    def results(self):
        return self._published(LAB_RESULTS)

    def events(self):
        return self._published(LAB_PATIENTS)

    def orders(self):
        return self._published(LAB_ORDERS)

    def dead_letters(self):
        return self._published(DEAD_LETTERS)

    def _published(self, topic):
        query = select(log.c.value).where(log.c.topic == topic.name).order_by(log.c.position)
        with self.resources.database.read() as connection:
            return [decode(topic, value) for value in connection.scalars(query)]


if __name__ == "__main__":
    ports = {"mllp_port": int(sys.argv[2]), "fhir_port": int(sys.argv[3])}
    with Intake(Path(sys.argv[1])).running(fhir_token=TOKEN, **ports):
        sys.stdin.read()

"""What a row needs of a running set-up: its inputs, its pages and what it has stored."""

import time
from contextlib import contextmanager, suppress

import psutil
from sqlalchemy import select

from benchmarks.traffic import deliver, stored
from hemastream_services.console.store import tables
from tests.support.waiting import wait_until

PATIENCE_SECONDS = 120


class Pages:
    """Takes the place of a webhook receiver's list of calls, and notes when each patient's came."""

    def __init__(self, receiver):
        self._first, self._expected = {}, {}
        receiver.received = self

    def append(self, call):
        moment, page = time.perf_counter(), call.json
        if "patient" in page:  # The watchdog's notices name none.
            self._first.setdefault(page["patient"]["id"], (moment, page["action"]))

    def wait_for(self, pages):
        """When each arrived. Exactly the expected patients must be paged, each as expected."""
        self._expected |= pages
        wait_until(lambda: len(self._first) >= len(self._expected), PATIENCE_SECONDS, pause=0.01)
        paged = {patient: action for patient, (_, action) in self._first.items()}
        assert paged == self._expected, paged.items() ^ self._expected.items()
        self.last_at = max(moment for moment, _ in self._first.values())
        return {patient: self._first[patient][0] for patient in pages}


class Product:
    """Hemastream itself."""

    def __init__(self, installation, servers, fhir_port, fhir_token):
        self._site, self._servers, self.flow = installation, servers, self
        self.fhir_port, self.fhir_token = fhir_port, fhir_token
        self.lab_inbox, self.flow_inbox = installation.lab_inbox, installation.flow_inbox
        self.mllp_port, self.pages = installation.mllp_port, Pages(installation.pager)

    @contextmanager
    def storing(self, admissions):
        """Waits for the console to have them. It asks only after the pages, which cost nothing."""
        goal = stored(self._site, tables.admissions) + admissions
        yield
        self.finished_at = self._wait_for(tables.admissions, goal, pause=0.05)

    def reports(self):
        return stored(self._site, tables.cases)

    def wait_for_reports(self, goal, pause=0.1):
        finished_at = self._wait_for(tables.cases, goal, pause)
        with self._site.database.read() as connection:
            assert set(connection.scalars(select(tables.cases.c.status))) == {"complete"}
        return finished_at

    def seconds_to_report(self, cases, pause=0.1):
        goal, started = self.reports() + len(cases), time.perf_counter()
        deliver((file for files in cases for file in files), self.flow_inbox)
        return self.wait_for_reports(goal, pause) - started

    def restart_scorer(self):
        self._site.processes["aipal-scorer"].kill()
        self._site.processes["aipal-scorer"].start()

    def stop(self, *services):
        for name in services:
            self._site.processes.pop(name).kill()

    def processor_seconds(self):
        pids = {name: process.pid for name, process in self._site.processes.items()}
        return processor_seconds(pids | self._servers.pids)

    def _wait_for(self, table, goal, pause):
        wait_until(lambda: stored(self._site, table) >= goal, PATIENCE_SECONDS, pause)
        finished_at = time.perf_counter()
        assert not stored(self._site, tables.dead_letters), "some input became a dead letter"
        return finished_at


def processor_seconds(pids):
    """Of each process with its children, and of the benchmark itself."""
    seconds = dict.fromkeys(pids, 0.0)
    for name, pid in pids.items():
        parent = psutil.Process(pid)
        for process in (parent, *parent.children(recursive=True)):
            with suppress(psutil.NoSuchProcess):
                seconds[name] += sum(process.cpu_times()[:4])
    return seconds | {"load generator": time.process_time()}

"""Starts each set-up. Each yields running sites, with the rows to measure on them."""

import shutil
import time
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cached_property, partial
from secrets import token_hex

from benchmarks.measuring import duration
from benchmarks.streams.quix_site import running_peer
from benchmarks.streams.rows import lab_backlog
from benchmarks.streams.sites import Product
from benchmarks.traffic import send
from tests.deployment.installation import installed
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.servers.server import free_port

# A hop of the peer shows its output only when it commits, so each row needs its own interval.
BACKLOG_COMMIT_SECONDS = 0.5
LATENCY_COMMIT_SECONDS = 0.02


class Servers(ExitStack):
    """One broker and one database for all set-ups, each started when first needed."""

    def __init__(self, folder, inputs, peer_commits):
        super().__init__()
        self.peer_commits = peer_commits
        self.folder, self.inputs, self.pids = folder, inputs, {}

    @cached_property
    def kafka(self):
        return self._start("broker", Kafka())

    @cached_property
    def postgres(self):
        return self._start("PostgreSQL", Postgres())

    def _start(self, name, server):
        self.pids[name] = self.enter_context(server).process.pid
        return server


def ours(servers, rows, uses=()):
    if rows:
        with _product(servers, uses, any(row.needs_flow for row in rows)) as site:
            yield _warmed_up(site, servers.inputs), rows


def quix(servers, rows):
    """It is started anew for each row, with the settings that suit that row best.

    Its flow load is our own flow services and console, on the same broker.
    """
    for row, seconds in _with_commit_intervals(rows, servers.peer_commits):
        print(f"With a commit every {duration(seconds)}:")
        on_kafka = _product(servers, ("kafka", "postgres"), with_flow=True)
        with on_kafka if row.needs_flow else nullcontext() as flow:
            if flow:
                flow.stop("lab-intake", "aipal-scorer", "alert-feed")
            with running_peer(servers, seconds, flow) as site:
                yield _warmed_up(site, servers.inputs), [row]


def _with_commit_intervals(rows, chosen):
    for row in rows:
        best = BACKLOG_COMMIT_SECONDS if row.measure is lab_backlog else LATENCY_COMMIT_SECONDS
        yield from ((row, seconds) for seconds in chosen or [best])


@contextmanager
def _product(servers, uses, with_flow):
    folder, inputs = servers.folder / token_hex(4), servers.inputs
    fhir_port, fhir_token = free_port(), token_hex(16)
    settings = {
        "INTAKE_FHIR_PORT": fhir_port,
        "INTAKE_FHIR_TOKEN": fhir_token,
        "ALERTS_INCLUDE_PATIENT_DETAILS": True,
    }
    chosen = {name: getattr(servers, name) for name in uses}
    with installed(folder, with_flow and inputs.flow_model, **chosen, **settings) as installation:
        site = Product(installation, servers, fhir_port, fhir_token)
        if with_flow:
            site.seconds_to_report(inputs.first_case)
        yield site
    shutil.rmtree(folder, ignore_errors=True)


def _warmed_up(site, inputs):
    with site.storing(admissions=inputs.warm_up.count):
        send(
            site.mllp_port,
            ((time.perf_counter(), each) for each in inputs.warm_up.messages.items()),
        )
        site.pages.wait_for(inputs.warm_up.pages)
    return site


SETUPS = {
    "embedded": ours,
    "kafka": partial(ours, uses=("kafka", "postgres")),
    "kafka-sqlite": partial(ours, uses=("kafka",)),
    "quix": quix,
}

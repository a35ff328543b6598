"""Real processes end to end: on Kafka with either database, then embedded."""

import asyncio
import os
import sys
import time

import httpx
import psutil
from hl7.client import MLLPClient

from benchmarks import faust_peer
from benchmarks.measuring import flow_model, scratch, show_latencies
from benchmarks.traffic import (
    REALISTIC_MIX,
    TESTS,
    TimedCalls,
    deliver,
    hl7_messages,
    paced,
    staged_cases,
    stored,
)
from hemastream.labs.simulation import simulate_patients, write_patients
from hemastream_services.console.store.tables import admissions, cases
from tests.deployment.installation import installed
from tests.intake.messages import bundle, observation, person
from tests.servers.kafka import Kafka
from tests.servers.postgres import Postgres
from tests.servers.server import HOST, free_port

FHIR_TOKEN = "a-token-for-benchmarks"
ONE_IN_TEN_HAS_APL = {"inpatient": 9, "APL": 1}


def lab_backlog(site, folder, count, seed, peer):
    table = write_patients(simulate_patients(count, seed, REALISTIC_MIX), folder / f"{seed}.csv")
    goal, started = stored(site, admissions) + count, time.perf_counter()
    deliver([table], site.lab_inbox)
    site.wait_until(lambda: stored(site, admissions) >= goal)
    rate = count / (time.perf_counter() - started)
    print(f"Backlog of {count:,} results: {rate:,.0f}/s; {rate / peer:.1f}x the peer", flush=True)


def alert_latency(site, what, seed):
    """From the moment a result is due to be sent over MLLP until its webhook call arrives."""
    site.pager.received, sent = TimedCalls(), {}
    goal, cpu = stored(site, admissions) + 2_000, psutil.cpu_times()
    with MLLPClient(HOST, site.mllp_port) as client:
        for due, (patient, message) in paced(
            hl7_messages(2_000, seed, ONE_IN_TEN_HAS_APL).items(), 100
        ):
            sent[patient] = due
            assert b"MSA|AA" in client.send_message(message)
    idle = (psutil.cpu_times().idle - cpu.idle) / (sum(psutil.cpu_times()) - sum(cpu))
    site.wait_until(lambda: stored(site, admissions) >= goal)
    time.sleep(1)
    paged = site.pager.received.first_by_patient(site)
    delays = [moment - sent[patient] for patient, moment in paged.items() if patient in sent]
    show_latencies(f"Result to webhook at 100 results/s, {what}", delays)
    print(f"  the processors were {1 - idle:.0%} busy")


def fhir_latency(port):
    delays, headers = [], {"Authorization": f"Bearer {FHIR_TOKEN}"}
    with httpx.Client(headers=headers, trust_env=False) as client:
        for patient in simulate_patients(300, 945, REALISTIC_MIX):
            name = patient["id"]
            values = [
                observation(code, patient[n], unit, name) for n, (code, unit) in TESTS.items()
            ]
            answer = client.post(
                f"http://{HOST}:{port}/fhir", json=bundle(person(name, name), *values)
            )
            delays.append(answer.raise_for_status().elapsed.total_seconds())
    show_latencies("FHIR bundle over HTTP, until stored and answered", delays)


def report_latency(site, staged):
    delays = []
    for files in staged:
        goal, started = stored(site, cases) + 1, time.perf_counter()
        deliver(files, site.flow_inbox)
        site.wait_until(lambda goal=goal: stored(site, cases) >= goal, pause=0.01)
        delays.append(time.perf_counter() - started)
    show_latencies("All three tubes at once to report stored", delays[1:])


def flow_backlog(site, staged, meanwhile=None):
    goal, started = stored(site, cases) + len(staged), time.perf_counter()
    deliver([file for files in staged for file in files], site.flow_inbox)
    if meanwhile:
        meanwhile()
        print(f"  {goal - stored(site, cases)} cases were still waiting at the end")
    site.wait_until(lambda: stored(site, cases) >= goal)
    if not meanwhile:
        print(
            f"Backlog of {len(staged)} cases: {len(staged) / (time.perf_counter() - started):.1f}/s"
        )


def measure(folder, model, staged, peer, **servers):
    print(f"-- {folder.name}")
    port = free_port()
    os.environ.update(
        HEMASTREAM_INTAKE_FHIR_TOKEN=FHIR_TOKEN, HEMASTREAM_INTAKE_FHIR_PORT=str(port)
    )
    with installed(folder, model, **servers) as site:
        lab_backlog(site, folder, 2_000, 941, peer)
        lab_backlog(site, folder, 20_000, 942, peer)
        fhir_latency(port)
        report_latency(site, staged[:51])
        flow_backlog(site, staged[51:120])
        alert_latency(site, "alone", 943)
        flow_backlog(site, staged[120:], lambda: alert_latency(site, "flow backed up", 944))


def main(folder, setups):
    model, staged = flow_model(folder), staged_cases(folder / "staged", 500, seed=940)
    with Kafka() as kafka:
        peer = asyncio.run(faust_peer.results_per_second(kafka.address, folder))
        print(f"Peer, a plain Faust agent: {peer:.1f} results/s")
        if "kafka-sqlite" in setups:
            measure(folder / "kafka-sqlite", model, staged[:280], peer, kafka=kafka)
        if "kafka-postgresql" in setups:
            with Postgres() as postgres:
                servers = {"kafka": kafka, "postgres": postgres}
                measure(folder / "kafka-postgresql", model, staged[:170], peer, **servers)
    if "embedded" in setups:
        measure(folder / "embedded", model, staged, peer)


if __name__ == "__main__":
    with scratch() as folder:
        main(folder, sys.argv[1:] or ("kafka-sqlite", "kafka-postgresql", "embedded"))

"""The measurements. A clock stops only when all the work is stored and every page has arrived."""

import time
from collections.abc import Callable
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from operator import attrgetter
from typing import NamedTuple

import psutil

from benchmarks.measuring import duration, show_latencies
from benchmarks.streams.inputs import RESULTS_PER_SECOND
from benchmarks.traffic import deliver, paced, send
from tests.servers.server import HOST

OURS = ("embedded", "kafka", "kafka-sqlite")
ALL = (*OURS, "quix")


def lab_backlog(site, results):
    with processor_time(site, results.count), site.storing(admissions=results.count):
        started = time.perf_counter()
        deliver([results.table], site.lab_inbox)
        paged = site.pages.wait_for(results.pages)
    seconds = site.finished_at - started
    print(
        f"Backlog of {results.count:,} results: {results.count / seconds:,.0f}/s; "
        f"the last of {len(paged)} pages came after {duration(max(paged.values()) - started)}"
    )


def latency(site, results, what="alone"):
    """From the moment a result is due to be sent over MLLP until its webhook call arrives."""
    with processor_time(site, results.count), site.storing(admissions=results.count):
        due = send(site.mllp_port, paced(results.messages.items(), RESULTS_PER_SECOND))
        paged = site.pages.wait_for(results.pages)
    delays = [moment - due[patient] for patient, moment in paged.items()]
    show_latencies(f"Result to page at {RESULTS_PER_SECOND}/s, {what}", delays)


def latency_beside_flow(site, work):
    """It leaves cases waiting, so no row can follow it."""
    results, cases = work
    flow, before = site.flow, site.flow.reports()
    deliver((file for files in cases for file in files), flow.flow_inbox)
    flow.wait_for_reports(before + 1)
    first, started = flow.reports(), time.perf_counter()
    latency(site, results, "flow backed up")
    last, seconds = flow.reports(), time.perf_counter() - started
    waiting = before + len(cases) - last
    assert waiting > 0, "flow ran dry, so that figure is void: raise FASTEST_CASES_PER_SECOND"
    print(f"  flow went on at {(last - first) / seconds:.1f} cases/s; {waiting} were still waiting")


def failover(site, results):
    """The scorer is killed and started again at once, as Compose would do."""
    with site.storing(admissions=results.count):
        killed = time.perf_counter()
        site.restart_scorer()
        send(site.mllp_port, ((killed, each) for each in results.messages.items()))
        paged = site.pages.wait_for(results.pages)
    print(f"Scorer killed until all pages resume: {duration(max(paged.values()) - killed)}")


def fhir(site, bundles):
    delays = []
    headers = {"Authorization": f"Bearer {site.fhir_token}", "Content-Type": "application/json"}
    with site.storing(admissions=len(bundles)), closing(HTTPConnection(HOST, site.fhir_port)) as to:
        for bundle in bundles:
            started = time.perf_counter()
            to.request("POST", "/fhir", bundle, headers)
            answer = to.getresponse()
            text = answer.read()
            delays.append(time.perf_counter() - started)
            assert answer.status == 200, text
    show_latencies("FHIR bundle over HTTP, until stored and answered", delays)


def report_latency(site, cases):
    delays = [site.seconds_to_report([files], pause=0.01) for files in cases]
    show_latencies("All three tubes at once to report stored", delays)


def case_backlog(site, cases):
    with processor_time(site, len(cases)):
        seconds = site.seconds_to_report(cases)
    print(f"Backlog of {len(cases)} cases: {len(cases) / seconds:.1f}/s")


@contextmanager
def processor_time(site, count):
    """Prints where the processors' time went, for each of `count` results or cases."""
    machine, before = psutil.cpu_times(), site.processor_seconds()
    yield
    now, after = psutil.cpu_times(), site.processor_seconds()
    busy = 1 - (now.idle + now.iowait - machine.idle - machine.iowait) / (sum(now) - sum(machine))
    each = {name: 1000 * (after[name] - before[name]) / count for name in before}
    shares = ", ".join(f"{name} {ms:.2f}" for name, ms in each.items() if ms >= 0.005)
    print(f"  (processors {busy:.0%} busy; ms for each: {shares})")


class Row(NamedTuple):
    measure: Callable
    input: Callable
    setups: tuple[str, ...]
    needs_flow: bool = False


# In the order in which they run.
ROWS = {
    "latency": Row(latency, attrgetter("steady"), ALL),
    "fhir": Row(fhir, attrgetter("bundles"), OURS),
    "backlog": Row(lab_backlog, attrgetter("backlog"), ALL),
    "report": Row(report_latency, attrgetter("lone_cases"), OURS, needs_flow=True),
    "cases": Row(case_backlog, attrgetter("waiting_cases"), OURS, needs_flow=True),
    "failover": Row(failover, attrgetter("after_a_kill"), ("kafka", "kafka-sqlite", "quix")),
    "latency-flow": Row(latency_beside_flow, attrgetter("steady_beside_flow"), ALL, True),
}

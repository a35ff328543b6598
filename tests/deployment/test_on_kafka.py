"""The eight services as processes of their own, on real Kafka and PostgreSQL.

HEMASTREAM_TEST_CHAOS=full makes the chaos run as large as the one in docs/deployment.md.
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import cycle

import pytest

from hemastream.flow.simulation import simulate_cohort, write_case
from hemastream_services.app.catalogue import SERVICES
from tests.deployment.installation import installed
from tests.deployment.outcome import drained
from tests.deployment.watching import check_dashboards
from tests.deployment.workload import simulate
from tests.support.waiting import wait_until

SIZES = {"short": (24, 480, 8), "full": (300, 5_000, 20)}
CASES, RESULTS, KILLS = SIZES[os.environ.get("HEMASTREAM_TEST_CHAOS", "short")]
WORK_DONE = ("hemastream_consumed_total", "hemastream_published_total")
SHARED_SERVICES = ("tile-qc", "aipal-scorer")
MEGABYTES_FOR_A_LARGE_TUBE = 1_000


@pytest.fixture(scope="module")
def site(tmp_path_factory, small_model, kafka, postgres):
    with installed(tmp_path_factory.mktemp("on-kafka"), small_model, kafka, postgres) as site:
        yield site


def test_prometheus_answers_every_dashboard_query(site):
    check_dashboards(site, simulate(1, cases=3, results=40))


def test_tubes_of_two_million_events_pass_a_stock_broker_in_bounded_memory(site):
    work = replace(simulate(2, cases=0, results=0), cases=simulate_cohort(1, 2, events=2_000_000))
    before = {name: process.peak_megabytes() for name, process in site.processes.items()}
    site.drop_files(work)
    drained(site, work)
    (report,) = site.listed("reports", "show", work.cases[0].case_id)
    assert [tube["description"]["events"] for tube in report["tubes"]] == [2_000_000] * 3
    assert report["diagnosis"]
    peaks = {name: process.peak_megabytes() for name, process in site.processes.items()}
    for name, peak in peaks.items():
        print(f"{name}: peak of {before[name]:.0f} MB before, {peak:.0f} MB after")
    assert max(peaks.values()) < MEGABYTES_FOR_A_LARGE_TUBE


def test_an_instruments_computer_needs_only_the_broker(site, tmp_path):
    work = simulate(7, cases=1, results=0)
    write_case(work.cases[0], tmp_path / "export")
    alone = {"DATABASE_URL": "", "DATA_DIR": tmp_path / "own", "EXPORT_FOLDER": tmp_path / "export"}
    site.add("instrument", "service", "cytometer-export", **alone)
    assert drained(site, work).reports
    site.processes.pop("instrument").kill()


def test_input_is_accepted_without_a_broker_and_drains_when_it_returns(site):
    work = simulate(3, cases=3, results=40)
    intake, export = site.processes["lab-intake"], site.processes["cytometer-export"]
    site.kafka.stop()
    try:
        intake.kill()  # It must also be able to start without one.
        site.drop_files(replace(work, results={}))
        intake.start()
        send_over_mllp(site, work)
        # The results wait in the outbox, and so does the account of their feed.
        site.wait_until(lambda: (intake.total("hemastream_lag_messages") or 0) >= 40)
        site.wait_until(lambda: intake.answers("/readyz", 503) and export.answers("/readyz", 503))
        assert intake.answers("/healthz")
    finally:
        site.kafka.start()
    drained(site, work)
    site.wait_until_ready()


@pytest.mark.timeout(600 + 120 * KILLS)
def test_chaos_loses_nothing_doubles_nothing_and_equals_the_embedded_run(
    site, small_model, tmp_path
):
    work = simulate(4, CASES, RESULTS)
    rng = random.Random(4)
    victims = cycle(rng.sample(sorted(SERVICES), len(SERVICES)))
    upsets = {
        KILLS // 8: add_instances,
        KILLS * 3 // 8: lambda site: crash(site.postgres),
        KILLS * 5 // 8: lambda site: crash(site.kafka),
        KILLS * 7 // 8: remove_instances,
    }
    with ThreadPoolExecutor(1) as laboratory_system:
        for number in range(KILLS):
            victim = site.processes[next(victims)]
            site.wait_until(partial(victim.answers, "/healthz"))
            done_before = victim.total(*WORK_DONE)
            part = work.part(number, of=KILLS)
            site.drop_files(replace(part, results=part.part(0, of=2).results))
            sent = laboratory_system.submit(send_over_mllp, site, part.part(1, of=2))
            kill_at_work(site, victim, done_before)
            if number in upsets:
                upsets[number](site)
            sent.result()
    on_kafka = drained(site, work)

    with installed(tmp_path, small_model) as embedded:
        embedded.drop_files(work)
        assert on_kafka == drained(embedded, work)


def send_over_mllp(site, work):
    """As a laboratory system does: each message again and again until it is acknowledged."""
    for messages in work.results.values():
        for message in messages:
            wait_until(partial(site.accepts, message), seconds=300)


def kill_at_work(site, victim, done_before):
    site.wait_until(lambda: victim.total(*WORK_DONE) not in (None, done_before), pause=0.1)
    victim.kill()
    victim.start()


def crash(server):
    server.kill()
    server.start()


def add_instances(site):
    for name in SHARED_SERVICES:
        site.add(f"second {name}", "service", name)
    site.wait_until_ready()


def remove_instances(site):
    for name in SHARED_SERVICES:
        second = site.processes[f"second {name}"]
        site.wait_until(partial(second.total, "hemastream_consumed_total"))  # It had its share.
        site.processes.pop(f"second {name}").kill()

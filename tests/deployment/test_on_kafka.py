"""The eight services as processes of their own, on three Kafka brokers and PostgreSQL.

HEMASTREAM_TEST_CHAOS=full makes the chaos run as large as the one in docs/deployment.md.
"""

import json
import os
import time
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain

import pytest

from hemastream.flow.simulation import simulate_cohort, write_case
from hemastream_schemas.base import case_key
from hemastream_services.app.catalogue import SERVICES
from tests.deployment import chaos, two_consoles
from tests.deployment.installation import installed
from tests.deployment.network import CutOff, Network
from tests.deployment.order import check_order_on_topics
from tests.deployment.outcome import drained
from tests.deployment.signing import export_case
from tests.deployment.traffic import Traffic
from tests.deployment.watching import check_dashboards
from tests.deployment.workload import simulate
from tests.reports.receivers import LaboratorySystem
from tests.servers.cluster import Cluster
from tests.support.live_events import live_events

PLAN = {"short": chaos.SHORT, "full": chaos.FULL}[os.environ.get("HEMASTREAM_TEST_CHAOS", "short")]
MEGABYTES_FOR_A_LARGE_TUBE = 1_000


@pytest.fixture(scope="module")
def laboratory_system():
    with LaboratorySystem().up() as system:
        yield system


@pytest.fixture(scope="module")
def site(tmp_path_factory, small_model, postgres, laboratory_system):
    folder = tmp_path_factory.mktemp("on-kafka")
    settings = {"REPORTS_RECEIVERS": json.dumps({"lis": {"url": laboratory_system.url}})}
    with (
        Cluster(clients=SERVICES) as cluster,
        closing(Network(cluster, postgres)) as network,
        installed(folder, small_model, cluster, postgres, network=network, **settings) as site,
    ):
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
    sources = [CutOff(name, "brokers", "drop") for name in ("lab-intake", "cytometer-export")]
    with site.network.broken(*sources):
        site.wait_until(lambda: export.answers("/readyz", 503))  # Even with nothing to send.
        intake.kill()  # It must also be able to start without one.
        site.drop_files(replace(work, results={}))
        intake.start()
        site.wait_until(lambda: all(map(site.accepts, chain(*work.results.values()))))
        # The results wait in the outbox, and so does the account of their feed.
        site.wait_until(lambda: (intake.total("hemastream_lag_messages") or 0) >= 40)
        site.wait_until(lambda: intake.answers("/readyz", 503) and export.answers("/readyz", 503))
        assert intake.answers("/healthz")
    drained(site, work)
    site.wait_until_ready()


@pytest.fixture(scope="class")
def consoles(site):
    with two_consoles.logged_in(site) as clients:
        yield clients


class TestTwoConsoles:
    def test_a_login_and_a_logout_hold_on_the_other_instance(self, site, consoles):
        with two_consoles.session(site, "third", consoles[0].base_url) as client:
            elsewhere = consoles[1].base_url
            assert client.get(elsewhere.join("/api/session")).json()["name"] == "third"
            assert client.post(elsewhere.join("/logout")).status_code == 303
            assert client.get("/api/session").status_code == 401

    def test_of_two_outcomes_saved_at_once_one_stands_and_both_instances_tell(self, site, consoles):
        with live_events(consoles[0]) as first, live_events(consoles[1]) as second:
            (alert_id,) = two_consoles.raise_alerts(site, seed=8, count=1)
            for events in (first, second):
                two_consoles.hear(events, "alert", {alert_id})
        path = f"/api/alerts/{alert_id}"
        seen = {"revision": consoles[0].get(path).json()["revision"]}
        outcomes = [seen | {"outcome": each} for each in ("other_leukaemia", "not_leukaemia")]
        assert two_consoles.post_at_once(consoles, f"{path}/acknowledge", outcomes) == [202, 202]

        def acknowledgements():
            history = consoles[1].get(path).json()["events"]
            return [event for event in history if event["what"] == "acknowledged"]

        site.wait_until(lambda: len(acknowledgements()) == 2)
        (stands,) = [each["outcome"] for each in acknowledgements() if not each["set_aside"]]
        for client in consoles:
            (row,) = client.get("/api/alerts", params={"search": "SIM-8-"}).json()
            assert (row["status"], row["outcome"]) == ("acknowledged", stands)

    def test_of_two_reviews_saved_at_once_one_is_refused_and_both_instances_tell(
        self, site, consoles
    ):
        case_id = "REVIEWED-9"
        export_case(site, case_id, patient="MRN-40417")
        site.wait_until(lambda: consoles[0].get(f"/api/reports/{case_id}").is_success)
        path, diagnoses = f"/api/reports/{case_id}/reviews", ("FL", "HCL")
        verdicts = [{"revision": 1, "reviews_seen": 0, "diagnosis": each} for each in diagnoses]
        with live_events(consoles[0]) as first, live_events(consoles[1]) as second:
            answers = two_consoles.post_at_once(consoles, path, verdicts)
            assert sorted(answers) == [201, 422]
            for events in (first, second):
                two_consoles.hear(events, "report", {case_key(case_id)})
        saved = diagnoses[answers.index(201)]
        report = f"/api/reports/{case_id}"
        site.wait_until(lambda: consoles[0].get(report).json()["sign_out"])
        for client in consoles:
            assert [review["diagnosis"] for review in client.get(path).json()] == [saved]
            signed = client.get(report).json()["sign_out"]
            assert (signed["number"], signed["diagnosis"]) == (1, saved)

    def test_a_killed_instance_loses_no_acknowledgement_alert_or_event(self, site, consoles):
        survivor, victim = consoles
        with live_events(victim) as events:
            (alert_id,) = two_consoles.raise_alerts(site, seed=10, count=1)
            position = two_consoles.hear(events, "alert", {alert_id})
        path = f"/api/alerts/{alert_id}"
        seen = {"revision": victim.get(path).json()["revision"]}
        assert victim.post(f"{path}/acknowledge", json=seen).status_code == 202
        site.processes.pop(two_consoles.SECOND).kill()

        # Enough patients for some to be on the partitions that it read.
        later = two_consoles.raise_alerts(site, seed=11, count=8)
        with live_events(survivor, after=position) as events:
            two_consoles.hear(events, "alert", later)
        site.wait_until(lambda: survivor.get(path).json()["status"] == "acknowledged")


@pytest.mark.timeout(600 + 60 * len(PLAN.upsets))
def test_chaos_loses_nothing_doubles_nothing_and_equals_the_embedded_run(
    site, laboratory_system, small_model, tmp_path
):
    work = simulate(4, PLAN.cases, PLAN.results)
    with closing(Traffic(site, laboratory_system)) as traffic:
        for number, upset in enumerate(PLAN.upsets):
            print(f"{time.strftime('%X')} {chaos.describe(upset)}")
            upset(site, partial(traffic.send, work.part(number, of=len(PLAN.upsets))))
        traffic.check_each_signed_report_was_filed_once()
    on_kafka = drained(site, work)
    check_order_on_topics(site)

    with installed(tmp_path, small_model) as embedded:
        embedded.drop_files(work)
        assert on_kafka == drained(embedded, work)

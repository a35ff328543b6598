"""The features that need a stream, through a real `hemastream run`."""

import json
import time
from datetime import UTC, datetime
from functools import partial

from sqlalchemy import func, select

from benchmarks.features.comparing import api_client, seconds_of
from benchmarks.traffic import deliver, one_patients_stay, send
from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.simulation import simulate_case
from hemastream.runtime.storage.tables import states
from hemastream_schemas.base import Patient, case_key
from hemastream_schemas.reports import Report
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store import tables
from tests.deployment.installation import installed
from tests.reports.receivers import TOKEN, FhirServer, LaboratorySystem
from tests.servers.server import HOST
from tests.support.orders import blood_count, order
from tests.support.waiting import wait_until

PAUSE_SECONDS = 0.02


def stream(bench):
    lis, ehr = LaboratorySystem(), FhirServer()
    receivers = json.dumps({"lis": {"url": lis.url}, "ehr": {"url": ehr.url, "token": TOKEN}})
    running = installed(bench.folder(), bench.flow_model, REPORTS_RECEIVERS=receivers)
    with lis.up(), ehr.up(), running as site:
        site.command("users", "add", "reviewer", "--no-password")
        token = site.command("users", "token", "reviewer").strip()
        with api_client(f"http://{HOST}:{site.console_port}", token) as http:
            history, orders = partial(_history, bench, site), partial(_orders, bench, site)
            cases = partial(_order_to_receivers, bench, site, http, lis, ehr)
            bench.compare("Rules and history", "panels of one patient", (10, 200), history)
            bench.compare("Orders", "orders", (50, 1_000), orders)
            bench.compare("Ordered cases", "cases", (1, 20), cases)
        assert site.listed("dead-letters", "list") == []


def _history(bench, site, panels):
    patient, messages = one_patients_stay(panels, bench.seed())
    key = Patient(id=patient, authority="LAB").key
    theirs = select(tables.admissions.c.value).filter_by(patient_key=key, standing=tables.LIVE)

    def last_panel_is_shown():
        scores = map(AdmissionScored.model_validate_json, _read(site, theirs))
        return any(score.revision >= panels for score in scores)

    yield "stream", _until(last_panel_is_shown, after=partial(_send, site, messages))


def _orders(bench, site, count):
    """Each is kept under its placer, specimen and accession numbers."""
    seed = bench.seed()
    messages = [_order(f"{seed}-{number}") for number in range(count)]
    kept = select(func.count()).where(states.c.stage == "order-matcher")
    goal = _read(site, kept)[0] + 3 * count
    yield "stream", _until(lambda: _read(site, kept)[0] >= goal, partial(_send, site, messages))


def _order_to_receivers(bench, site, http, lis, ehr, count):
    seeds, now = [bench.seed() for _ in range(count)], datetime.now(UTC)
    files = [file for seed in seeds for file in _write_tubes(bench.folder(), seed)]
    counts = [blood_count(40, f"MRN-{seed}", collected=now, sent=now) for seed in seeds]
    _send(site, [*map(_order, seeds), *counts])
    reports = {}

    def all_have(wanted):
        """Asks only about the first case that does not, so that polling stays cheap."""
        for seed in seeds:
            if not (reports.get(seed) and wanted(reports[seed])):
                reports[seed] = _latest_report(site, seed)
                if not (reports[seed] and wanted(reports[seed])):
                    return False
        return True

    def sign_all():
        for report in reports.values():
            verdict = {"revision": report.revision, "diagnosis": "CLL"}
            http.post(f"/api/reports/{report.key}/reviews", json=verdict)

    counted = partial(all_have, lambda report: report.order and report.order.count)
    drop = partial(deliver, files, site.flow_inbox)
    yield "stream, tubes to a report with its order and count", _until(counted, after=drop)
    goal = len(ehr.versions) + count
    signed = _until(partial(all_have, lambda report: report.sign_out), after=sign_all)
    rest = _until(lambda: min(len(lis.received), len(ehr.versions)) >= goal, after=list)
    yield "HTTP and stream, sign-out to signed report", signed
    yield "HTTP and stream, sign-out to both receivers, with the PDF", signed + rest


def _order(name):
    now, numbers = datetime.now(UTC), {"number": f"S-{name}", "accession": f"C-{name}"}
    return order(patient=f"MRN-{name}", placer=f"PL-{name}", collected=now, sent=now, **numbers)


def _write_tubes(folder, seed):
    keywords = {"CASE NUMBER": f"C-{seed}", "PATIENT ID": f"MRN-{seed}"}
    for number, tube in enumerate(simulate_case("CLL", seed)):
        file = folder / f"{seed}-{number}.fcs"
        file.write_bytes(tube_to_fcs(tube, keywords))
        yield file


def _latest_report(site, seed):
    theirs = select(tables.reports.c.value).filter_by(case_key=case_key(f"C-{seed}"))
    latest = _read(site, theirs.order_by(tables.reports.c.revision.desc()).limit(1))
    return Report.model_validate_json(latest[0]) if latest else None


def _send(site, messages):
    send(site.mllp_port, ((time.perf_counter(), each) for each in enumerate(messages)))


def _read(site, query):
    with site.database.read() as connection:
        return connection.scalars(query).all()


def _until(condition, after):
    return seconds_of(after) + seconds_of(wait_until, condition, pause=PAUSE_SECONDS)

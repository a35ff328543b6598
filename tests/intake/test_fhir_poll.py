import json
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, urlencode, urlsplit

import httpx
import pytest
from pydantic import ValidationError

from hemastream_services.lab_intake.settings import IntakeSettings
from tests.intake.messages import bundle, observation, person, values
from tests.intake.running import TOKEN
from tests.support.orders import PERSON, REQUEST, SPECIMEN
from tests.support.waiting import wait_until


class FhirServer(ThreadingHTTPServer):
    """Searches by `_lastUpdated`, two Observations to a page, newest first."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Search)
        self.url = self.links_to = f"http://127.0.0.1:{self.server_port}/r4"
        self.observations, self.requests, self.searches = [], [], []
        self.held, self.is_lenient = {}, False
        self.fault = lambda offset: None
        Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def add(self, patient, hours_ago=0):
        stamp = (datetime.now(UTC) - timedelta(hours=hours_ago)).isoformat()
        self.observations.insert(0, observation(patient=patient, meta={"lastUpdated": stamp}))

    def page(self, since, offset):
        start = datetime.fromisoformat(since.removeprefix("ge"))
        found = [
            each
            for each in self.observations
            if self.is_lenient or datetime.fromisoformat(each["meta"]["lastUpdated"]) >= start
        ]
        query = urlencode({"_lastUpdated": since, "offset": offset + 2})
        link = {"relation": "next", "url": f"{self.links_to}/Observation?{query}"}
        return bundle(*found[offset : offset + 2]) | {"link": [link][: len(found) > offset + 2]}


class Search(BaseHTTPRequestHandler):
    def do_GET(self):
        query = parse_qs(urlsplit(self.path).query)
        if not query:
            return self.send_one(self.path.removeprefix("/r4/"))
        if (kind := urlsplit(self.path).path.removeprefix("/r4/")) != "Observation":
            return self.send_search(kind)
        offset = int(query.get("offset", [0])[0])
        self.server.requests.append(self.headers["Authorization"])
        self.send_response(self.server.fault(offset) or 200)
        self.send_header("Location", self.server.links_to + "/Observation")
        self.send_header("Retry-After", "0")
        self.end_headers()
        self.wfile.write(json.dumps(self.server.page(query["_lastUpdated"][0], offset)).encode())
        return None

    def send_search(self, kind):
        self.server.searches.append(kind)
        self.send_response(200 if kind in self.server.held else 403)
        self.end_headers()
        self.wfile.write(json.dumps(self.server.held.get(kind)).encode())

    def send_one(self, name):
        self.server.requests.append(name)
        self.send_response(self.server.fault(0) or (200 if name in self.server.held else 404))
        self.end_headers()
        self.wfile.write(json.dumps(self.server.held.get(name)).encode())

    def log_message(self, *_):
        pass


def serving():
    with FhirServer() as server:
        yield server
        server.shutdown()


server = pytest.fixture(serving, name="server")
elsewhere = pytest.fixture(serving, name="elsewhere")


def polling(intake, server):
    return intake.running(poll_url=server.url, poll_token=TOKEN, poll_seconds=0.02)


def patients(intake):
    return sorted(result.patient.id for result in intake.results())


def after_more_searches(server):
    so_far = len(server.requests)
    wait_until(lambda: len(server.requests) > so_far + 8)


def test_every_page_is_read_once_despite_passing_errors(intake, server):
    failures = [503, 429]
    server.fault = lambda offset: failures.pop() if offset and failures else None
    for name in "abcde":
        server.add(name)
    with polling(intake, server):
        after_more_searches(server)
        after_more_searches(server)
    assert patients(intake) == list("abcde")
    assert set(server.requests) == {f"Bearer {TOKEN}"}


def test_orders_are_polled_if_asked_for_and_read_once(intake, server):
    server.held["ServiceRequest"] = bundle(REQUEST, PERSON, SPECIMEN)
    with intake.running(poll_url=server.url, poll_seconds=0.02, poll_orders=True):
        wait_until(lambda: server.searches.count("ServiceRequest") > 3)
    assert [each.number for each in intake.orders()] == ["C-17", "PL-1", "S-1", "ServiceRequest/3"]


def test_a_finding_in_a_reports_conclusion_is_polled_and_other_reports_are_passed_over(
    intake, server
):
    def report(patient, conclusion):
        subject = {"reference": f"Patient/{patient}"}
        return {"resourceType": "DiagnosticReport", "subject": subject, "conclusion": conclusion}

    smear = report("p1", "Faggot cells seen.") | {"result": [{"reference": "Observation/p1-777-3"}]}
    server.held = {"Observation/p1-777-3": observation(), "Patient/p1": person()}
    server.held["DiagnosticReport"] = bundle(smear, report("p2", "The lungs are clear."))
    with polling(intake, server):
        wait_until(lambda: server.searches.count("DiagnosticReport") > 3)
    assert [(each.patient.id, values(each)) for each in intake.results()] == [
        ("SIM-001", {"Platelets_G_L": 18, "Auer_rods": 1})
    ]
    assert "Patient/p2" not in server.requests


def test_a_server_that_refuses_to_search_reports_is_no_fault(intake, server):
    with polling(intake, server):
        wait_until(lambda: server.searches.count("DiagnosticReport") > 1)
        assert not intake.loops["fhir-poll-reports"].problem


def test_deaths_discharges_and_diagnoses_are_polled_if_asked_for(intake, server):
    about = {"subject": {"reference": "Patient/p1"}}
    apl = {"coding": [{"system": "http://hl7.org/fhir/sid/icd-10", "code": "C92.4"}]}
    server.held = {
        "Patient": bundle(person() | {"deceasedBoolean": True}),
        "Encounter": bundle({"resourceType": "Encounter", "status": "finished"} | about, person()),
        "Condition": bundle({"resourceType": "Condition", "code": apl} | about, person()),
    }
    with intake.running(poll_url=server.url, poll_seconds=0.02, poll_events=True):
        wait_until(lambda: all(server.searches.count(kind) > 1 for kind in server.held))
    stated = {(each.patient.id, each.what, len(each.diagnoses)) for each in intake.events()}
    assert stated >= {
        ("SIM-001", "died", 0),
        ("SIM-001", "discharged", 0),
        ("SIM-001", "updated", 1),
    }


def test_a_restart_carries_on_from_the_cursor(intake, server):
    server.add("before-the-first-search", hours_ago=30)
    server.add("a", hours_ago=5)
    server.add("b", hours_ago=3)
    with polling(intake, server):
        after_more_searches(server)
    server.add("c", hours_ago=2)
    with polling(intake, server):
        after_more_searches(server)
    assert patients(intake).count("a") == 1
    assert set(patients(intake)) == set("abc")


def test_a_search_that_breaks_off_does_not_move_the_cursor(intake, server):
    for hours_ago, name in [(9, "a"), (5, "b"), (1, "c")]:
        server.add(name, hours_ago)
    server.fault = lambda offset: 403 if offset else None
    with polling(intake, server):
        assert "403" in wait_until(lambda: intake.loops["fhir-poll"].problem)
    server.fault = lambda offset: None
    with polling(intake, server):
        assert wait_until(lambda: set(patients(intake)) == set("abc"))


def test_the_token_follows_neither_a_link_nor_a_redirect_elsewhere(intake, server, elsewhere):
    server.links_to = elsewhere.url
    for name in "abc":
        server.add(name)
    with polling(intake, server):
        wait_until(lambda: patients(intake) == list("abc"))
        server.fault = lambda offset: 302
        assert "302" in wait_until(lambda: intake.loops["fhir-poll"].problem)
    assert elsewhere.requests == []


def test_a_token_is_never_configured_to_travel_in_clear():
    with pytest.raises(ValidationError, match="https"):
        IntakeSettings(poll_url="http://fhir.example/r4", poll_token=TOKEN)


def test_a_server_that_ignores_the_time_asked_for_pages_nobody_with_its_history(intake, server):
    server.is_lenient = True
    server.add("years-ago", hours_ago=70_000)
    server.add("today")
    with polling(intake, server):
        assert "ignores _lastUpdated" in wait_until(lambda: intake.loops["fhir-poll"].problem)
        server.is_lenient = False
        wait_until(lambda: not intake.loops["fhir-poll"].problem)
    assert patients(intake) == ["today"]


def post(port, document=None):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    address = f"http://127.0.0.1:{port}/fhir"
    return httpx.post(address, json=document, headers=headers, timeout=30).status_code


def notifications(base):
    """Each names one Observation, and holds none."""
    reference = {"reference": f"{base}/Observation/p1-777-3"}
    event = {"name": "notification-event", "part": [{"name": "focus", "valueReference": reference}]}
    return [
        {"resourceType": "Bundle", "entry": [{"fullUrl": reference["reference"]}]},
        bundle({"resourceType": "Parameters", "parameter": [event]}),
        bundle({"resourceType": "SubscriptionStatus", "notificationEvent": [{"focus": reference}]}),
        {"resourceType": "DiagnosticReport", "result": [reference]},
    ]


def test_results_that_are_only_named_are_fetched_from_the_configured_server(
    intake, server, elsewhere, port
):
    server.held = elsewhere.held = {"Observation/p1-777-3": observation(), "Patient/p1": person()}
    with intake.running(poll_url=server.url, fhir_port=port, fhir_token=TOKEN):
        assert [post(port, each) for each in notifications(server.url)] == [200] * 4
        assert [post(port, each) for each in notifications(elsewhere.url)] == [422] * 4
        server.fault = lambda _: 503
        assert post(port, notifications(server.url)[0]) == 503
    assert [(each.patient.id, values(each)) for each in intake.results()] == 4 * [
        ("SIM-001", {"Platelets_G_L": 18})
    ]
    assert elsewhere.requests == []


def test_with_no_server_a_notification_without_values_is_refused_and_kept(intake, server, port):
    heartbeat = bundle({"resourceType": "SubscriptionStatus", "type": "heartbeat"})
    with intake.running(fhir_port=port, fhir_token=TOKEN):
        assert [post(port, each) for each in notifications(server.url)] == [422] * 4
        assert (post(port), post(port, heartbeat)) == (400, 200)
    assert ["poll_url" in letter.reason for letter in intake.dead_letters()] == [True] * 5
    assert server.requests == []


def test_an_empty_notification_starts_a_search_at_once(intake, server, port):
    with intake.running(poll_url=server.url, poll_seconds=9999, fhir_port=port, fhir_token=TOKEN):
        wait_until(lambda: server.requests)
        server.add("a")
        assert post(port) == 202
        assert wait_until(lambda: patients(intake)) == ["a"]

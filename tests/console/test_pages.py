from datetime import timedelta

import pytest
from structlog.testing import capture_logs

from hemastream.labs.model import LabModel
from hemastream.labs.rules.next_steps import NEXT_STEPS
from hemastream.runtime.serving.health import Heartbeat, store_heartbeats
from hemastream_schemas.topics import LAB_ALERT_EVENTS
from hemastream_services.app.catalogue import SERVICES
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.labs import alerts
from tests.console.harness import Site
from tests.console.messages import NOW, alert, letter, report, score

TYPED = {
    "age": ("42", "years"),
    "WBC": ("1800", "/µL"),
    "Platelets": ("18", "10³/µL"),
    "Monocytes": ("5", "%"),
    "MCHC": ("35,5", "g/dL"),
    "Fibrinogen": ("<90", "mg/dL"),
    "PT": ("55", "%"),
}
MEANT = {
    "age": 42,
    "WBC_G_L": 1.8,
    "Platelets_G_L": 18,
    "Monocytes_percent": 5,
    "MCHC_g_L": 355,
    "Fibrinogen_g_L": 0.9,
    "PT_percent": 55,
}


def calculate(site, entries):
    form = {test: text for test, (text, _) in entries.items()}
    form |= {f"{test}_unit": unit for test, (_, unit) in entries.items()}
    return site.client("reader").post("/calculator", data=form)


def test_a_silent_feed_is_announced_and_an_import_does_not_hide_it(site):
    client = site.client("reader")
    site.store(score("earlier", at=NOW - timedelta(hours=3)), score("imported", historical=True))
    assert "No result has been scored for 3 h" in client.get("/alerts").text
    site.store(score())
    assert "silent" not in client.get("/alerts").text


def test_a_service_is_in_trouble_only_when_no_instance_of_it_works(site):
    client, stale = site.client("reader"), NOW - timedelta(hours=1)
    store_heartbeats(site.database, [Heartbeat("alert-feed", "notifier", "a", stale, "", 1234)])
    assert "Not working: alert-feed" in client.get("/alerts").text
    assert "1,234" in client.get("/status").text
    fresh = NOW + timedelta(hours=1)
    store_heartbeats(site.database, [Heartbeat("alert-feed", "notifier", "b", fresh, "", 0)])
    assert "Not working" not in client.get("/alerts").text


def test_a_service_that_never_started_on_this_machine_is_announced(site):
    started = [name for name in SERVICES if name != "aipal-scorer"]
    fresh = NOW + timedelta(hours=1)
    store_heartbeats(site.database, [Heartbeat(n, n, "embedded", fresh, "", 0) for n in started])
    page = site.client("reader").get("/status").text
    assert "Not working: aipal-scorer." in page
    assert "It has not started." in page


def test_a_waiting_apl_alert_shows_on_every_page_that_does_not_list_it(site):
    site.store(alert())
    client = site.client("reader")
    for path in ("/cases", "/calculator", "/alerts?status=retracted", "/alerts?search=other"):
        assert "1 APL alert is waiting" in client.get(path).text
    assert "is waiting" not in client.get("/alerts").text


def test_a_dead_letter_shows_on_its_admission_its_case_or_else_in_the_worklist(site):
    site.store(score(), alert(), report("reported"), letter(score(), reason="Of the patient."))
    site.store(letter(report("reported"), "tile-qc", reason="Of a reported case."))
    site.store(letter(report("unreported"), "tile-qc", reason="Of an unreported case."))
    client = site.client("reader")
    assert "Of the patient." in client.get(f"/alerts/{alert().alert_id}").text
    assert "Of the patient." in client.get(f"/patients/{alert().key}").text
    assert "1 lab message could not be used" in client.get("/alerts").text
    assert "Of a reported case." in client.get(f"/cases/{report('reported').key}").text
    worklist = client.get("/cases").text
    assert all(text in worklist for text in (">unreported<", "an unreported case", "A tube failed"))


def test_paging_gives_every_row_once(site_on_each_database):
    site, names = site_on_each_database, [f"P{number}" for number in range(7)]
    site.store(*(make(name) for name in names for make in (score, alert, report)))
    client = site.client("reader")
    for kind, field in (
        ("alerts", "patient_id"),
        ("admissions", "patient_id"),
        ("reports", "case_id"),
    ):
        url, seen = f"/api/{kind}?limit=3&search=p", []
        while url:
            answer = client.get(url)
            seen += [row[field] for row in answer.json()]
            url = answer.links.get("next", {}).get("url")
        assert sorted(seen) == names
    for path in ("/alerts", "/patients", "/cases"):
        assert 'rel="next"' in client.get(f"{path}?limit=3").text


def test_an_acknowledgement_and_its_audit_row_are_stored_together_or_not_at_all(site, monkeypatch):
    site.store(alert(revision=3))
    client, path = site.client("reviewer"), f"/api/alerts/{alert().alert_id}/acknowledge"
    assert client.post(path, json={"revision": 4}).status_code == 422
    with monkeypatch.context() as patch:
        patch.setattr(type(site.resources.outbox), "_append", lambda *_: 1 / 0)
        assert client.post(path, json={"revision": 2}).status_code == 500
    assert ("reviewer", "acknowledge alert") not in site.audited(alert().key)

    seen = {"revision": 2, "outcome": "apl_confirmed", "comment": "Auer rods"}
    assert client.post(path, json=seen).status_code == 202
    (sent,) = site.published(LAB_ALERT_EVENTS)
    assert (sent.by, sent.seen_revision, sent.outcome) == ("reviewer", 2, "apl_confirmed")
    assert site.audited(alert().key)[0] == ("reviewer", "acknowledge alert")
    assert "Auer" not in repr(site.read(audit.entries, None, 100))


def test_an_unexpected_error_puts_no_patient_in_the_log_or_the_answer(site, monkeypatch):
    monkeypatch.setattr(alerts, "list_alerts", lambda *_: {}["SECRET"])
    with capture_logs() as logged:
        answer = site.client("reader").get("/alerts")
    assert answer.status_code == 500
    assert "KeyError" in repr(logged)
    assert "SECRET" not in repr(logged) + answer.text


def test_the_calculator_scores_typed_units_as_the_model_scores_its_own(site):
    expected = LabModel.bundled().assess(MEANT)
    tests = {
        test: {"value": float(text.strip("<").replace(",", ".")), "unit": unit}
        for test, (text, unit) in TYPED.items()
    }
    answer = site.client("reader").post("/api/calculator", json=tests)
    advice = {"next_step": NEXT_STEPS["apl_alert"]}
    assert answer.json() == expected.model_dump(mode="json") | advice
    page = calculate(site, TYPED).text
    assert all(reason in page for reason in expected.reasons)
    assert "the bound is used" in page


@pytest.mark.parametrize(
    ("text", "unit", "cause"),
    [
        ("90", "g/L", "Check the number and unit"),
        ("low", "g/L", "is not a number"),
        ("1,200", "g/L", "could be 1.200 or 1200"),
        ("9 mg/dL", "g/L", "Type only the number"),
        ("1", "stone", "Give it in g/L or mg/dL"),
    ],
)
def test_the_calculator_names_a_slip_and_gives_no_score(site, text, unit, cause):
    answer = calculate(site, TYPED | {"Fibrinogen": (text, unit)})
    assert answer.status_code == 422
    assert cause in answer.text
    assert "verdict" not in answer.text


@pytest.mark.parametrize(
    ("action", "wbc", "platelets", "coagulation"),
    [
        ("apl_alert", "2", "15", ("0.8", "50")),
        ("order_coagulation", "60", "20", ("", "")),
        ("leukaemia_review", "60", "20", ("4.5", "95")),
        ("none", "7", "250", ("3", "100")),
    ],
)
def test_the_calculator_gives_the_next_step_for_every_action(
    site, action, wbc, platelets, coagulation
):
    entries = {"age": ("45", "years"), "WBC": (wbc, "10³/µL"), "Platelets": (platelets, "10³/µL")}
    entries |= {"Fibrinogen": (coagulation[0], "g/L"), "PT": (coagulation[1], "%")}
    assert NEXT_STEPS[action] in calculate(site, entries).text


def test_the_calculator_uses_the_sites_threshold_and_calibration(data_dir):
    calibration = {"prothrombin": {"inr": {"slope": 0.01, "intercept": 0}}}
    site = Site(
        data_dir, scoring={"alert_threshold": 0.5}, intake={"sites": {"default": calibration}}
    )
    answer = site.client("reader").post("/api/calculator", json={"PT": {"value": 2, "unit": "INR"}})
    assert answer.json()["values"]["PT_percent"] == 50
    assert answer.json()["model"] == LabModel.bundled().for_site(0.5).hash


def test_the_calculator_applies_the_sites_rules(data_dir):
    site = Site(data_dir, scoring={"rules": {"severe_anaemia": {"at_most": {"Hb_g_L": 90}}}})
    answer = site.client("reader").post(
        "/api/calculator", json={"Hb": {"value": 85, "unit": "g/L"}}
    )
    assert answer.json()["rules"] == ["severe_anaemia"]


def test_the_calculator_takes_promyelocytes(site):
    assert NEXT_STEPS["apl_alert"] in calculate(site, {"Promyelocytes": ("40", "%")}).text


def test_openapi_describes_the_api_and_its_token(site):
    document = site.client("reader").get("/api/openapi.json").json()
    assert {"/api/alerts", "/api/reports", "/api/events"} <= document["paths"].keys()
    assert all(path.startswith("/api/") for path in document["paths"])
    assert document["paths"]["/api/alerts"]["get"]["security"]

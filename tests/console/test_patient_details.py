from datetime import timedelta

import pytest

from hemastream.labs.admissions import History, Patients, add_message
from hemastream.runtime.stages.states import state_rows
from hemastream.runtime.storage.tables import states
from hemastream_schemas.alerts import AlertEvent, KnownLeukaemia
from hemastream_schemas.base import Patient
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.scores import DatedPanel, LatestView
from hemastream_schemas.settings import SettingsInForce
from hemastream_schemas.topics import LAB_ALERT_EVENTS
from hemastream_services.aipal_scorer.service import PatientResults
from hemastream_services.app.catalogue import open_resources
from hemastream_services.app.housekeeping.erasure import erase_everywhere
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.store.labs.merges import survivor_of
from hemastream_services.console.store.labs.period import statistics_between
from tests.admissions import ward
from tests.console.messages import NOW, alert, score

DAY = timedelta(days=1)
DETAILS = PatientDetails(
    name="Simulated <b>Patient", born="1982-03-04", ward="7B", bed="12", call_back="+43 1 555-01"
)
PANELS = (
    DatedPanel(
        collected_at=NOW - 2 * DAY,
        values={"Platelets_G_L": 18, "Fibrinogen_g_L": 0.9},
        comparators={"Fibrinogen_g_L": "<"},
        scored=("Platelets_G_L", "Fibrinogen_g_L"),
    ),
    DatedPanel(
        collected_at=NOW,
        values={"Platelets_G_L": 5},
        statuses={"Platelets_G_L": "corrected", "Fibrinogen_g_L": "cancelled"},
    ),
)
LATEST = LatestView(
    collected_at=NOW, values={"Platelets_G_L": 5}, apl="suspected", action="apl_alert"
)


@pytest.fixture
def reader(site):
    return site.session("reader")[0]


def test_an_alert_says_who_and_where_and_how_the_results_have_moved(site, reader):
    raised = alert(details=DETAILS, panels=PANELS, latest=LATEST)
    site.store(raised, score(details=DETAILS, panels=PANELS, latest=LATEST))

    for path in (f"/alerts/{raised.alert_id}", f"/patients/{raised.key}"):
        page = " ".join(reader.get(path).text.split())
        for shown in ("Simulated &lt;b&gt;Patient", "04 Mar 1982", "7B, bed 12", "tel:+43155501"):
            assert shown in page
        for shown in ("18 → <b>5</b>", "&lt;0.9", "corrected", "cancelled", "<b>Latest</b>"):
            assert shown in page


@pytest.mark.parametrize("path", ["/alerts", "/patients"])
def test_lists_are_searched_by_name_and_ward(site, reader, path):
    site.store(alert(details=DETAILS), score(details=DETAILS), alert("OTHER"), score("OTHER"))
    for wanted in ("simulated", "7b"):
        page = reader.get(path, params={"search": wanted}).text
        assert ("SIM-001" in page, "OTHER" in page) == (True, False)


def test_a_known_leukaemia_is_shown_waits_for_nobody_and_can_be_ended(site):
    known = KnownLeukaemia(
        leukaemia="other_leukaemia", source="outcome", by="reviewer", since=NOW, until=NOW + DAY
    )
    listed = alert(known=known, unpaged="known_leukaemia")
    site.store(listed, score())
    client, csrf = site.session("reviewer")

    assert "Known leukaemia." in client.get(f"/alerts/{listed.alert_id}").text
    assert "Not paged: known leukaemia" in client.get("/alerts").text
    assert site.read(alerts.count_open) == {}
    client.post(f"/patients/{listed.key}/end-known-leukaemia", data={"csrf": csrf})
    assert [(m.kind, m.by) for m in site.published(LAB_ALERT_EVENTS)] == [
        ("known_leukaemia_ended", "reviewer")
    ]
    assert ("reviewer", "end known leukaemia") in site.audited(listed.key)


def test_a_record_whose_merge_has_ended_no_longer_leads_to_the_other(site):
    survivor = Patient(id="NEW", authority="GENERAL")
    void, own = score("OLD", 2, merged_into=survivor), score("OLD", 3, unmerged=True)
    for message, leads_to in ((void, survivor.key), (own, own.key)):
        site.store(message)
        with site.database.read() as connection:
            assert survivor_of(connection, own.key) == leads_to


def test_a_merged_record_leads_to_its_survivor_and_is_erased_with_it(site, reader):
    old, survivor = alert("OLD", details=DETAILS, raised_in=1), Patient(id="NEW")
    void = score("OLD", 2, details=DETAILS, merged_into=survivor)
    site.store(score("OLD", details=DETAILS), old, void, score("NEW", details=DETAILS))

    assert "<h1>NEW</h1>" in reader.get(f"/patients/{old.key}").text
    assert [each.patient for each in site.read(alerts.list_scores)] == [survivor]
    erase_everywhere(site.settings, survivor, "admin")
    stored = b"".join(path.read_bytes() for path in site.settings.data_dir.glob("hemastream.db*"))
    assert b"Simulated <b>" not in stored
    assert b'"ward":"7B"' not in stored


@pytest.mark.parametrize(
    ("values", "banner"),
    [({"mode": "silent"}, "Silent mode."), ({"mode": "live"}, "Nobody is paged.")],
)
def test_the_pages_say_when_nobody_is_paged(site, reader, values, banner):
    assert banner not in reader.get("/alerts").text
    site.store(SettingsInForce(id="1", service="alert-feed", values=values, at=NOW))
    assert banner in reader.get("/alerts").text


def test_the_period_report_counts_pages_outcomes_and_waits(site, reader):
    then = NOW - 2 * DAY
    seen = AlertEvent(
        id="seen", what="acknowledged", at=then + timedelta(minutes=12), outcome="apl_confirmed"
    )
    site.store(
        alert("A", at=then, details=DETAILS, raised_in=1),
        alert("A", 2, at=then, raised_in=1).model_copy(update={"events": (seen,)}),
        alert("B", at=then, details=DETAILS, raised_in=1, unpaged="silent_mode"),
        alert("C", at=then, raised_in=1, unpaged="known_leukaemia"),
        alert("D", action="review_smear", at=then, raised_in=1),
        alert("E", at=NOW - 40 * DAY, raised_in=1),
    )
    report = site.client("reader").get("/api/statistics").json()

    assert [(r["action"], r["ward"], r["count"]) for r in report["rates"]] == [
        ("apl_alert", "7B", 2),
        ("review_smear", "", 1),
    ]
    assert (report["pages"], report["unacknowledged"]) == (2, 1)
    assert report["unpaged"] == {"silent_mode": 1, "known_leukaemia": 1}
    assert report["outcomes"] == {"apl_confirmed": 1}
    assert report["median_minutes_to_acknowledge"] == 12
    assert "APL confirmed" in reader.get("/statistics").text
    assert reader.get("/statistics?first_day=2999-01-01").status_code == 422


@pytest.mark.parametrize("erased", ["OLD", "NEW"])
def test_records_merged_before_any_result_are_erased_together(site, erased):
    old, new = Patient(id="OLD"), Patient(id="NEW")
    merge = ward.event("merged", 1, old, merged_into=new, details=DETAILS)
    left, (moved,) = add_message(History(), merge, ward.Rules())
    arrived, _ = add_message(History(), moved, ward.Rules())
    stored = {
        patient.key: PatientResults(patient=patient, history=history)
        for patient, history in ((old, left), (new, arrived))
    }
    database = open_resources("console", site.settings).database
    with database.write() as connection:
        connection.execute(states.insert(), state_rows("aipal-scorer", stored))
    site.store(score("NEW", details=DETAILS))

    erase_everywhere(site.settings, Patient(id=erased), "admin")

    with database.read() as connection:
        assert not connection.execute(states.select()).all()
    assert not list(site.read(alerts.list_scores))


def test_a_transfer_does_not_hide_a_silent_feed_of_results(site):
    patients, result = Patients(ward.Rules()), ward.result(0, {"Platelets_G_L": 200})
    site.store(*patients.add(result))
    (moved,) = patients.add(ward.event("transferred", 9, details=DETAILS))
    site.store(moved)
    assert site.read(alerts.last_live_result) == result.received_at


def test_pages_a_day_leave_out_the_days_before_the_first_result(site):
    site.store(*(alert(name, at=NOW - 2 * DAY, raised_in=1) for name in "ABCD"))
    report = site.read(statistics_between, NOW - 30 * DAY, NOW, 0.7)
    assert [rate.per_day for rate in report.rates] == [2]

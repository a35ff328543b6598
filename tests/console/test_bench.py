"""The bench's requests have their own tab, and stay out of the doctors' feed."""

import json

from typer.testing import CliRunner

from hemastream_services.cli.main import app
from hemastream_services.console.store import tables
from hemastream_services.console.store.labs import alerts
from tests.console.messages import alert


def smear(patient="SIM-SMEAR", **values):
    plain = alert(patient, action="review_smear")
    assessment = plain.assessment.model_copy(update={"values": {"Platelets_G_L": 8} | values})
    return plain.model_copy(update={"assessment": assessment})


def test_the_bench_has_its_own_list_and_count(site):
    withdrawn = alert("SIM-GONE", action="none", status="retracted", withdrawn="review_smear")
    site.store(smear(), smear("SIM-OTHER"), withdrawn, alert("SIM-APL"))
    client, _ = site.session("reader")
    doctors, bench = client.get("/alerts").text, client.get("/bench").text
    assert ("SIM-APL" in doctors, "SIM-SMEAR" in doctors) == (True, False)
    assert ("SIM-APL" in bench, "SIM-SMEAR" in bench) == (False, True)
    assert "(1) Alerts" in doctors
    assert "(2) Bench" in bench
    assert "SIM-GONE" in client.get("/bench?status=retracted").text
    assert "SIM-GONE" not in client.get("/alerts?status=retracted").text


def test_the_api_and_the_command_list_the_bench_last_or_alone(site):
    site.store(smear(), alert("SIM-APL", historical=True))
    wanted = {
        "": ["apl_alert", "review_smear"],
        "doctors": ["apl_alert"],
        "bench": ["review_smear"],
    }
    for audience, actions in wanted.items():
        query = {"audience": audience} if audience else {}
        answered = site.client("reader").get("/api/alerts", params=query).json()
        option = ["--audience", audience] if audience else []
        printed = CliRunner().invoke(app, ["alerts", "list", "--json", *option]).stdout
        for rows in (answered, map(json.loads, printed.splitlines())):
            assert [row["action"] for row in rows] == actions


def test_urgencies_that_the_first_release_stored_keep_their_meaning(site):
    stored = {
        0: alert("A"),
        1: alert("B", action="order_coagulation"),
        2: alert("C", action="leukaemia_review"),
        4: alert("D", historical=True),
        6: alert("E", action="leukaemia_review", historical=True),
    }
    site.store(*stored.values(), smear())
    with site.database.write() as connection:
        for urgency, each in stored.items():
            its_row = tables.alerts.c.alert_id == each.alert_id
            connection.execute(tables.alerts.update().where(its_row).values(urgency=urgency))
    assert site.read(alerts.list_alerts) == [*stored.values(), smear()]
    assert site.read(alerts.count_open) == {each.action: 1 for each in list(stored.values())[:3]}


def test_findings_are_shown_in_words_and_only_those_present_are_flagged(site):
    found = smear(Specimen_rejected=1, Auer_rods=0, Promyelocytes_percent=4)
    site.store(found)
    client, _ = site.session("reader")
    listed, whole = client.get("/bench").text, client.get(f"/alerts/{found.alert_id}").text
    assert "Promyelocytes 4%" in listed
    assert "rejected" in listed
    assert "Auer" not in listed
    assert "No Auer rods seen" in whole

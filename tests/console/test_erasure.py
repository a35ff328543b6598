from datetime import timedelta

import pytest

from hemastream_schemas.base import Patient, case_key
from hemastream_schemas.dead_letters import DeadLetter
from hemastream_services.console.store import dead_letters, erasure, tables
from hemastream_services.console.store.flow import cases
from hemastream_services.console.store.labs import alerts
from tests.console.messages import NOW, alert, letter, report, score

OWN, SHARED, OTHER = (character * 64 for character in "abc")
OLD, CUTOFF = NOW - timedelta(days=400), NOW - timedelta(days=365)


@pytest.fixture
def site(site_on_each_database):
    return site_on_each_database


def everything_stored(site):
    with site.database.read() as connection:
        return repr(
            [connection.execute(each.select()).all() for each in tables.metadata.sorted_tables]
        )


def test_erasing_a_patient_leaves_no_trace_and_spares_the_others(site):
    theirs = report("GONE-CASE", patient="GONE", chunks=(OWN, SHARED))
    site.store(score("GONE"), alert("GONE", detail="GONE"), theirs, letter(score("GONE")))
    site.store(letter(theirs), score("KEPT"), alert("KEPT"), report("KEPT", chunks=(SHARED,)))
    signed = site.review(theirs, diagnosis="FL", comment="GONE")
    site.client("reader").get(f"/api/patients/{theirs.patient.key}").raise_for_status()

    removed = site.write(erasure.erase, Patient(id="GONE"), "admin")

    assert (removed.case_ids, removed.admissions) == (["GONE-CASE"], 1)
    assert set(removed.hashes) == {OWN, signed.html}
    assert "GONE" not in everything_stored(site)
    assert site.audited(theirs.patient.key) == [("admin", "erase"), ("reader", "view patient")]
    for reader in (alerts.list_scores, alerts.list_alerts, cases.list_cases):
        assert len(site.read(reader)) == 1


def test_erasing_a_case_takes_every_revision_and_leaves_the_patient(site):
    site.store(score("P"), report("GONE", 1, patient="P", chunks=(OWN,)))
    site.store(report("GONE", 2, patient="P", chunks=(OTHER,)))
    assert site.write(erasure.erase, "GONE", "admin").hashes == [OWN, OTHER]
    assert "GONE" not in everything_stored(site)
    assert len(site.read(alerts.list_scores)) == 1


def test_a_case_id_that_was_reused_keeps_the_later_patients_report(site):
    site.store(report("C", 1, patient="GONE", chunks=(OWN,)), report("C", 2, patient="KEPT"))
    removed = site.write(erasure.erase, Patient(id="GONE"), "admin")
    assert (removed.case_ids, removed.hashes) == ([], [OWN])
    assert list(site.read(cases.revisions_of, case_key("C"))) == [2]


def test_a_refused_file_that_names_the_patient_is_pointed_out_and_kept(site):
    table = DeadLetter.of(b"GONE,1\nKEPT,2\n", stage="lab-intake", reason="No.", failed_at=NOW)
    site.store(table)
    assert site.write(erasure.erase, Patient(id="GONE"), "admin").letters_to_check == [table.id]
    assert len(site.read(dead_letters.list_letters)) == 1


def test_retention_removes_only_what_is_both_old_and_closed(site):
    for name, status in (("open", "open"), ("closed", "acknowledged")):
        site.store(score(name, at=OLD), alert(name, status=status, at=OLD))
    site.store(score("rescored"), alert("rescored", status="acknowledged", at=OLD))
    done = report("reviewed", at=OLD, chunks=(OWN,))
    site.store(score("quiet", at=OLD), done, report("unreviewed", at=OLD), letter(done, at=OLD))
    signed = site.review(done, diagnosis="FL")

    removed = site.write(erasure.remove_closed_before, CUTOFF)

    assert (removed.case_ids, removed.admissions) == (["reviewed"], 2)
    assert set(removed.hashes) == {OWN, signed.html}
    for reader in (alerts.list_scores, alerts.list_alerts):
        assert {each.patient.id for each in site.read(reader)} == {"open", "rescored"}
    assert [case.case_id for case in site.read(cases.list_cases)] == ["unreviewed"]
    assert len(site.read(dead_letters.list_letters)) == 1


def test_old_events_exclude_the_page_and_whatever_a_newer_report_uses(site):
    old = report("old", at=OLD, chunks=(OWN, SHARED)).model_copy(update={"html": OTHER})
    site.store(old, report("new", chunks=(SHARED,)))
    assert site.read(erasure.event_hashes_before, CUTOFF) == [OWN]

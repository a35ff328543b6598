import json

import pytest
from typer.testing import CliRunner

from hemastream.labs.intake.accounting.ledger import Part
from hemastream_schemas.base import Patient
from hemastream_services.cli import labs_scoring
from hemastream_services.lab_intake.files.importing import import_file
from hemastream_services.lab_intake.mllp.frames import store_frames
from tests.intake.messages import (
    PLATELETS,
    TIME,
    bundle,
    obr,
    observation,
    obx,
    oru,
    person,
    pid,
    read,
    segment,
)
from tests.support.waiting import wait_until

STAY = segment("PV1", f3="7B", f19="V1")


def events(content):
    delivery = read(content)
    assert delivery.faults == []
    return delivery.events


def adt(trigger, *segments):
    return oru(*(segments or (pid(), STAY)), kind=f"ADT^{trigger}")


def merges(content):
    return [(each.patient, each.merged_into) for each in events(content) if each.what == "merged"]


def general(number):
    return Patient(id=number, authority="GENERAL")


@pytest.mark.parametrize(
    ("trigger", "what", "ward"),
    [
        ("A01", "admitted", "7B"),
        ("A02", "transferred", "7B"),
        ("A03", "discharged", "7B"),
        ("A08", "updated", "7B"),
        ("A11", "discharged", ""),
        ("A12", "transferred", "7B"),
        ("A13", "undone", "7B"),
    ],
)
def test_adt_says_what_happened_and_is_counted_as_used(trigger, what, ward):
    delivery = read(adt(trigger))
    (event,) = delivery.events
    assert (event.what, event.visit, event.details.ward) == (what, "V1", ward)
    assert delivery.ledger.parts == {Part("LAB", "message", "used"): 1}
    assert event.id == events(adt(trigger))[0].id


@pytest.mark.parametrize("trigger", ["A05", "A15", "A20", "A24", "A35", "A60"])
def test_other_adt_is_accepted_quietly(trigger):
    delivery = read(adt(trigger))
    assert (delivery.events, delivery.faults) == ([], [])
    assert delivery.ledger.parts == {Part("LAB", "message", "not_needed"): 1}


@pytest.mark.parametrize(
    ("trigger", "identity", "disposition", "what"),
    [
        ("A08", {"f30": "Y"}, "", "died"),
        ("A08", {"f29": "20250301"}, "", "died"),
        ("A03", {}, "20", "died"),
        ("A03", {}, "21", "discharged"),
        ("A08", {"f29": "19000101"}, "", "updated"),
        ("A08", {"f29": "21990101"}, "", "updated"),
        ("A08", {"f29": "20250301", "f30": "N"}, "", "updated"),
        ("A13", {"f30": "Y"}, "20", "undone"),
    ],
)
def test_only_a_stated_death_is_one(trigger, identity, disposition, what):
    message = adt(trigger, segment("PID", f3="A1", **identity), segment("PV1", f36=disposition))
    (event,) = events(message)
    assert (event.what, event.stated_alive) == (what, identity.get("f30") == "N")


@pytest.mark.parametrize("trigger", ["A40", "A34", "A18", "A47"])
def test_each_pair_of_a_merge_is_keyed_by_the_record_that_disappears(trigger):
    pairs = pid("A^^^GENERAL"), "MRG|B^^^GENERAL", pid("C^^^GENERAL"), "MRG|D"
    expected = [(general("B"), general("A")), (general("D"), general("C"))]
    assert merges(adt(trigger, *pairs)) == expected


def test_a_merge_that_names_one_record_is_reported_and_one_with_itself_is_no_merge():
    assert "no usable id" in read(adt("A40", pid(), "MRG|")).faults[0]
    assert merges(adt("A40", pid("A^^^GENERAL"), "MRG|A^^^GENERAL")) == []


def test_an_admission_of_nobody_is_reported():
    delivery = read(adt("A01", "PID|1"))
    assert len(delivery.faults) == 1
    assert delivery.ledger.parts == {Part("LAB", "message", "no_patient"): 1}


def test_training_messages_touch_no_real_patient():
    found = events(adt("A40", pid(), "MRG|B").replace(b"|P|2.5.1", b"|T|2.5.1"))
    named = [who for each in found for who in (each.patient, each.merged_into) if who]
    assert {who.authority for who in named} == {"GENERAL (training)"}
    test_data = {"meta": {"security": [{"code": "HTEST"}]}, "deceasedBoolean": True}
    assert events(person() | test_data) == []


def known(content):
    return [(each.leukaemia, each.active) for event in events(content) for each in event.diagnoses]


OTHER, APL = [("other_leukaemia", True)], [("apl", True)]
WITHDRAWN = [("other_leukaemia", False)]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"f3": "C92.00^AML^I10"}, OTHER),
        ({"f3": "C9240^APL, not having achieved remission^ICD-10-CM", "f6": "F"}, APL),
        ({"f3": "C91.02"}, OTHER),
        ({"f3": "205.00^^I9C"}, OTHER),
        ({"f3": "205.00^^I9C^110004001^^SCT"}, APL),
        ({"f3": "C92.01^^I10"}, WITHDRAWN),
        ({"f3": "C92.0^AML in complete remission^I10"}, WITHDRAWN),
        ({"f3": "C92.0^^I10", "f21": "D"}, WITHDRAWN),
        ({"f3": "C92.0^^I10", "f6": "A"}, []),
        ({"f3": "C92.0^^I10", "f6": "W"}, []),
        ({"f3": "C92.0^?AML^I10"}, []),
        ({"f3": "C92.0^^I10", "f4": "Family history of AML"}, []),
        ({"f3": "C92.00V^^ICD10GM"}, []),
        ({"f3": "C92.10^CML^I10"}, []),
        ({"f3": "C95.00^^I10"}, []),
        ({"f3": "Z80.6^^I10"}, []),
        ({"f3": "2050"}, []),
        ({"f3": "C920^^LOCAL"}, []),
    ],
)
@pytest.mark.parametrize("kind", ["ADT^A08", "ORU^R01", "ORM^O01"])
def test_only_an_established_acute_leukaemia_is_known(kind, fields, expected):
    assert known(oru(pid(), obr(), segment("DG1", **fields), kind=kind)) == expected


def coded(code):
    return {"coding": [{"code": code}]}


def condition(**more):
    code = {"coding": [{"system": "http://snomed.info/sct", "code": "91861009"}]}
    subject = {"reference": "Patient/p1"}
    return {"resourceType": "Condition", "id": "c1", "code": code, "subject": subject} | more


def encounter(status, **more):
    subject = {"reference": "Patient/p1"}
    return {"resourceType": "Encounter", "id": "e1", "status": status, "subject": subject} | more


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({}, OTHER),
        ({"verificationStatus": coded("confirmed"), "clinicalStatus": coded("relapse")}, OTHER),
        ({"verificationStatus": coded("provisional")}, []),
        ({"verificationStatus": coded("refuted")}, WITHDRAWN),
        ({"clinicalStatus": coded("remission")}, WITHDRAWN),
        ({"abatementDateTime": TIME}, WITHDRAWN),
    ],
)
def test_a_condition_counts_by_its_status(more, expected):
    assert known(condition(**more)) == expected


def test_an_admitting_condition_is_not_known():
    reason = [{"condition": {"reference": "Condition/c1"}, "use": coded("AD")}]
    assert known(bundle(condition(), encounter("in-progress", diagnosis=reason))) == []


@pytest.mark.parametrize(
    ("resource", "expected"),
    [
        (encounter("planned"), []),
        (encounter("in-progress"), ["admitted"]),
        (encounter("in-progress", location=[{"status": "completed"}]), ["transferred"]),
        (encounter("finished"), ["discharged"]),
        (encounter("finished", hospitalization={"dischargeDisposition": coded("exp")}), ["died"]),
        ({"resourceType": "Patient", "id": "p1", "deceasedDateTime": TIME}, ["died"]),
    ],
)
def test_fhir_says_what_happened(resource, expected):
    assert [event.what for event in events(resource)] == expected


def test_a_link_is_one_merge_whichever_record_states_it():
    def link(kind, other):
        return {"link": [{"type": kind, "other": {"reference": f"Patient/{other}"}}]}

    old, new = person("p1", "OLD") | link("replaced-by", "p2"), person("p2", "NEW")
    both = bundle(old, new | link("replaces", "p1") | {"active": True}, observation(patient="p2"))
    found = {each.id: each for each in events(both) if each.patient.id == "OLD"}
    assert [each.merged_into.id for each in found.values()] == ["NEW"]
    related = bundle(person("p1", "OLD") | link("seealso", "p2"), new)
    assert all(prior.id != "OLD" for prior, _ in merges(related))


def test_results_under_a_bare_reference_follow_the_patient_once_identified():
    ((prior, survivor),) = merges(person())
    assert prior == read(observation()).results[0].patient
    assert survivor == read(bundle(person(), observation())).results[0].patient
    assert events(bundle(person(), observation())) == []


def test_events_are_published_from_the_network_the_folder_and_an_import(intake, tmp_path):
    assert b"MSA|AA" in store_frames(intake.publisher(), [adt("A01")], enhanced=False)
    with intake.running():
        (intake.folder / "stay.json").write_text(json.dumps(encounter("finished")))
        wait_until(lambda: len(intake.events()) == 2)
    (tmp_path / "old.hl7").write_bytes(adt("A02") + oru(pid(), obr(), PLATELETS))
    queued = import_file(intake.publisher(), tmp_path / "old.hl7", "", historical=False)
    assert queued == (2, [])
    assert [event.what for event in intake.events()] == ["admitted", "discharged", "transferred"]


def test_labs_score_joins_the_results_of_merged_records(data_dir, tmp_path):
    fibrinogen = obx("3255-7", 0.8, "g/L")
    results, merge = tmp_path / "results.hl7", tmp_path / "merge.hl7"
    results.write_bytes(
        oru(pid("OLD"), obr(), PLATELETS) + oru(pid("NEW"), obr("A2", "COAG"), fibrinogen)
    )
    merge.write_bytes(adt("A40", pid("NEW"), "MRG|OLD"))
    answer = CliRunner().invoke(labs_scoring.app, [str(results), str(merge), "--json"])
    (scored,) = map(json.loads, answer.stdout.splitlines())
    assert (answer.exit_code, scored["id"]) == (0, "NEW")
    assert scored["values"].keys() >= {"Platelets_G_L", "Fibrinogen_g_L"}


def test_a37_unlinks_each_of_its_two_records_from_the_other():
    one, other = general("SIM-001"), general("SIM-002")
    pids = [segment("PID", f3=f"{each.id}^^^GENERAL^MR") for each in (one, other)]
    stated = [(each.patient, each.unlinked_from) for each in events(adt("A37", *pids))]
    assert stated == [(one, other), (other, one)]
    assert read(adt("A37", pids[0])).faults

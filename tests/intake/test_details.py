import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.labs.intake.files import stream_results
from hemastream.labs.intake.redaction import without_names
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.simulation import simulate_patients, ward_rows, write_patients
from hemastream_schemas.patients import MAX_DETAIL_CHARS, PatientDetails
from tests.intake.messages import (
    PLATELETS,
    bundle,
    obr,
    observation,
    only,
    oru,
    person,
    pid,
    read,
    segment,
)
from tests.support.waiting import wait_until

DETAILS = PatientDetails(
    name="Simulated, One",
    born=date(1980, 6, 15),
    site="LAB",
    ward="7B",
    bed="12 A",
    requester="Doctor, Test",
    call_back="4411",
)
NAMED = "PID|1||SIM-001^^^GENERAL^MR||Alias^^^^^^A~Simulated^One^^^^^L||19800615"
HL7 = (NAMED, "PV1|1|I|7B^12^A", segment("ORC", f12="9^Doctor^Test", f14="4411"), obr(), PLATELETS)
HEADINGS = "MRN,Surname,First name,DOB,Hospital,Ward,Bed,Requested by,Bleep"
CELLS = 'SIM-001,Simulated,One,1980-06-15,LAB,7B,12 A,"Doctor, Test",4411'


def place(id_, name, kind, **more):
    physical = {"coding": [{"code": kind}]}
    return {"resourceType": "Location", "id": id_, "name": name, "physicalType": physical} | more


def to(name):
    return {"reference": name}


FHIR = bundle(
    person() | {"name": [{"family": "Simulated", "given": ["One"]}], "birthDate": "1980-06-15"},
    {
        "resourceType": "Encounter",
        "id": "e1",
        "serviceProvider": {"display": "LAB"},
        "location": [
            {"location": to("Location/bed"), "status": "active"},
            {"location": {"display": "Emergency"}, "status": "completed"},
        ],
    },
    place("bed", "12 A", "bd", partOf=to("Location/ward")),
    place("ward", "7B", "wa"),
    {"resourceType": "ServiceRequest", "id": "s1", "requester": to("Practitioner/d1")},
    {
        "resourceType": "Practitioner",
        "id": "d1",
        "name": [{"family": "Doctor", "given": ["Test"]}],
        "telecom": [{"system": "email", "value": "x"}, {"system": "pager", "value": "4411"}],
    },
    observation(encounter=to("Encounter/e1"), basedOn=[to("ServiceRequest/s1")]),
)
FORMS = {
    "hl7": oru(*HL7),
    "fhir": FHIR,
    "wide": f"{HEADINGS},Platelets (G/L)\n{CELLS},18\n",
    "long": f"{HEADINGS},Test,Value,Unit\n{CELLS},Platelets,18,G/L\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_every_format_gives_the_same_details_and_keeps_them_out_of_the_ledger(form):
    delivery = read(FORMS[form])
    assert [result.details for result in delivery.results] == [DETAILS]
    assert not any(text in str(delivery.ledger) for text in ("Simulated", "7B", "Doctor", "4411"))


def test_a_result_with_only_a_site_and_a_birth_date_keeps_the_id_it_was_stored_with():
    assert only(oru()).id == "595de6bd77c3988d5a075ba0f953f38a"


def test_a_resend_from_another_ward_is_not_taken_for_a_repeat():
    assert only(oru(*HL7)).id != only(oru(*HL7).replace(b"7B", b"ICU")).id


@given(st.text(st.characters(codec="utf-8", exclude_characters="\r\n|"), max_size=20))
def test_no_text_in_a_detail_costs_a_result(text):
    details = only(oru(pid(), f"PV1|1|I|{text.replace('MSH', '') * 40}", obr(), PLATELETS)).details
    assert len(details.ward) <= MAX_DETAIL_CHARS
    assert details.ward.isprintable()


def test_a_year_of_birth_gives_an_age_but_no_birthday():
    result = only(oru("PID|1||SIM-001||||1980", obr(), PLATELETS))
    assert (result.age, result.details.born) == (44, None)


def test_a_requester_never_gets_another_requesters_number():
    details = only(oru(*HL7, segment("ORC", f12="^Other"))).details
    assert (details.requester, details.call_back) == ("Other", "")


def test_the_latest_row_says_where_the_patient_is_in_any_order():
    rows = "1,2025-03-02,ICU,,WBC,2,G/L\n1,2025-03-01,7B,12,Platelets,18,G/L\n"
    details = only(f"MRN,Collected,Ward,Bed,Test,Value,Unit\n{rows}").details
    assert (details.ward, details.bed) == ("ICU", "")


def test_two_columns_of_wards_and_a_bad_birth_date_cost_no_result():
    result = only("MRN,Ward,Ward,DOB,Platelets (G/L)\nA1,7B,ICU,unsure,18\n")
    assert (len(result.observations), result.details) == (1, None)


def test_a_bed_exported_as_a_decimal_is_a_whole_number():
    assert only("MRN,Bed,Platelets (G/L)\nA1,12.0,18\n").details.bed == "12"


def test_a_tests_name_is_not_the_patients():
    assert only("MRN,LOINC,Name,Value,Unit\nA1,777-3,Platelets,18,G/L\n").details is None


@pytest.mark.parametrize(
    "content", [oru(*HL7), oru(*HL7[:2], kind="ADT^A01"), b"Name,Platelets (G/L)\nSimulated,18\n"]
)
def test_a_site_that_stores_no_names_reads_none(content):
    arrival = Arrival(datetime.now(UTC), store_names=False)
    (message,) = stream_results(content, {}, arrival)
    assert "Simulated" not in message.model_dump_json()


def test_a_message_without_its_names_can_still_be_replayed():
    redacted = without_names(oru(*HL7).replace(b"Simulated^One", b"Simulated\nOne"))
    assert only(redacted).details == DETAILS.model_copy(update={"name": ""})


def test_dead_letters_hold_no_names_if_the_site_stores_none(intake):
    named = '{"resourceType":"Patient","name":[{"family":"Simulated"}],"text":{"div":"Simulated"}}'
    files = {
        "wrong-type.hl7": oru(*HL7, kind="ZZZ"),
        "ragged.csv": b"MRN,Name,Platelets (G/L)\nA1,Simulated,18\nA2,Simulated,Two,18\n",
        "broken.json": named[:-1].encode(),
        "nobody.json": f"[{named},{json.dumps(observation(subject={}))}]".encode(),
    }
    with intake.running(store_names=False, patience_seconds=0.05):
        for name, content in files.items():
            (intake.folder / name).write_bytes(content)
        wait_until(lambda: len(intake.dead_letters()) == len(files))
    letters = intake.dead_letters()
    assert not any("Simulated" in f"{each!r}{each.payload!r}" for each in letters)
    assert sum(bool(each.payload) for each in letters) == 2
    assert [result.details for result in intake.results()] == [None]


def test_simulated_patients_have_details_and_two_or_three_panels(tmp_path):
    rows = ward_rows(simulate_patients(20), datetime.now(UTC))
    results = read(write_patients(rows, tmp_path / "ward.csv").read_bytes()).results
    names = [result.details.name for result in results]
    assert {names.count(f"Simulated patient {number}") for number in range(1, 21)} == {2, 3}
    assert all(all(dict(result.details).values()) and not result.left_out for result in results)

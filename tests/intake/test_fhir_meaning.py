"""Whose value it is, whether it is blood, and what the words beside it say."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.labs.intake.fhir.reader import read_fhir
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.vocabulary.site import DEFAULT_SITE
from tests.intake.messages import bundle, observation, only, oru, person, read, values


def ledger_of(document):
    arrival = Arrival(datetime.now(UTC))
    list(read_fhir(document, DEFAULT_SITE, arrival))
    return arrival.ledger


def coded(code, display=""):
    return {"coding": [{"code": code, "display": display}]}


def worded(code, **value):
    return {k: v for k, v in observation(code).items() if k != "valueQuantity"} | value


def on_specimen(display="", **specimen):
    reference = {"reference": "Specimen/s", "display": display}
    return bundle(
        {"resourceType": "Specimen", "id": "s"} | specimen, observation(specimen=reference)
    )


def report(*results, **more):
    return {
        "resourceType": "DiagnosticReport",
        "id": "d",
        "status": "final",
        "subject": {"reference": "Patient/p1"},
        "result": [{"reference": f"Observation/{each['id']}"} for each in results],
    } | more


@pytest.mark.parametrize(
    "document",
    [
        on_specimen("Taken 4 Mar 2025"),
        on_specimen("pre-dialysis, during resuscitation"),
        on_specimen("after fluid", type=coded("119297000") | {"text": "with the urine"}),
    ],
)
def test_words_do_not_turn_blood_into_another_fluid(document):
    assert values(only(document)) == {"Platelets_G_L": 18}


def test_another_fluids_code_outranks_the_word_blood():
    document = on_specimen(type=coded("PCFL", "blood-stained"))
    assert read(document).results == []
    assert ledger_of(document).count("other_fluid") == 1


@pytest.mark.parametrize("kind", ["Device", "Location", "Group"])
@pytest.mark.parametrize("stated_in", ["reference", "type"])
def test_a_subject_that_is_no_patient_is_counted_and_gives_nothing(kind, stated_in):
    stated = f"{kind}/1" if stated_in == "reference" else kind
    document = observation(subject={stated_in: stated, "identifier": {"value": "XN-1"}})
    delivery = read(document)
    assert delivery.results == delivery.faults == []
    assert ledger_of(document).count("device", "control") == 1


def test_a_result_that_names_only_a_specimen_is_scored_under_it():
    result = only(observation(subject=None, specimen={"identifier": {"value": "S-17"}}))
    assert (result.patient.id, values(result)) == ("S-17", {"Platelets_G_L": 18})


def test_the_order_of_identifiers_does_not_choose_the_patient():
    both = [{"system": "urn:a", "value": "1"}, {"system": "urn:b", "value": "2"}]
    first, second = (
        only(bundle(person() | {"identifier": order}, observation())).patient
        for order in (both, both[::-1])
    )
    assert first == second


def test_a_visit_has_one_name_in_fhir_and_hl7():
    site = {"authority": "GENERAL", "authority_aliases": ["urn:oid:2.999.1"]}
    numbers = [{"value": "B-4"}, {"type": coded("VN"), "value": "V1"}]
    encounter = {"resourceType": "Encounter", "id": "e7", "identifier": numbers}
    within = {"encounter": {"reference": "Encounter/e7"}}
    later = observation("3255-7", 0.8, "g/L", **within)
    by_fhir = only([bundle(person(), encounter, observation(**within)), bundle(later)], **site)
    by_hl7 = only(oru().replace(b"OBR", b"PV1" + b"|" * 19 + b"V1\rOBR"), **site)
    assert (by_fhir.key, by_fhir.visit) == (by_hl7.key, by_hl7.visit)
    assert len(by_fhir.observations) == 2


SNOMED_ABSENT = {"coding": [{"system": "http://snomed.info/sct", "code": "2667000"}]}


@pytest.mark.parametrize(
    ("document", "finding", "value"),
    [
        (worded("11281-3", valueCodeableConcept={"text": "Present"}), "Auer_rods", 1),
        (worded("11281-3", valueCodeableConcept=SNOMED_ABSENT), "Auer_rods", 0),
        (worded("11281-3", valueBoolean=True), "Auer_rods", 1),
        (worded("5909-7", valueString="Faggot cells seen"), "Auer_rods", 1),
        (observation(note=[{"text": "Auer rods not seen"}]), "Auer_rods", 0),
        (report(conclusion="Blasts with Auer rods."), "Auer_rods", 1),
        (report(conclusionCode=[coded("X1", "Auer rods present")]), "Auer_rods", 1),
        (worded("3255-7", valueString="No clot"), "No_clot", 1),
        (worded("5902-2", dataAbsentReason={"text": "no clot detected"}), "No_clot", 1),
        (worded("777-3", dataAbsentReason=coded("error")), "Count_unusable", 1),
        (on_specimen(condition=[coded("CLOT")]), "Specimen_rejected", 1),
        (on_specimen(status="unsatisfactory"), "Specimen_rejected", 1),
        (on_specimen(condition=[coded("COOL")]), "Specimen_rejected", None),
        (
            bundle(report(observation(), conclusion="Specimen clotted"), observation()),
            "Specimen_rejected",
            1,
        ),
        (
            report(code=coded("58410-2"), status="cancelled", conclusion="Specimen clotted"),
            "Specimen_rejected",
            1,
        ),
    ],
)
def test_findings_are_read_wherever_they_are_written(document, finding, value):
    (result,) = read(document).results
    assert values(result).get(finding) == value


def test_a_coded_value_is_never_a_number():
    assert ledger_of(worded("709-6", valueCodeableConcept=coded("3"))).count("unreadable") == 1


def test_a_date_in_the_future_is_not_kept():
    next_year = datetime.now(UTC) + timedelta(days=365)
    stamps = {"effectiveDateTime": next_year.isoformat(), "issued": next_year.isoformat()}
    result = only(observation(**stamps))
    (found,) = result.observations
    assert found.issued_at is None
    assert (found.collected_at or result.received_at) == result.received_at
    assert "future" in result.left_out[0]


ANY_OBSERVATION = st.builds(
    observation,
    code=st.sampled_from(["777-3", "3255-7", "2951-2", "11281-3", "local"]),
    value=st.sampled_from([18, -1, "", "high"]),
    unit=st.sampled_from(["10*9/L", "g/L", ""]),
    subject=st.sampled_from([None, *({"reference": f"{kind}/1"} for kind in ("Patient", "Group"))]),
    status=st.sampled_from(["final", "corrected", "entered-in-error"]),
    component=st.lists(st.just(observation("787-2", 90, "fL")), max_size=2),
)


@given(st.lists(ANY_OBSERVATION, max_size=6))
def test_every_observation_and_component_has_exactly_one_fate(observations):
    ledger = ledger_of(bundle(*observations))
    assert ledger.count() == sum(1 + len(each["component"]) for each in observations)
    assert ledger.count("unread") == 0

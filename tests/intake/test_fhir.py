import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hemastream.errors import InputError
from tests.intake.messages import bundle, observation, only, oru, person, read, values


def test_a_comparator_is_kept():
    quantity = {"value": 40, "comparator": "<", "code": "mg/dL"}
    (found,) = only(observation("3255-7", valueQuantity=quantity)).observations
    assert (found.comparator, found.value) == ("<", 0.4)


def test_each_patient_in_a_bundle_keeps_their_own_values():
    nobody = observation(subject={"display": "a name"})
    delivery = read(bundle(observation(), nobody, observation(value=240, patient="p2")))
    assert [(each.patient.id, values(each)) for each in delivery.results] == [
        ("p1", {"Platelets_G_L": 18}),
        ("p2", {"Platelets_G_L": 240}),
    ]
    assert "names no patient" in delivery.faults[0]


def test_documents_that_reuse_a_resource_id_stay_apart():
    documents = [bundle(person(number=number), observation()) for number in ("A", "B")]
    assert [each.patient.id for each in read(bundle(*documents)).results] == ["A", "B"]


def test_contained_patients_with_one_local_id_stay_apart():
    both = [
        observation(subject={"reference": "#p1"}, contained=[person(number=number)])
        for number in ("A", "B")
    ]
    assert [each.patient.id for each in read(bundle(*both)).results] == ["A", "B"]


def test_an_alias_makes_one_patient_of_fhir_and_hl7():
    site = {"authority": "GENERAL", "authority_aliases": ["urn:oid:2.999.1"]}
    assert only(bundle(person(), observation()), **site).key == only(oru(), **site).key


def test_components_and_newline_delimited_json_are_read():
    panel = observation("58410-2", component=[observation("787-2", 90, "fL")])
    lines = f"{json.dumps(panel)}\n{json.dumps(observation())}\n"
    assert values(only(lines)) == {"MCV_fL": 90, "Platelets_G_L": 18}


def test_a_panels_urine_specimen_holds_for_its_members():
    urine = {"resourceType": "Specimen", "id": "u", "type": {"text": "Urine"}}
    member = {"reference": "Observation/p1-6690-2"}
    panel = observation("24357-6", specimen={"reference": "Specimen/u"}, hasMember=[member])
    assert read(bundle(urine, panel, observation("6690-2"))).results == []


@pytest.mark.parametrize(
    ("status", "expected"),
    [("amended", ("corrected", 18)), ("entered-in-error", ("cancelled", None))],
)
def test_statuses_correct_and_cancel(status, expected):
    (found,) = only(observation(status=status)).observations
    assert (found.status, found.value) == expected


def nested_bundles(depth):
    return bundle(nested_bundles(depth - 1)) if depth else observation()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"resourceType": "Bundle", "entry": [', "incomplete"),
        ('{"a":' * 5000 + "1" + "}" * 5000, "broken"),
        ({"WBC": 3}, "no resourceType"),
        (nested_bundles(12), "nested"),
    ],
    ids=lambda _: "",
)
def test_unreadable_json_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


ELEMENTS = ["reference", "value", "coding", "code", "identifier", "id", "start", "comparator"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9999) | st.text(max_size=8),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(ELEMENTS), inner),
    max_leaves=5,
)


@given(
    st.sampled_from([*observation(), "specimen", "encounter", "contained", "hasMember", "meta"]),
    ANY_JSON,
)
def test_a_malformed_observation_spares_its_neighbour(name, value):
    delivery = read(bundle(observation() | {name: value}, observation(value=240, patient="p2")))
    assert values(delivery.results[-1]) == {"Platelets_G_L": 240}

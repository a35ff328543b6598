"""Orders in HL7 and FHIR, and how each message is accounted for."""

import random
from datetime import date

import orjson
import pytest

from hemastream.labs.intake.fhir.reader import read_fhir
from hemastream.labs.intake.files import Delivery, read_results, stream_results
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient
from tests.support.orders import (
    COLLECTED,
    FLOW,
    PERSON,
    REQUEST,
    SPECIMEN,
    message,
    order,
    pid,
    spm,
)


def fates(delivery):
    return [part.fate for part in delivery.ledger.parts.elements()]


def only_order(data, sites=None):
    (found,) = {each.order for each in read_results(data, sites or {}).orders}
    return found


def test_an_order_is_sent_under_each_of_its_numbers():
    delivery = read_results(order())
    assert [each.number for each in delivery.orders] == ["C-17", "PL-1", "S-1"]
    assert (fates(delivery), delivery.faults) == (["used"], [])
    found = delivery.orders[0].order
    assert found.patient == Patient(id="P1", authority="HOSP")
    assert (found.name, found.born, found.sex) == ("Placeholder, Ann", date(1950, 3, 4), "female")
    assert (found.specimen_type, found.is_blood, found.is_flow) == ("Whole blood", True, True)
    assert (found.collected_at, found.requester) == (COLLECTED, "Example, Doctor")


def test_orm_states_its_specimen_in_the_request():
    obr = f"OBR|1|PL-1|C-17|{FLOW}|||202603020830+0000||||||||MAR&Bone marrow|7^Example^Doctor"
    found = only_order(message("ORM^O01", pid(), "ORC|NW", obr))
    assert (found.numbers, found.collected_at) == (("C-17", "PL-1"), COLLECTED)
    assert (found.specimen_type, found.is_blood) == ("Bone marrow", False)


def test_in_o33_a_specimen_comes_before_its_orders():
    segments = [
        *(spm("S-1", "MAR", accession=""), "SAC||A-1|T-1", "ORC|NW|PL-1", f"OBR|1|||{FLOW}"),
        *(spm("S-2", accession="A-2"), "ORC|NW|PL-2", f"OBR|1|||{FLOW}"),
    ]
    orders = read_results(message("OML^O33", pid(), *segments)).orders
    assert {(each.order.numbers, each.order.is_blood) for each in orders} == {
        (("A-1", "PL-1", "S-1", "T-1"), False),
        (("A-2", "PL-2", "S-2"), True),
    }


@pytest.mark.parametrize(
    ("kind", "test", "is_blood"),
    [
        ("PB", FLOW, True),
        ("119297000^Blood specimen^SCT", FLOW, True),
        ("BLD^Bone marrow in EDTA", FLOW, False),
        ("BLD", "FCM^Flow cytometry, bone marrow", False),
        ("LN^Lymph node with blood", FLOW, False),
        ("EDTA", FLOW, None),
        ("", FLOW, None),
    ],
)
def test_a_specimen_is_blood_only_if_all_that_is_said_agrees(kind, test, is_blood):
    assert only_order(order(kind=kind, test=test)).is_blood is is_blood


@pytest.mark.parametrize(
    ("data", "fate", "fault"),
    [
        (order(test="58410-2^CBC^LN"), "not_needed", ""),
        (order().replace(b"|P|2.5", b"|T|2.5"), "training", ""),
        (order(patient=""), "no_patient", "no usable patient id"),
        (order(placer="", number="", accession=""), "no_patient", "no order, accession"),
        (order(placer="9" * 201), "no_patient", "more than 200"),
        (order() + pid("P2").encode(), "no_patient", "several patients"),
        (order(patient="", test="X1^Water culture"), "not_needed", ""),
    ],
)
def test_an_order_that_is_not_kept_is_accounted_for(data, fate, fault):
    delivery = read_results(data)
    assert (delivery.orders, fates(delivery)) == ([], [fate])
    assert [fault in each for each in delivery.faults] == [True] * bool(fault)


def test_a_site_can_name_its_flow_orders():
    sites = {"HOSP": Site(flow_orders=("x9",))}
    assert only_order(order(test="X9^Special"), sites).is_flow
    assert not read_results(order(test="NA^Sodium"), sites).orders
    assert only_order(message("ORM^O01", "ORC|CA|PL-1"), sites).cancelled


def test_a_count_inside_a_flow_order_is_reported_and_costs_no_order():
    delivery = read_results(order() + b"OBX|1|NM|6690-2^WBC^LN||30|10*9/L\r")
    assert delivery.orders
    assert not delivery.results
    assert "send ORU" in delivery.faults[0]
    assert delivery.ledger.count("unread") == 1


def test_damaged_orders_end_in_exactly_one_way():
    rng = random.Random(5)
    for _ in range(300):
        data = bytearray(order())
        for _ in range(6):
            data[rng.randrange(10, len(data))] = rng.choice(b"|^&~\r\\ 0A")
        assert len(fates(read_results(bytes(data)))) == 1


def test_fhir_and_hl7_give_the_same_order():
    by_fhir = only_order(orjson.dumps([PERSON, SPECIMEN, REQUEST]))
    assert by_fhir.reference == "ServiceRequest/3"
    assert by_fhir.model_copy(update={"reference": "", "sender": "HOSP"}) == only_order(order())


def test_a_request_that_is_revoked_or_deleted_is_cancelled_and_a_draft_is_none():
    assert only_order(orjson.dumps([PERSON, REQUEST | {"status": "revoked"}])).cancelled
    deleted = {"request": {"method": "DELETE", "url": "ServiceRequest/3"}}
    assert only_order(orjson.dumps({"resourceType": "Bundle", "entry": [deleted]})).cancelled
    assert not read_results(orjson.dumps([PERSON, REQUEST | {"status": "draft"}])).orders


def test_a_lone_specimen_is_sent_to_its_request():
    lone = SPECIMEN | {"request": [{"reference": "ServiceRequest/3"}]}
    assert only_order(orjson.dumps(lone)).addresses == ("C-17", "S-1", "ServiceRequest/3")


def test_what_a_lone_flow_request_refers_to_is_fetched():
    server = {"Patient/1": PERSON, "Specimen/2": SPECIMEN}
    outcomes = read_fhir(REQUEST, Site(), Arrival(COLLECTED), fetch=lambda _, name: server[name])
    found = Delivery.of(outcomes).orders[0].order
    assert (found.name, found.accession_number) == ("Placeholder, Ann", "C-17")


@pytest.mark.parametrize("data", [order(), orjson.dumps([PERSON, SPECIMEN, REQUEST])])
def test_no_name_is_kept_unless_names_are_stored(data):
    delivery = Delivery.of(stream_results(data, {}, Arrival(COLLECTED, store_names=False)))
    assert delivery.orders
    assert "Placeholder" not in repr(delivery)

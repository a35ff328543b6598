"""Later versions of an Observation, within a file and across the service's deliveries."""

from datetime import UTC, datetime

import pytest
from sqlalchemy import select

from hemastream.labs.intake.fhir.reader import read_fhir
from hemastream.labs.intake.files import Delivery
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.vocabulary.site import DEFAULT_SITE
from hemastream.runtime.storage.tables import states
from hemastream_services.lab_intake.store.fhir_state import StoredFhirMemory
from tests.intake.messages import bundle, observation, read


def fibrinogen(patient="p1", hour=9, value=0.8, **more):
    stamp = {"lastUpdated": f"2025-03-01T{hour:02}:00:00Z"}
    return observation("3255-7", value, "g/L", patient, **{"id": "f", "meta": stamp} | more)


def delivered(intake, *documents):
    database = intake.resources.database
    arrivals = (Arrival(datetime.now(UTC), memory=StoredFhirMemory(database)) for _ in documents)
    return Delivery.of(
        outcome
        for document, arrival in zip(documents, arrivals, strict=True)
        for outcome in read_fhir(document, DEFAULT_SITE, arrival)
    )


@pytest.fixture(params=["one file", "one by one"])
def send(request, intake):
    if request.param == "one file":
        return lambda *documents: read([bundle(each) for each in documents])
    return lambda *documents: delivered(intake, *documents)


def withdrawn(delivery):
    return {
        (result.patient.id, each.analyte, each.source_id)
        for result in delivery.results
        for each in result.observations
        if each.status == "cancelled" and each.analyte != "No_clot"
    }


FROM_P1 = {("p1", "Fibrinogen_g_L", "Observation/f")}
DELETION = {"request": {"method": "DELETE", "url": "Observation/f"}}
ITS_RESULT = [{"reference": "Observation/f"}]


@pytest.mark.parametrize(
    "later",
    [
        fibrinogen("p2", 10),
        fibrinogen("p2", status="corrected", meta=None),
        fibrinogen(hour=10, status="entered-in-error", effectiveDateTime=None),
        fibrinogen(hour=10, status="entered-in-error", subject=None),
        fibrinogen(hour=10, status="corrected", subject={"reference": "Device/1"}),
        fibrinogen(hour=10, status="corrected") | {"code": {"coding": [{"code": "2951-2"}]}},
        {"resourceType": "Observation", "id": "f", "status": "entered-in-error"},
        {"resourceType": "DiagnosticReport", "status": "cancelled", "result": ITS_RESULT},
        {"resourceType": "Bundle", "entry": [DELETION]},
    ],
)
def test_a_value_leaves_the_patient_whose_it_no_longer_is(send, later):
    delivery = send(fibrinogen(), later)
    assert withdrawn(delivery) == FROM_P1
    assert delivery.faults == []


@pytest.mark.parametrize(
    "others",
    [
        [fibrinogen("p2", meta=None, issued="2025-03-01T10:00:00Z")],
        [fibrinogen("p2", 8, status="corrected")],
        [fibrinogen("p2", 10, 3.0, status="corrected", effectiveDateTime="2025-03-02")],
        [fibrinogen("p2", meta=None), fibrinogen("p2", 10, 3.0, status="corrected")],
        [fibrinogen("p2", meta=None), fibrinogen(hour=10, status="cancelled", subject=None)],
        [observation(id="f", status="corrected")],
    ],
)
def test_a_reused_id_withdraws_nothing(send, others):
    assert withdrawn(send(fibrinogen(), *others)) == set()


def test_an_id_belongs_to_its_server_whether_or_not_each_delivery_names_it(send):
    def on(server, resource):
        entry = {"fullUrl": f"https://{server}.example/Observation/f", "resource": resource}
        return {"resourceType": "Bundle", "entry": [entry]}

    delivery = send(on("a", fibrinogen()), fibrinogen(hour=10), on("b", fibrinogen("p2", 11)))
    assert withdrawn(delivery) == set()
    assert [each.source_id[8] for result in delivery.results for each in result.observations] == [
        *"aab"
    ]


def test_a_cancellation_that_matches_nothing_is_a_fault():
    assert "what it cancels" in read(fibrinogen(status="cancelled", subject=None)).faults[0]


def test_a_resend_repeats_the_withdrawal_and_an_old_version_does_not_move_it_back(intake):
    delivered(intake, fibrinogen())
    first, again = (delivered(intake, fibrinogen("p2", 10)) for _ in range(2))
    assert [each.id for each in first.results] == [each.id for each in again.results]
    assert withdrawn(again) == FROM_P1
    assert withdrawn(delivered(intake, fibrinogen())) == set()


def test_all_that_is_remembered_of_a_patient_is_filed_under_them_for_erasure(intake):
    encounter = {"reference": "Encounter/e", "identifier": {"value": "V1"}}
    first = delivered(intake, fibrinogen("former", encounter=encounter), fibrinogen("p2", 10))
    with intake.resources.database.write() as connection:
        connection.execute(states.delete().where(states.c.patient == first.results[0].key))
        assert "former" not in "".join(connection.scalars(select(states.c.value)))
    assert withdrawn(delivered(intake, fibrinogen("p2", 10))) == set()

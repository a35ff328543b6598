import httpx
import pytest
from fhir.resources.R4B.operationoutcome import OperationOutcome

from hemastream_services.lab_intake.fhir import endpoint as fhir_endpoint
from tests.intake.messages import bundle, observation, person
from tests.intake.running import TOKEN
from tests.support.orders import PERSON, REQUEST, SPECIMEN


@pytest.fixture
def client(intake, port, certificate, client_tls):
    address, headers = f"https://127.0.0.1:{port}", {"Authorization": f"Bearer {TOKEN}"}
    with (
        intake.running(fhir_port=port, fhir_token=TOKEN, tls_certificate=certificate),
        httpx.Client(base_url=address, headers=headers, verify=client_tls, timeout=30) as client,
    ):
        yield client


def test_there_is_no_endpoint_without_a_token(intake):
    with intake.running():
        assert "fhir-endpoint" not in intake.loops


def test_a_delivery_is_stored_before_it_is_answered(intake, client):
    answer = client.post("/fhir", json=bundle(observation(), observation(patient="p2")))
    assert answer.status_code == 200
    assert OperationOutcome.model_validate(answer.json()).issue[0].severity == "information"
    assert len(intake.results()) == 2


def test_an_order_is_stored_and_counted_in_the_answer(intake, client):
    answer = client.post("/fhir", json=bundle(PERSON, SPECIMEN, REQUEST))
    assert "Orders stored: 1." in answer.text
    assert intake.orders()[0].number == "C-17"


def test_a_bare_reference_joins_the_patient_that_an_earlier_bundle_named(intake, client):
    client.post("/fhir/Bundle", json=bundle(person(), observation()))
    client.put("/fhir/Observation/2", json=observation("3255-7", 0.8, "g/L"))
    assert [result.patient.id for result in intake.results()] == ["SIM-001", "SIM-001"]


def test_a_wrong_token_stores_nothing(intake, client):
    for header in ("", "Bearer wrong", f"Basic {TOKEN}"):
        answer = client.post("/fhir", json=observation(), headers={"Authorization": header})
        assert answer.status_code == 401
    assert intake.results() == intake.dead_letters() == []


def test_bad_input_is_refused_and_kept(intake, client):
    assert client.post("/fhir", content=b"{broken").status_code == 400
    unknown_unit = client.post("/fhir", json=observation(unit="bushels"))
    assert unknown_unit.status_code == 422
    assert "bushels" in unknown_unit.text
    assert [letter.payload[:7] for letter in intake.dead_letters()] == [b"{broken", b'{"resou']


def test_a_body_past_the_limit_is_refused_even_without_a_length(client, monkeypatch):
    monkeypatch.setattr(fhir_endpoint, "MAX_BODY_BYTES", 100)
    assert client.post("/fhir", content=iter([b" " * 80] * 2)).status_code == 413

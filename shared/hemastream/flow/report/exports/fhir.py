"""A report as a FHIR R4 DiagnosticReport."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from hemastream.flow.report import wording
from hemastream.flow.report.review_rules import needs_review
from hemastream_schemas.base import Patient
from hemastream_schemas.reports import Report

Json = dict[str, Any]

_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
_HAEMATOLOGY = {"system": f"{_TERMINOLOGY}/v2-0074", "code": "HM", "display": "Hematology"}
_TEST_DATA = {"system": f"{_TERMINOLOGY}/v3-ActReason", "code": "HTEST"}
_FORMAT = {"system": "urn:hemastream:export-version", "code": "1"}


def to_fhir(report: Report, page: str | None = None) -> Json:
    """Never `final`: that is for the haematologist who signs. Revisions share the resource's id."""
    subject = {"subject": _subject(report.patient)} if report.patient else {}
    observations = [
        {"resourceType": "Observation", "id": name, "status": "preliminary", **subject, **content}
        for name, content in _observations(report)
    ]
    simulated = wording.simulation_warning(report)
    resource: Json = {
        "resourceType": "DiagnosticReport",
        "id": report.key,
        "meta": {
            "versionId": str(report.revision),
            "tag": [_FORMAT],
            **({"security": [_TEST_DATA]} if simulated else {}),
        },
        "contained": observations,
        "identifier": [{"type": {"text": "Case"}, "value": report.case_id}],
        "status": _status(report),
        "category": [{"coding": [_HAEMATOLOGY]}],
        "code": {"text": "Immunophenotyping by flow cytometry"},
        **subject,
        "issued": report.received_at.isoformat(),
        "result": [{"reference": f"#{observation['id']}"} for observation in observations],
        "conclusion": " ".join(
            filter(None, [simulated, report.summary, *report.cautions, report.notice])
        ),
        "presentedForm": page
        and [
            {"contentType": "text/html; charset=utf-8", "data": b64encode(page.encode()).decode()}
        ],
    }
    return {key: value for key, value in resource.items() if value}


def _status(report: Report) -> str:
    if report.diagnosis is None:
        return "registered"
    return "preliminary" if report.status == "complete" else "partial"


def _subject(patient: Patient) -> Json:
    assigner = {"assigner": {"display": patient.authority}} if patient.authority else {}
    return {"type": "Patient", "identifier": {"value": patient.id, **assigner}}


def _observations(report: Report) -> Iterator[tuple[str, Json]]:
    if not report.diagnosis:
        return
    yield "finding", _observed("Finding", valueString=report.headline)
    yield "class", _observed("Most likely class", valueString=report.diagnosis.label)
    yield "needs-review", _observed("Needs review", valueBoolean=needs_review(report))
    yield "trust", _observed("Trust", valueString=report.diagnosis.trust)
    yield "model", _observed("Model", valueString=report.diagnosis.model)
    if report.phenotype:
        yield "phenotype", _observed("Phenotype", valueString=wording.phenotype(report.phenotype))
    if report.light_chains and report.light_chains.ratio is not None:
        quantity = {"value": report.light_chains.ratio}
        yield "light-chains", _observed("B-cell kappa to lambda ratio", valueQuantity=quantity)
    if report.matutes:
        score = sum(criterion.met for criterion in report.matutes)
        yield "matutes", _observed("Matutes score", valueInteger=score)


def _observed(name: str, **value: object) -> Json:
    return {"code": {"text": name}, **value}

"""A report as a FHIR R4 DiagnosticReport."""

from base64 import b64encode
from collections.abc import Iterator
from typing import Any

from hemastream.flow.report import gate_wording, overview_wording, sign_out, wording
from hemastream.flow.report.exports.fhir_order import count_observations, order_elements
from hemastream.flow.report.review_rules import needs_review
from hemastream.flow.report.standing import Standing
from hemastream.flow.scoring.cross_check import named
from hemastream.presentation.text import capitalised
from hemastream_schemas.base import Patient
from hemastream_schemas.gates import DrawnGate
from hemastream_schemas.orders import Order
from hemastream_schemas.overview import Overview
from hemastream_schemas.reports import Report

Json = dict[str, Any]

_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
_HAEMATOLOGY = {"system": f"{_TERMINOLOGY}/v2-0074", "code": "HM", "display": "Hematology"}
_TEST_DATA = {"system": f"{_TERMINOLOGY}/v3-ActReason", "code": "HTEST"}
_PERCENT = {"unit": "%", "system": "http://unitsofmeasure.org", "code": "%"}
_FORMAT = {"system": "urn:hemastream:export-version", "code": "1"}


def to_fhir(report: Report, page: str | None = None) -> Json:
    """Only a signed revision is `final`. Revisions share the resource's id."""
    patient = report.filed_under
    subject = {"subject": _subject(patient, report.order)} if patient else {}
    signed = report.sign_out
    status = signed.status if signed else "preliminary"
    observations = [
        {"resourceType": "Observation", "id": name, "status": status, **subject, **content}
        for name, content in _observations(report)
    ]
    ordered, ordered_resources = order_elements(report.order, subject.get("subject", {}))
    simulated = wording.simulation_warning(report)
    resource: Json = {
        "resourceType": "DiagnosticReport",
        "id": report.key,
        "meta": {
            "versionId": str(report.revision),
            "tag": [_FORMAT],
            **({"security": [_TEST_DATA]} if simulated else {}),
        },
        "contained": [*observations, *ordered_resources],
        "identifier": [{"type": {"text": "Case"}, "value": report.case_id}],
        "status": _status(report),
        "category": [{"coding": [_HAEMATOLOGY]}],
        "code": {"text": "Immunophenotyping by flow cytometry"},
        **subject,
        **ordered,
        "issued": (signed.at if signed else report.received_at).isoformat(),
        "resultsInterpreter": signed and [{"display": signed.signatory}],
        "result": [{"reference": f"#{observation['id']}"} for observation in observations],
        "conclusion": " ".join(filter(None, [simulated, *_conclusion(report), report.notice])),
        "conclusionCode": signed and signed.diagnosis and [{"text": signed.diagnosis}],
        "presentedForm": page
        and [
            {"contentType": "text/html; charset=utf-8", "data": b64encode(page.encode()).decode()}
        ],
    }
    return {key: value for key, value in resource.items() if value}


def _conclusion(report: Report) -> list[str]:
    """A program may read no further, so this holds all that a reader must know."""
    comment = report.sign_out.comment.strip() if report.sign_out else ""
    return [
        sign_out.warning(report),
        report.summary,
        *report.cautions,
        sign_out.advice(report) if report.review else "",
        comment and f"Comment: {comment.removesuffix('.')}.",
    ]


def _status(report: Report) -> str:
    if report.sign_out:
        return report.sign_out.status
    reading = report.unreviewed()
    if reading.diagnosis is None and reading.overview is None:
        return "registered"
    return "partial" if report.status == "incomplete" else "preliminary"


def _subject(patient: Patient, order: Order | None) -> Json:
    assigner = {"assigner": {"display": patient.authority}} if patient.authority else {}
    name = {"display": order.name} if order and order.name else {}
    return {"type": "Patient", "identifier": {"value": patient.id, **assigner}, **name}


def _observations(report: Report) -> Iterator[tuple[str, Json]]:
    standing = Standing.of(report)
    if not (report.diagnosis or report.overview or standing):
        return
    yield "finding", _observed("Finding", valueString=report.headline)
    yield "needs-review", _observed("Needs review", valueBoolean=needs_review(report))
    if standing and standing.rejected:
        return  # Nothing that was measured in a rejected sample is a result.
    if standing and not standing.reopened:
        yield "diagnosis", _observed("Diagnosis on review", valueString=standing.diagnosis)
    for number, gate in enumerate(report.sign_out.gates if report.sign_out else (), start=1):
        yield f"gate-{number}", _gate(gate)
    if report.diagnosis and (standing is None or standing.confirmed):
        yield "class", _observed("Most likely class", valueString=report.diagnosis.label)
        yield "trust", _observed("Trust", valueString=report.diagnosis.trust)
        yield "model", _observed("Model", valueString=report.diagnosis.model)
    if report.overview:
        yield from _overview_observations(report.overview)
    yield from count_observations(report)
    if report.phenotype:
        yield "phenotype", _observed("Phenotype", valueString=wording.phenotype(report.phenotype))
    ratios = (
        report.overview.kappa_to_lambda if report.overview else None,
        report.light_chains.ratio if report.light_chains else None,
    )
    if (ratio := next((each for each in ratios if each is not None), None)) is not None:
        quantity = {"value": round(ratio, 3)}
        yield "light-chains", _observed("B-cell kappa to lambda ratio", valueQuantity=quantity)
    if report.matutes:
        score = sum(criterion.met for criterion in report.matutes)
        yield "matutes", _observed("Matutes score", valueInteger=score)


def _overview_observations(overview: Overview) -> Iterator[tuple[str, Json]]:
    for lineage, (name, share) in overview_wording.differential_count(overview).items():
        yield f"lineage-{lineage}", _share(capitalised(name), share)
    if overview.cd4_to_cd8 is not None:
        quantity = {"value": round(overview.cd4_to_cd8, 3)}
        yield "cd4-to-cd8", _observed("T-cell CD4 to CD8 ratio", valueQuantity=quantity)
    for number, finding in enumerate(overview.findings, start=1):
        notes = (
            capitalised(named(finding)),
            wording.phenotype(finding.phenotype),
            finding.next_test,
        )
        yield f"population-{number}", _share("Abnormal population", finding.share) | _notes(*notes)
    for number, each in enumerate(overview.differential, start=1):
        reasons = {"For": each.supported_by, "Against": each.spoken_against_by}
        listed = [f"{side}: {', '.join(seen)}" for side, seen in reasons.items() if seen]
        candidate = _observed(f"Differential diagnosis {number}", valueString=each.label)
        yield f"differential-{number}", candidate | _notes(*listed, each.next_test)
    yield "limits", _observed("Limits", valueString=f"{overview_wording.limits(overview)}.")


def _share(name: str, share: float) -> Json:
    quantity = {"value": round(100 * share, 2), **_PERCENT}
    return _observed(f"{name} per 100 leucocytes", valueQuantity=quantity)


def _gate(gate: DrawnGate) -> Json:
    # Significant digits, since a gate may hold far less than 0.01%.
    quantity = {"value": float(f"{100 * gate.share:.3g}"), **_PERCENT}
    observed = _observed(f"Gate {gate.name} per 100 leucocytes", valueQuantity=quantity)
    return observed | _notes(gate_wording.size(gate), *gate_wording.details(gate))


def _notes(*texts: str) -> Json:
    return {"note": [{"text": text} for text in texts if text]} if any(texts) else {}


def _observed(name: str, **value: object) -> Json:
    return {"code": {"text": name}, **value}

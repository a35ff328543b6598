"""What an order adds to a DiagnosticReport: its request, its specimen and the clone count."""

from collections.abc import Iterator
from typing import Any

from hemastream_schemas.orders import Order
from hemastream_schemas.reports import Report

Json = dict[str, Any]

_IDENTIFIER_TYPES = "http://terminology.hl7.org/CodeSystem/v2-0203"
_PER_LITRE = {"unit": "10^9/L", "system": "http://unitsofmeasure.org", "code": "10*9/L"}


def order_elements(order: Order | None, subject: Json) -> tuple[Json, list[Json]]:
    """The report's elements, and the resources that it must contain for them."""
    if order is None:
        return {}, []
    elements: Json = {
        "basedOn": [{"reference": "#order"}],
        "specimen": [{"reference": "#specimen"}],
    }
    if order.collected_at:
        elements["effectiveDateTime"] = order.collected_at.isoformat()
    return elements, [_request(order, subject), _specimen(order, subject)]


def count_observations(report: Report) -> Iterator[tuple[str, Json]]:
    clone, count = report.clone_count, report.order.count if report.order else None
    if clone is None:
        return
    name = {"code": {"text": "Clonal B cells in blood"}}
    if clone.value is None or count is None:
        yield "clone-count", name | {"dataAbsentReason": {"text": clone.statement}}
        return
    quantity = {"value": clone.value} if clone.value else {"value": 0.01, "comparator": "<"}
    counted = {
        "valueQuantity": quantity | _PER_LITRE,
        "note": [{"text": clone.statement}],
        "derivedFrom": [{"reference": "#wbc"}],
    }
    yield "clone-count", name | counted
    used = {
        "code": {"text": "WBC used for the clone count"},
        "effectiveDateTime": count.collected_at.isoformat(),
        "valueQuantity": {"value": count.wbc, **_PER_LITRE},
    }
    yield "wbc", used


def _request(order: Order, subject: Json) -> Json:
    numbers = {"PLAC": order.placer_number, "FILL": order.filler_number}
    test = order.test_name or order.test_code
    return _stated(
        resourceType="ServiceRequest",
        id="order",
        identifier=[_identifier(kind, number) for kind, number in numbers.items() if number],
        status="revoked" if order.cancelled else "active",
        intent="order",
        code=test and {"text": test},
        subject=subject,
        requester=order.requester and {"display": order.requester},
    )


def _specimen(order: Order, subject: Json) -> Json:
    collected_at = order.collected_at
    return _stated(
        resourceType="Specimen",
        id="specimen",
        identifier=order.specimen_number and [{"value": order.specimen_number}],
        accessionIdentifier=order.accession_number and _identifier("ACSN", order.accession_number),
        type=order.specimen_type and {"text": order.specimen_type},
        subject=subject,
        collection=collected_at and {"collectedDateTime": collected_at.isoformat()},
    )


def _identifier(kind: str, number: str) -> Json:
    return {"type": {"coding": [{"system": _IDENTIFIER_TYPES, "code": kind}]}, "value": number}


def _stated(**elements: object) -> Json:
    return {name: value for name, value in elements.items() if value}

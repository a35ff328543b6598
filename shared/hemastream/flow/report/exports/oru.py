"""A report as an HL7 v2.5.1 ORU^R01. Its results are those of the FHIR form, value for value."""

import re
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

from hemastream.errors import InputError
from hemastream.flow.report import wording
from hemastream.flow.report.exports.fhir import Json, to_fhir
from hemastream_schemas.orders import Order
from hemastream_schemas.reports import Report

Field = str | tuple[str, ...]
"""A text, or its components."""

NO_PATIENT = "The report names no patient, so there is nobody to file it under."

_CONTROL_ID_LENGTH = 20
_STATUSES = {"final": "F", "corrected": "C", "cancelled": "X"}
_SEXES = {"female": "F", "male": "M", "other": "O", "unknown": "U", None: ""}
_UNNAMED = ("", "", "", "", "", "", "U")
_ESCAPES = {"|": "F", "^": "S", "~": "R", "\\": "E", "&": "T", "\n": ".br"}
_SPECIAL = re.compile(r"[|^~\\&\x00-\x1f\x7f]")
_LINE_BREAK = re.compile("\r\n?|[\x85\u2028\u2029]")


@dataclass(frozen=True)
class Parties:
    """MSH-4, MSH-5 and MSH-6."""

    sending_facility: str = ""
    application: str = ""
    facility: str = ""


def control_id(report: Report) -> str:
    return report.id[:_CONTROL_ID_LENGTH]


def to_oru(report: Report, parties: Parties, pdf: bytes | None = None) -> bytes:
    """The same arguments give the same bytes, so a receiver can tell a repeat by MSH-10."""
    resource, order = to_fhir(report), report.order or Order()
    signed = report.sign_out
    status = _STATUSES[signed.status] if signed else "P"
    issued = _time(signed.at if signed else report.received_at)
    segments = [
        _header(report, parties, issued),
        *_patient(report, order),
        *_request(report, order, resource["code"]["text"], status, issued),
    ]
    common: dict[int, Field] = {
        11: status,
        14: _time(order.collected_at),
        16: ("", signed.signatory if signed else ""),
    }
    for number, (fields, notes) in enumerate(_results(resource, pdf), start=1):
        segments.append(_segment("OBX", {1: str(number), **fields, **common}))
        segments += (_segment("NTE", {1: str(n), 3: note}) for n, note in enumerate(notes, start=1))
    if order.specimen_type:
        specimen = order.specimen_code, order.specimen_type
        fields = {1: "1", 2: order.specimen_number, 4: specimen, 17: _time(order.collected_at)}
        segments.append(_segment("SPM", fields))
    return "".join(f"{segment}\r" for segment in segments).encode()


def _header(report: Report, parties: Parties, issued: str) -> str:
    fields: dict[int, Field] = {
        3: "HEMASTREAM",
        4: parties.sending_facility,
        5: parties.application,
        6: parties.facility,
        7: issued,
        9: ("ORU", "R01", "ORU_R01"),
        10: control_id(report),
        11: "T" if wording.simulation_warning(report) else "P",
        12: "2.5.1",
        18: "UNICODE UTF-8",
    }
    # The first separator is itself MSH-1, and the others are MSH-2.
    return _segment("MSH|^~\\&", {number - 2: value for number, value in fields.items()})


def _patient(report: Report, order: Order) -> Iterator[str]:
    if (patient := report.filed_under) is None:
        raise InputError(NO_PATIENT)
    fields: dict[int, Field] = {
        1: "1",
        3: (patient.id, "", "", patient.authority),
        5: tuple(order.name.split(", ", 1)) if order.name else _UNNAMED,
        7: f"{order.born:%Y%m%d}" if order.born else "",
        8: _SEXES[order.sex],
    }
    yield _segment("PID", fields)
    if order.visit:
        yield _segment("PV1", {1: "1", 2: "U", 19: order.visit})


def _request(report: Report, order: Order, test: str, status: str, issued: str) -> Iterator[str]:
    numbers = {2: order.placer_number, 3: order.filler_number or report.case_id}
    ordered = order.test_code, order.test_name, order.test_system
    fields: dict[int, Field] = {
        1: "1",
        4: ordered if order.test_code else ("FLOW", test, "L"),
        7: _time(order.collected_at),
        16: ("", order.requester),
        20: report.case_id,
        22: issued,
        24: "HM",
        25: status,
    }
    yield _segment("ORC", {1: "RE", **numbers})
    yield _segment("OBR", {**numbers, **fields})


def _results(resource: Json, pdf: bytes | None) -> Iterator[tuple[dict[int, Field], list[str]]]:
    """The fields of each OBX, and its notes."""
    yield {2: "FT", 3: ("conclusion", "Conclusion", "L"), 5: resource["conclusion"]}, []
    for each in resource.get("contained", ()):
        if each["resourceType"] == "Observation":
            notes = [note["text"] for note in each.get("note", ())]
            yield {3: (each["id"], each["code"]["text"], "L"), **_value(each)}, notes
    if pdf:
        document = "", "AP", "PDF", "Base64", b64encode(pdf).decode()
        yield {2: "ED", 3: ("report", "Report", "L"), 5: document}, []


def _value(observation: Json) -> dict[int, Field]:
    match observation:
        case {"valueQuantity": {"value": number} as quantity}:
            unit = (quantity["code"], quantity["unit"], "UCUM") if "code" in quantity else ""
            # NM has no exponents.
            digits = f"{Decimal(str(number)):f}"
            if comparator := quantity.get("comparator"):
                return {2: "SN", 5: (comparator, digits), 6: unit}
            return {2: "NM", 5: digits, 6: unit}
        case {"valueInteger": number}:
            return {2: "NM", 5: str(number)}
        case {"valueBoolean": truth}:
            return {2: "CE", 5: ("Y", "Yes", "HL70136") if truth else ("N", "No", "HL70136")}
        case {"valueString": text} | {"dataAbsentReason": {"text": text}}:
            return {2: "FT", 5: text}
    raise ValueError(f"HL7 v2 has no form for the value of {observation['id']}.")


def _time(moment: datetime | None) -> str:
    return f"{moment:%Y%m%d%H%M%S%z}" if moment else ""


def _segment(name: str, fields: Mapping[int, Field]) -> str:
    values = (fields.get(number, "") for number in range(1, max(fields) + 1))
    components = ((value,) if isinstance(value, str) else value for value in values)
    written = ("^".join(map(_escaped, parts)).rstrip("^") for parts in components)
    return "|".join([name, *written]).rstrip("|")


def _escaped(text: str) -> str:
    """No text can end its field, segment or MLLP frame, or pass for HL7's `""`, which deletes."""

    def escape(special: re.Match[str]) -> str:
        return f"\\{_ESCAPES.get(special[0], f'X{ord(special[0]):02X}')}\\"

    return "\\X2222\\" if text == '""' else _SPECIAL.sub(escape, _LINE_BREAK.sub("\n", text))

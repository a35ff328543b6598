"""Results in an HL7 v2 message."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from hemastream.errors import InputError
from hemastream.labs.intake.draft import Arrival, Context, Draft, Outcomes, coded_test
from hemastream.labs.intake.hl7_syntax import Field, Segment
from hemastream.labs.intake.loinc import BLOOD_COUNT_PANELS
from hemastream.labs.intake.materials import is_blood
from hemastream.labs.intake.site import Site, Sites, site_for
from hemastream.labs.intake.spellings import NamedTest
from hemastream.labs.intake.status import read_status
from hemastream.labs.intake.times import first_time, read_birth_date
from hemastream.labs.intake.units import UNITS, conversion
from hemastream_schemas.base import Patient

UNSOLICITED_TYPES = ("ORU", "OUL")
_RESULT_TYPES = (*UNSOLICITED_TYPES, "ORF")
_RECORD_NUMBER_TYPES = ("MR", "MRN", "PI")
_FREE_TEXT_TYPES = ("TX", "FT")
_NUMBER_AND_REST = re.compile(r"[<>= ]*[\d.,]+ ?(.*)")
_PENDING = ("I", "N", "O")
_ZERO = re.compile(r"\^?[0.,]+")
_CLOTTING_TIME = ["PT", "INR"]
_COAGULATION = [*_CLOTTING_TIME, "Fibrinogen"]
_BLOOD_COUNT = [test for test in UNITS if test not in ("age", "LDH", *_COAGULATION)]
_PANELS = {
    **dict.fromkeys((*BLOOD_COUNT_PANELS, "CBC", "CBCD", "FBC", "NFS", "BB"), _BLOOD_COUNT),
    **dict.fromkeys(("COAG", "COAGS", "DIC"), _COAGULATION),
    **dict.fromkeys(("PT", "PTINR", "PT/INR"), _CLOTTING_TIME),
}


@dataclass
class _Order:
    request: Segment
    specimen: Segment
    results: list[Segment] = field(default_factory=list)


@dataclass
class _PatientGroup:
    identity: Segment
    visit: str = ""
    orders: list[_Order] = field(default_factory=list)


def read_hl7(segments: list[Segment], sites: Sites, arrival: Arrival, origin: str = "") -> Outcomes:
    """One result for each patient. `origin` names the site if the header names none we know."""
    header = segments[0]
    if header.text(9) not in _RESULT_TYPES:
        raise InputError(f"A message of type '{header.text(9)[:10]}' holds no results: send ORU.")
    site = site_for(sites, header.text(4), header.text(3), origin)
    groups = _patient_groups(segments)
    drafts = [_new_draft(group, header, site) for group in groups]
    if not any(drafts):
        raise InputError("The message names no patient in PID-3.")
    for number, (group, draft) in enumerate(zip(groups, drafts, strict=True), start=1):
        place = f"Patient {number} of message '{header.text(10)[:40]}'"
        if draft is None:
            yield f"{place} has no id in PID-3."
            continue
        for order in group.orders:
            _read_order(draft, order, header)
        yield from draft.finish(arrival, place)


def _patient_groups(segments: list[Segment]) -> list[_PatientGroup]:
    absent = Segment([""], segments[0].marks)
    # OUL^R22 and R23 describe a specimen before its orders; the others, after each order.
    specimen_leads = segments[0].text(9) == "OUL" and segments[0].text(9, 2) in ("R22", "R23")
    groups, leading = [_PatientGroup(absent)], absent
    for segment in segments:
        orders = groups[-1].orders
        match segment.name:
            case "PID":
                groups.append(_PatientGroup(segment))
                leading = absent
            case "PV1":
                groups[-1].visit = segment.text(19)
            case "SPM" if specimen_leads:
                leading = segment
            case "SPM" if orders and orders[-1].specimen is absent:
                orders[-1].specimen = segment
            case "OBR":
                orders.append(_Order(segment, leading))
            case "OBX" if orders:
                orders[-1].results.append(segment)
            case "OBX":
                orders.append(_Order(absent, leading, [segment]))
    return groups if groups[0].orders else groups[1:]


def _new_draft(group: _PatientGroup, header: Segment, site: Site) -> Draft | None:
    identifiers = [cx for number in (3, 2) for cx in group.identity.repeats(number) if cx.text()]
    if not identifiers:
        return None
    chosen = max(
        identifiers,
        key=lambda cx: (
            site.is_own(_authority(cx)),
            cx.text(5) in _RECORD_NUMBER_TYPES,
        ),
    )
    # Without the sender as a last resort, two hospitals' patient 123 would become one.
    authority = site.issuer(_authority(chosen)) or header.text(4)
    draft = Draft(site, Patient(id=chosen.text(), authority=authority), group.visit or None)
    draft.born = read_birth_date(group.identity.text(7), site)
    return draft


def _authority(identifier: Field) -> str:
    return identifier.text(4) or identifier.text(4, 2)


def _read_order(draft: Draft, order: _Order, header: Segment) -> None:
    request, specimen = order.request, order.specimen
    if not is_blood(f"{specimen.raw(4)} {request.raw(15).partition(request.marks[1])[0]}"):
        return

    def time(*texts: str) -> datetime | None:
        return first_time(texts, draft.site, draft.left_out)

    collected = time(request.text(7), specimen.text(17))
    issued = time(request.text(22), header.text(7))
    number = specimen.text(2, 2) or specimen.text(2) or request.text(3) or request.text(2)
    order_status = read_status(request.text(25))
    for named, result in _known_results(draft, order.results):
        observed = collected or time(result.text(14))
        status = read_status(result.text(11)) if result.text(11) else order_status
        context = Context(
            number,
            "cancelled" if order_status == "cancelled" else status,
            observed,
            issued,
        )
        # The standard allows only a decimal point in numeric fields, but not every sender obeys.
        value = _value(result)
        draft.read(named, value, _units(result), context, None if "," in value else ".")
    if order_status == "cancelled" and number and not order.results:
        for named in _ordered_tests(request, draft.site):
            draft.read(named, "", (), Context(number, "cancelled", collected, issued))


def _known_results(draft: Draft, results: list[Segment]) -> Iterator[tuple[NamedTest, Segment]]:
    with_value = {obx.raw(3) for obx in results if obx.raw(2) not in _FREE_TEXT_TYPES}
    for result in results:
        is_free_text = result.raw(2) in _FREE_TEXT_TYPES
        if is_free_text and result.raw(3) in with_value:
            continue
        code = result.field(3)
        if named := coded_test((code.text(1), code.text(4)), draft.site):
            # A corrected comment must not pass for a correction that withdraws the value.
            is_comment = is_free_text and not _is_measurement(named, result.text(5))
            # Some senders fill a numeric field with 0 until the result is in.
            is_placeholder = result.text(11) in _PENDING and _ZERO.fullmatch(result.raw(5))
            if not (is_comment or is_placeholder):
                yield named, result
        elif result.raw(6):
            draft.notice_unmapped(code.text(1), (code.text(2), code.text(5)), _units(result))


def _is_measurement(named: NamedTest, text: str) -> bool:
    parts = _NUMBER_AND_REST.fullmatch(text)
    return parts is not None and (not parts[1] or conversion(named.test, parts[1]) is not None)


def _value(result: Segment) -> str:
    value = result.field(5)
    if result.raw(2) in ("CE", "CWE"):
        return f"coded: {value.text(2) or value.text(1)}"
    # A structured numeric is comparator^number, and for a range ^separator^number.
    return " ".join(filter(None, map(value.text, (1, 2, 3, 4))))


def _units(result: Segment) -> tuple[str, ...]:
    unit = result.field(6)
    code, text = unit.text(1), unit.text(2)
    # Many senders do not escape the caret in 10^9/L.
    if code.endswith("10") and text:
        return (f"{code}^{text}",)
    return code, text, unit.text(4)


def _ordered_tests(request: Segment, site: Site) -> list[NamedTest]:
    """What a cancellation without results refers to. Other orders may share its number."""
    codes = request.text(4), request.text(4, 4)
    if panel := next(filter(None, (_PANELS.get(code.upper()) for code in codes)), None):
        return list(map(NamedTest, panel))
    named = coded_test(codes, site)
    if named and named.test in _CLOTTING_TIME:
        return list(map(NamedTest, _CLOTTING_TIME))
    return [named] if named else []

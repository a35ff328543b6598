"""Results in an HL7 v2 message."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from hemastream.errors import InputError
from hemastream.labs.intake import findings
from hemastream.labs.intake.draft import Arrival, Draft, Outcomes
from hemastream.labs.intake.hl7_identity import (
    facility,
    in_training,
    patient_of,
    specimen_as_patient,
)
from hemastream.labs.intake.hl7_orders import Order, PatientGroup, Result, patient_groups
from hemastream.labs.intake.hl7_syntax import Segment
from hemastream.labs.intake.ledger import Account, NotPatientBlood
from hemastream.labs.intake.materials import is_blood
from hemastream.labs.intake.raw import ONLY_IN_BLOOD, Context, Form, RawValue, identify_test
from hemastream.labs.intake.site import Site, Sites, site_for
from hemastream.labs.intake.status import read_obx_status, read_status
from hemastream.labs.intake.times import first_time, read_birth_date, read_time
from hemastream_schemas.base import Patient

UNSOLICITED_TYPES = ("ORU", "OUL")
_RESULT_TYPES = (*UNSOLICITED_TYPES, "ORF")
_ROUTINE_TYPES = (
    "ADT",
    "ORM",
    "OML",
    "OMG",
    "SIU",
    "MFN",
    "DFT",
    "BAR",
    "NMD",
    "ESU",
    "SSU",
    "INU",
)
"""Admissions, orders and housekeeping, which a feed carries beside its results."""
_BY_PROCESSING_ID: dict[str, NotPatientBlood] = {"T": "training", "D": "training", "Q": "control"}
_FORMS: dict[str, Form] = {
    "TX": "text",
    "FT": "text",
    "CE": "coded",
    "CWE": "coded",
    "CNE": "coded",
}
_ATTACHMENT_TYPES = ("ED", "RP")
_PENDING = ("I", "N", "O")
_ZERO = re.compile(r"\^?[0.,]+")
_OFFSET = re.compile(r"[+-]\d{4}$")


def read_hl7(segments: list[Segment], sites: Sites, arrival: Arrival, origin: str = "") -> Outcomes:
    """One result for each patient. `origin` names the site if the header names none we know."""
    header = segments[0]
    names = (header.text(number, part) for number in (4, 3) for part in (1, 2))
    site = _in_senders_zone(site_for(sites, *names, origin), header)
    sender = facility(header) or header.text(3) or header.text(3, 2) or origin
    values = sum(segment.name == "OBX" for segment in segments)
    purpose = _BY_PROCESSING_ID.get(header.text(11))
    if purpose == "training":
        arrival = replace(arrival, historical=True)
    with arrival.ledger.account(sender, values) as account:
        account.is_training = purpose == "training"
        try:
            outcomes = list(_Message(header, site, account).read(segments, arrival))
        except InputError:
            account.record_part("message", "no_patient" if account.fates else "unreadable")
            raise
    account.record_part("message", purpose)
    yield from outcomes


def _in_senders_zone(site: Site, header: Segment) -> Site:
    """MSH-7's offset holds for the whole message, unless the site's settings name a zone."""
    if site.timezone is None and _OFFSET.search(header.text(7)):
        with suppress(InputError):
            sent = read_time(header.text(7), site)
            return site.model_copy(update={"timezone": sent and sent.tzinfo})
    return site


class _Message:
    def __init__(self, header: Segment, site: Site, account: Account) -> None:
        self._header, self._site, self._account = header, site, account
        self._is_control = _BY_PROCESSING_ID.get(header.text(11)) == "control"
        self._sent_at = first_time([header.text(7)], site, [])

    def read(self, segments: list[Segment], arrival: Arrival) -> Outcomes:
        groups = patient_groups(segments)
        if self._header.text(9) not in _RESULT_TYPES:
            self._pass_over([order for group in groups for order in group.orders])
            return
        faults, has_subject = [], self._is_control
        for number, group in enumerate(groups, start=1):
            place = f"Patient {number} of message '{self._header.text(10)[:40]}'"
            for patient, orders in self._orders_by_patient(group).items():
                if patient is None:
                    faults.append(f"{place} has no id in PID-3, and no specimen number.")
                    continue
                has_subject = True
                # A training system often holds copies of real patients, and must not touch them.
                who = in_training(patient) if self._account.is_training else patient
                draft = Draft(self._site, who, group.visit or None, account=self._account)
                draft.born = read_birth_date(group.identity.text(7), self._site)
                for order in orders:
                    self._read_order(draft, order)
                yield from draft.finish(arrival, place)
        if not has_subject and (faults or not self._account.fates):
            raise InputError("The message names no patient in PID-3, and no specimen.")
        yield from faults

    def _pass_over(self, orders: list[Order]) -> None:
        """Count a routine message. One that does hold our tests must not go unnoticed."""
        values = [raw for order in orders for raw in _raw_values(order, self._site)]
        tests = {_test_of(raw, self._site) for raw in values}
        kind = self._header.text(9)
        if kind not in _ROUTINE_TYPES or tests - {"", "age"}:
            raise InputError(
                f"Results are not read from a message of type '{kind[:10]}': send ORU."
            )
        for raw in values:
            raw.record(self._account, "not_needed")

    def _orders_by_patient(self, group: PatientGroup) -> dict[Patient | None, list[Order]]:
        """Orders that are not of a known patient's blood are settled here."""
        named = patient_of(group.identity, self._header, self._site)
        found: dict[Patient | None, list[Order]] = {named: []} if named else {}
        for order in group.orders:
            patient = named or specimen_as_patient(order, self._header, self._site)
            other = "control" if self._is_control else order.not_patient_blood()
            if not other:
                found.setdefault(patient, []).append(order)
            if other or patient is None:
                for raw in _raw_values(order, self._site):
                    raw.record(self._account, other or "no_patient")
        return found

    def _read_order(self, draft: Draft, order: Order) -> None:
        def time(*texts: str) -> datetime | None:
            return first_time(texts, self._site, draft.left_out)

        request = order.request
        whole = Context(
            order.specimen_id,
            "cancelled" if order.is_cancelled else read_status(request.text(25)),
            time(request.text(7), order.specimen.text(17)),
            time(request.text(22)),
            self._sent_at,
        )
        context = whole
        for (obx, _), raw in zip(order.results, _raw_values(order, self._site), strict=True):
            letter = "" if whole.status == "cancelled" else obx.text(11)
            # X is "cannot be obtained". For a clotting test, the reason may be the result.
            if letter == "X" and findings.is_unclottable(
                "\n".join((raw.text, *raw.comments)), _test_of(raw, self._site)
            ):
                letter = "C"
            context = whole._replace(
                status=read_obx_status(letter) if letter else whole.status,
                collected_at=whole.collected_at or time(obx.text(14)),
            )
            draft.take(raw, context)
        whole = whole._replace(collected_at=context.collected_at)
        is_cancelled = whole.status == "cancelled" and whole.specimen
        is_rejected = order.is_rejected
        if is_cancelled or is_rejected or order.notes:
            ordered = order.ordered_tests(self._site)
            draft.expect(ordered, whole)
            if is_cancelled:
                draft.cancel_order(ordered, whole)
            if is_rejected:
                draft.reject(whole)
            draft.comment("\n".join(order.notes), whole)


def _raw_values(order: Order, site: Site) -> Iterator[RawValue]:
    valued = {obx.raw(3) for obx, _ in order.results if _FORMS.get(obx.raw(2)) != "text"}
    values = [_raw_value(result, has_twin=result.obx.raw(3) in valued) for result in order.results]
    in_blood = None
    for raw in values:
        # Only a value that goes by its name needs to know, and most have codes.
        if not raw.is_coded(site):
            in_blood = _is_of_blood(order, values, site) if in_blood is None else in_blood
            yield raw._replace(in_blood=in_blood)
        else:
            yield raw


def _test_of(raw: RawValue, site: Site) -> str:
    named, _ = identify_test(raw, site)
    return named.test if named else ""


def _is_of_blood(order: Order, values: list[RawValue], site: Site) -> bool:
    return is_blood(order.request.text(4, 2)) and (
        order.material() == "blood"
        or bool(order.panel())
        or any(_test_of(raw, site) in ONLY_IN_BLOOD for raw in values)
    )


def _raw_value(result: Result, *, has_twin: bool) -> RawValue:
    """`has_twin`: the same test also comes as a number, so that text can only be a comment."""
    obx = result.obx
    test, form, text = obx.field(3), _FORMS.get(obx.raw(2), "number"), _value(obx)
    if (form == "text" and has_twin) or obx.raw(2) in _ATTACHMENT_TYPES:
        form = "comment"
    elif obx.raw(2) == "SN" and obx.text(5, 3) == "+":
        form = "coded"
    # Some senders fill a numeric field with 0 until the result is in.
    if _ZERO.fullmatch(obx.raw(5)) and obx.text(11) in _PENDING:
        text = ""
    return RawValue(
        codes=(test.text(1), test.text(4)),
        names=(test.text(2), test.text(5)),
        text=text,
        units=_units(obx),
        form=form,
        comments=result.notes,
        # The standard allows only a decimal point in numeric fields, but not every sender obeys.
        decimal=None if "," in text.partition("\n")[0] else ".",
    )


def _value(obx: Segment) -> str:
    kind = obx.raw(2)
    if kind in _ATTACHMENT_TYPES:
        return ""
    if _FORMS.get(kind) == "coded":
        return "\n".join(findings.answer(each.text(1), each.text(2)) for each in obx.repeats(5))
    if kind in ("TX", "FT") or obx.marks[1] not in obx.raw(5):
        return obx.prose(5)
    # A structured numeric is comparator^number, and for a range ^separator^number.
    return " ".join(filter(None, map(obx.field(5).text, (1, 2, 3, 4))))


def _units(obx: Segment) -> tuple[str, ...]:
    unit = obx.field(6)
    code, text = unit.text(1), unit.text(2)
    # Many senders do not escape the caret in 10^9/L.
    if code.endswith("10") and text:
        return (f"{code}^{text}",)
    return code, text, unit.text(4)

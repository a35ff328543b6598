"""Results, orders and patient events in an HL7 v2 message."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import datetime

from hemastream.errors import InputError
from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.accounting.ledger import Account, NotPatientBlood
from hemastream.labs.intake.hl7.details import details_of
from hemastream.labs.intake.hl7.events import EventReader
from hemastream.labs.intake.hl7.identity import (
    in_training,
    patient_of,
    specimen_as_patient,
)
from hemastream.labs.intake.hl7.orders import Order, PatientGroup, patient_groups
from hemastream.labs.intake.hl7.requests import ORDER_TYPES, read_requests
from hemastream.labs.intake.hl7.syntax import Segment
from hemastream.labs.intake.hl7.values import name_of_test, raw_values
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.results.builder import LabResultBuilder
from hemastream.labs.intake.results.lab_value import Context
from hemastream.labs.intake.results.patients import fate_by_events
from hemastream.labs.intake.results.times import first_time, read_birth_date, read_time
from hemastream.labs.intake.vocabulary import findings
from hemastream.labs.intake.vocabulary.site import Site, Sites, site_for
from hemastream.labs.intake.vocabulary.status import read_obx_status, read_status
from hemastream_schemas.base import Patient
from hemastream_schemas.orders import OrderReceived
from hemastream_schemas.results import LabResult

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
_TRAINING_NOTE = "This is a training or test message (MSH-11), so nobody is paged."
_OFFSET = re.compile(r"[+-]\d{4}$")


def read_hl7(segments: list[Segment], sites: Sites, arrival: Arrival, origin: str = "") -> Outcomes:
    """Events, then a result for each patient. `origin` names the site unless the header does."""
    header = segments[0]
    sender = _sender(header, sites, origin)
    site = _in_senders_zone(site_for(sites, sender), header)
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
    account.record_part("message", purpose or fate_by_events(outcomes, account))
    for outcome in outcomes:
        if account.is_training and isinstance(outcome, LabResult):
            yield outcome.model_copy(update={"left_out": (_TRAINING_NOTE, *outcome.left_out)})
        else:
            yield outcome


def _sender(header: Segment, sites: Sites, origin: str) -> str:
    """The first of its names that has settings, else its first name."""
    stated = (header.text(number, part) for number in (4, 3) for part in (1, 2))
    names = [name for name in (*stated, origin) if name]
    configured = {name.casefold() for name in sites}
    return next(
        (name for name in names if name.casefold() in configured), names[0] if names else ""
    )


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
        if not self._is_control:
            events = EventReader(segments, self._site, arrival, self._account.is_training)
            yield from events.read(groups)
        if self._header.text(9) not in _RESULT_TYPES:
            placed = list(self._orders_placed(segments, arrival))
            yield from placed
            is_flow = any(isinstance(each, OrderReceived) and each.order.is_flow for each in placed)
            yield from self._pass_over([o for group in groups for o in group.orders], is_flow)
            return
        faults, has_subject = [], self._is_control
        for number, group in enumerate(groups, start=1):
            place = f"Patient {number} of message '{self._header.text(10)[:40]}'"
            for patient, orders in self._orders_by_patient(group).items():
                if patient is None:
                    faults.append(Fault(place, FaultReason.NO_PID))
                    continue
                has_subject = True
                # A training system often holds copies of real patients, and must not touch them.
                who = in_training(patient) if self._account.is_training else patient
                builder = LabResultBuilder(
                    self._site, who, group.visit or None, account=self._account
                )
                builder.born = read_birth_date(group.identity.text(7), self._site)
                builder.details = details_of(group, self._header, self._site, arrival)
                for order in orders:
                    self._read_order(builder, order)
                yield from builder.finish(arrival, place)
        if not has_subject and (faults or not self._account.fates):
            raise InputError("The message names no patient in PID-3, and no specimen.")
        yield from faults

    def _orders_placed(self, segments: list[Segment], arrival: Arrival) -> Outcomes:
        """A training system's order must not put its name on a real case."""
        is_real = not (self._is_control or self._account.is_training)
        if is_real and self._header.text(9) in ORDER_TYPES:
            yield from read_requests(segments, self._site, arrival, self._account.sender)

    def _pass_over(self, orders: list[Order], has_flow_order: bool) -> Outcomes:
        """Count a routine message. One that does hold our tests must not go unnoticed."""
        values = [raw for order in orders for raw in raw_values(order, self._site)]
        tests = {name_of_test(raw, self._site) for raw in values}
        kind = self._header.text(9)
        if kind not in _ROUTINE_TYPES or tests - {"", "age"}:
            problem = f"Results are not read from a message of type '{kind[:10]}': send ORU."
            if not has_flow_order:
                raise InputError(problem)
            yield Fault("Its order was stored", FaultReason.UNREADABLE_MESSAGE, problem)
            return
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
                for raw in raw_values(order, self._site):
                    raw.record(self._account, other or "no_patient")
        return found

    def _read_order(self, builder: LabResultBuilder, order: Order) -> None:
        def time(*texts: str) -> datetime | None:
            return first_time(texts, self._site, builder.left_out)

        request = order.request
        whole = Context(
            order.specimen_id,
            "cancelled" if order.is_cancelled else read_status(request.text(25)),
            time(request.text(7), order.specimen.text(17)),
            time(request.text(22)),
            self._sent_at,
        )
        context = whole
        for (obx, _), raw in zip(order.results, raw_values(order, self._site), strict=True):
            letter = "" if whole.status == "cancelled" else obx.text(11)
            # X is "cannot be obtained". For a clotting test, the reason may be the result.
            if letter == "X" and findings.is_unclottable(
                "\n".join((raw.text, *raw.comments)), name_of_test(raw, self._site)
            ):
                letter = "C"
            status = read_obx_status(letter) if letter else whole.status
            collected = whole.collected_at or time(obx.text(14))
            if (status, collected) != (context.status, context.collected_at):
                context = whole._replace(status=status, collected_at=collected)
            builder.take(raw, context)
        whole = whole._replace(collected_at=context.collected_at)
        is_cancelled = whole.status == "cancelled" and whole.specimen
        is_rejected = order.is_rejected
        if is_cancelled or is_rejected or order.notes:
            ordered = order.ordered_tests(self._site)
            builder.expect(ordered, whole)
            if is_cancelled:
                builder.cancel_order(ordered, whole)
            if is_rejected:
                builder.reject(whole)
            builder.comment("\n".join(order.notes), whole)

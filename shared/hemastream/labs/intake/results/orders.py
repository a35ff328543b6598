"""An order, whatever format it came in: whether it is worth keeping, and the messages for it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.results.patients import is_overlong, one_line
from hemastream.labs.intake.results.raw import coded_test
from hemastream.labs.intake.vocabulary.loinc import BLOOD_COUNT_PANELS
from hemastream.labs.intake.vocabulary.materials import is_peripheral_blood
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.orders import MOST_OTHER_NUMBERS, Order, OrderAction, OrderReceived
from hemastream_schemas.patients import MAX_DETAIL_CHARS, PatientDetails

_FLOW = re.compile(
    r"(?i)^flow\b|\bflow[ _-]?(?:cyt|panel)|[cz][iy]tom[eé]tr|imm?uno?[ -]?(?:ph|f)[eéä]not[iy]p"
    r"|\b(?:facs|fcm)\b|\b(?:lymphoma|leuka?emia|cll|lpd)[ /]+(?:panel|screen|markers)"
)


@dataclass(frozen=True)
class OrderedTest:
    codes: Sequence[str]
    names: Sequence[str]
    system: str = ""

    def is_flow(self, site: Site) -> bool:
        if site.flow_orders:
            return any(code.casefold() in site.flow_orders for code in self.codes)
        return any(_FLOW.search(text[:MAX_DETAIL_CHARS]) for text in (*self.names, *self.codes))

    def may_be_flow(self, site: Site) -> bool:
        """A cancellation often names no test, and a local code says nothing."""
        codes = list(filter(None, self.codes))
        if self.is_flow(site) or not codes:
            return True
        is_blood_test = coded_test(codes, site) or any(c in BLOOD_COUNT_PANELS for c in codes)
        return not (site.flow_orders or is_blood_test)


@dataclass(frozen=True)
class OrderedSpecimen:
    codes: Sequence[str] = ()
    names: Sequence[str] = ()
    numbers: Sequence[str] = ()
    """Its own first, then any others, such as its containers'."""
    accession: str = ""
    collected_at: datetime | None = None


@dataclass(frozen=True, kw_only=True)
class StatedOrder:
    """An order as its sender wrote it."""

    action: OrderAction
    stated_at: datetime | None
    patient: Patient | None
    details: PatientDetails | None
    test: OrderedTest
    specimen: OrderedSpecimen
    placer: str = ""
    filler: str = ""
    other_numbers: Sequence[str] = ()
    reference: str = ""
    sex: str | None = None
    visit: str = ""

    def outcomes(self, site: Site, arrival: Arrival, sender: str, place: str) -> Outcomes:
        """A message under each of its numbers. Only a flow order's fault needs a person."""
        if fault := self._fault(place):
            yield from [fault] if self.test.is_flow(site) else []
            return
        order = self._order(site, sender)
        # Undated, a return to an earlier version cannot be told from a repeat, so it counts.
        event = content_id("order", order, self.action, self.stated_at or arrival.received_at)
        for number in order.addresses:
            yield OrderReceived(
                id=event,
                number=number,
                order=order,
                action=self.action,
                stated_at=self.stated_at,
                received_at=arrival.received_at,
            )

    def _fault(self, place: str) -> Fault | None:
        specimen = self.specimen
        own = self.placer, self.filler, self.reference, specimen.accession
        longest = max(map(len, (*own, *specimen.numbers, *self.other_numbers)))
        if longest > MAX_DETAIL_CHARS or (self.patient and is_overlong(self.patient)):
            return Fault(place, FaultReason.OVERLONG_ID, str(MAX_DETAIL_CHARS))
        if not longest:
            return Fault(place, FaultReason.NO_ORDER_NUMBER)
        if self.patient is None and self.action == "new":
            return Fault(place, FaultReason.NO_PATIENT_ID)
        return None

    def _order(self, site: Site, sender: str) -> Order:
        test, specimen, details = self.test, self.specimen, self.details or PatientDetails()
        numbers = list(filter(None, specimen.numbers))
        others = dict.fromkeys(filter(None, (*numbers[1:], *self.other_numbers)))
        collected_at = specimen.collected_at
        if collected_at and site.timezone:
            collected_at = collected_at.astimezone(site.timezone)  # Its day is the laboratory's.
        texts: dict[str, Any] = {
            "visit": _first([self.visit]),
            "test_code": _first(test.codes),
            "test_name": _first(test.names),
            "test_system": _first([test.system]),
            "specimen_code": _first(specimen.codes),
            "specimen_type": _first([*specimen.names, *specimen.codes]),
            "sender": _first([sender]),
            "sex": self.sex,
        }
        return Order(
            placer_number=self.placer,
            filler_number=self.filler,
            accession_number=specimen.accession,
            specimen_number=next(iter(numbers), ""),
            other_numbers=tuple(others)[:MOST_OTHER_NUMBERS],
            reference=self.reference,
            patient=self.patient,
            name=details.name,
            born=details.born,
            requester=details.requester,
            is_flow=test.is_flow(site),
            is_blood=is_peripheral_blood(specimen.codes, specimen.names, test.names),
            collected_at=collected_at,
            cancelled=self.action == "cancelled",
            **texts,
        )


def _first(texts: Sequence[str]) -> str:
    return one_line(next(filter(None, texts), ""))

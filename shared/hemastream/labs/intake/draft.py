"""Gathers one patient's measurements, whatever format they came in, into a `LabResult`."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from hemastream.errors import InputError
from hemastream.labs.intake.differential import (
    DERIVATIONS,
    NOTABLE_PROMYELOCYTES,
    PROMYELOCYTE_NOTE,
)
from hemastream.labs.intake.loinc import LOINC
from hemastream.labs.intake.site import Site
from hemastream.labs.intake.spellings import NamedTest, named_test
from hemastream.labs.intake.times import age_at
from hemastream.labs.intake.units import UNITS, Conversion, conversion, is_flag, is_whole
from hemastream.labs.prothrombin import calibration_note
from hemastream.labs.values import QUANTITIES, check_value
from hemastream.tables.numbers import Comparator, DecimalMark, mark_for_whole_numbers, read_number
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.results import LabResult, ResultStatus

Fault = str
"""A sentence about a part of the input that gave no result."""
Outcomes = Iterator[LabResult | Fault]

MAX_ID_LENGTH = 256
OBSERVATIONS_PER_RESULT = 1_000
"""More are sent on in several results, each of which fits a message."""
_MAX_LEFT_OUT = 50
_REVERSED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", None: None}


Identify = Callable[[Patient, Patient | None], Patient]
"""Given a FHIR reference, and its identifier if the delivery holds it: who the patient is."""


class Arrival(NamedTuple):
    received_at: datetime
    historical: bool = False
    file_name: str = ""
    """Goes into the name of a row that names no patient, so that a reader can find it."""
    identify: Identify = lambda reference, identified: identified or reference


class Context(NamedTuple):
    """What a measurement shares with the others on its report."""

    specimen: str
    """Empty if the sender gave it no id."""
    status: ResultStatus = "final"
    collected_at: datetime | None = None
    issued_at: datetime | None = None


class _Entry(NamedTuple):
    quantity: str
    value: float | None
    comparator: str | None
    context: Context
    note: str = ""


def coded_test(codes: Sequence[str], site: Site) -> NamedTest | None:
    """The site's own word on a code comes before LOINC's."""
    for code in codes:
        if name := site.codes.get(code.casefold()):
            return named_test(name)
    return next((LOINC[code] for code in codes if code in LOINC), None)


@dataclass
class Draft:
    site: Site
    patient: Patient
    visit: str | None = None
    age: float | None = None
    born: datetime | None = None
    left_out: list[str] = field(default_factory=list)
    _entries: list[_Entry] = field(default_factory=list)

    def add(
        self, quantity: str, value: float, comparator: Comparator | None, context: Context
    ) -> None:
        """Add a value in its canonical unit, or name it as impossible."""
        if quantity == "age":
            self.age = value
            return
        kept, note = check_value(quantity, value) if quantity in QUANTITIES else (value, "")
        if kept is None:
            self.left_out.append(note)
        if context.status == "cancelled" or (kept is None and context.status == "corrected"):
            self._withdraw(quantity, context)
        elif kept is not None:
            self._entries.append(_Entry(quantity, kept, comparator, context, note))

    def read(
        self,
        named: NamedTest,
        text: str,
        units: Sequence[str],
        context: Context,
        decimal: DecimalMark | None = None,
    ) -> None:
        """Add a value as it was written. `units` are the sender's spellings of its one unit."""
        if decimal is None and any(is_whole(named.test, unit) for unit in units or [named.unit]):
            decimal = mark_for_whole_numbers([text])
        try:
            number = None if context.status == "cancelled" else read_number(text, decimal)
            if number is not None:
                typed = "" if is_flag(number.suffix) else number.suffix
                quantity, factor = _conversion(named, [typed] if typed else units, text)
                self.add(quantity, round(number.value * factor, 9), number.comparator, context)
                return
        except InputError as error:
            self.left_out.append(f"Left out {named.test}: {error}.")
        # A correction says that the earlier value was wrong, even if it brings no new one.
        if context.status in ("cancelled", "corrected") and named.test != "age":
            for quantity in _possible_quantities(named, units):
                self._withdraw(quantity, context)

    def notice_unmapped(self, code: str, names: Sequence[str], units: Sequence[str]) -> None:
        """Say so if a code that we do not know looks like a test that we need."""
        if code.casefold() in self.site.codes:
            return
        for named in filter(None, map(named_test, (code, *names))):
            is_plain = not named.unit or conversion(named.test, named.unit)
            if is_plain and named.test != "age" and any(conversion(named.test, u) for u in units):
                self.left_out.append(
                    f"Left out code '{code[:40]}': if it is {named.test} in blood, "
                    "add it to the site's codes."
                )
                return

    def finish(self, arrival: Arrival, place: str, *, even_if_empty: bool = False) -> Outcomes:
        """The result; a fault if every value was left out; by default nothing if none was ours."""
        entries = _without_overruled(list(dict.fromkeys(self._entries)))
        entries = _with_promyelocytes_as_blasts(entries + self._derived(entries))
        observations = [_observation(entry) for entry in entries if entry.quantity in QUANTITIES]
        age = self._age(entries)
        left_out = tuple(dict.fromkeys(self.left_out))[:_MAX_LEFT_OUT]
        who = (self.patient.authority, self.patient.id, self.visit or "")
        if max(map(len, who)) > MAX_ID_LENGTH:
            yield f"{place} has an id of more than {MAX_ID_LENGTH} characters."
            return
        if left_out and not observations:
            yield f"{place} has no usable value. {' '.join(left_out)}"
            return
        for start in range(0, max(len(observations), even_if_empty), OBSERVATIONS_PER_RESULT):
            part = observations[start : start + OBSERVATIONS_PER_RESULT]
            yield LabResult(
                id=content_id("lab_result", who, age, part, left_out, arrival.historical),
                patient=self.patient,
                visit=self.visit,
                age=age,
                observations=part,
                left_out=left_out,
                historical=arrival.historical,
                received_at=arrival.received_at,
            )

    def _withdraw(self, quantity: str, context: Context) -> None:
        self._entries.append(_Entry(quantity, None, None, context._replace(status="cancelled")))

    def _age(self, entries: list[_Entry]) -> float | None:
        age = self.age
        if age is None and self.born:
            times = (entry.context.collected_at or entry.context.issued_at for entry in entries)
            first = min(filter(None, times), default=None)
            age = age_at(self.born, first) if first else None
        if age is not None:
            age, note = check_value("age", age)
            self.left_out += [note] if note else []
        return age

    def _derived(self, entries: list[_Entry]) -> list[_Entry]:
        specimens: dict[tuple[str, datetime | None], dict[str, _Entry]] = {}
        for entry in entries:
            specimen = entry.context.specimen, entry.context.collected_at
            specimens.setdefault(specimen, {})[entry.quantity] = entry
        return [
            derived
            for measured in specimens.values()
            for derived in (*_differential(measured), *self._quick(measured))
        ]

    def _quick(self, measured: dict[str, _Entry]) -> Iterator[_Entry]:
        if self.site.prothrombin is None or "PT_percent" in measured:
            return
        for name, curve in self.site.prothrombin.curves().items():
            if source := measured.get(name):
                quick = source.value and round(float(curve.quick(source.value)), 1)
                comparator = _REVERSED[source.comparator]
                yield _Entry(
                    "PT_percent", quick, comparator, source.context, calibration_note(name)
                )
                return


def _without_overruled(entries: list[_Entry]) -> list[_Entry]:
    """A report that withdraws a test and also gives it a value means the value."""

    def slot(entry: _Entry) -> tuple[str, str, datetime | None, datetime | None]:
        specimen, _, collected_at, issued_at = entry.context
        return entry.quantity, specimen, collected_at, issued_at

    valued = {slot(entry) for entry in entries if entry.value is not None}
    return [entry for entry in entries if entry.value is not None or slot(entry) not in valued]


def _differential(measured: dict[str, _Entry]) -> Iterator[_Entry]:
    for name, (first, second), derive in DERIVATIONS:
        if name not in measured and first in measured and second in measured:
            values = measured[first].value, measured[second].value
            if None not in values:
                value = round(derive(*values), 6)
                note = f"Derived from {first.partition('_')[0]} and {second.partition('_')[0]}."
                yield _Entry(name, value, None, measured[first].context, note)
            elif values[0] is None:
                yield measured[first]._replace(quantity=name)


def _with_promyelocytes_as_blasts(entries: list[_Entry]) -> list[_Entry]:
    notable = {
        entry.context: entry.value
        for entry in entries
        if entry.quantity == "Promyelocytes_percent" and entry.value
        if entry.value >= NOTABLE_PROMYELOCYTES
    }
    others, blasts = [], {}
    for entry in entries:
        if entry.quantity == "Blasts_percent" and entry.context in notable:
            blasts[entry.context] = entry.value or 0
        else:
            others.append(entry)
    return others + [
        _Entry("Blasts_percent", min(share + blasts.get(at, 0), 100), None, at, PROMYELOCYTE_NOTE)
        for at, share in notable.items()
    ]


def _conversion(named: NamedTest, units: Sequence[str], text: str) -> Conversion:
    stated = [unit for unit in units if unit] or [named.unit]
    for unit in stated:
        if found := conversion(named.test, unit):
            return found
    problem = f"the unknown unit '{stated[0][:40]}'" if stated[0] else "no unit"
    raise InputError(f"'{text[:40]}' has {problem}")


def _possible_quantities(named: NamedTest, units: Sequence[str]) -> list[str]:
    """What a withdrawal refers to, though it often comes without a unit."""
    for unit in (*units, named.unit, named.implies):
        if found := conversion(named.test, unit):
            return [found.quantity]
    return sorted({found.quantity for found in UNITS[named.test].values()})


def _observation(entry: _Entry) -> dict[str, Any]:
    specimen, status, collected_at, issued_at = entry.context
    return {
        "analyte": entry.quantity,
        "value": entry.value,
        "comparator": entry.comparator,
        "status": status,
        "specimen": specimen[:MAX_ID_LENGTH],
        "collected_at": collected_at,
        "issued_at": issued_at,
        "note": entry.note,
    }

"""A patient's values in canonical units, and those that follow from them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, NamedTuple

from hemastream.labs.intake.results.differential import DERIVATIONS
from hemastream.labs.intake.results.raw import Context
from hemastream.labs.intake.results.times import is_future
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.prothrombin import calibration_note
from hemastream.labs.values import FINDINGS, QUANTITIES

MAX_ID_LENGTH = 256
_IMMATURE = ("Blasts", "Promyelocytes")
_REVERSED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", None: None}


class Entry(NamedTuple):
    quantity: str
    value: float | None
    comparator: str | None
    context: Context
    note: str = ""
    second_method: bool = False

    @property
    def slot(self) -> tuple[str, str, datetime | None, datetime | None]:
        """Entries of one slot are the same report's word on the same thing."""
        context = self.context
        return self.quantity, context.specimen, context.collected_at, context.issued_at

    def stated(self) -> dict[str, Any]:
        """The fields of its observation that a resend repeats."""
        context = self.context
        fields = {
            "analyte": self.quantity,
            "value": self.value,
            "comparator": self.comparator,
            "status": context.status,
            "specimen": context.specimen[:MAX_ID_LENGTH],
            "collected_at": context.collected_at,
            "issued_at": context.issued_at,
            "note": self.note,
        }
        if context.source_id:
            fields["source_id"] = context.source_id[-MAX_ID_LENGTH:]
        return fields


def observation(stated: dict[str, Any], context: Context, now: datetime) -> dict[str, Any]:
    """A time in the future would outrank every later report, so none is kept.

    A value without a time counts as received now.
    """
    fields = stated | {"sent_at": None if is_future(context.sent_at, now) else context.sent_at}
    if is_future(context.collected_at, now):
        fields["collected_at"] = None
    if is_future(context.issued_at, now):
        fields["issued_at"] = None
    return fields


def completed(entries: list[Entry], site: Site) -> list[Entry]:
    """What is sent on: each entry once, with the derived ones, and without their ingredients."""
    entries = _preferred(_without_overruled(list(dict.fromkeys(entries))))
    specimens: dict[tuple[str, datetime | None], dict[str, Entry]] = {}
    for entry in entries:
        specimen = entry.context.specimen, entry.context.collected_at
        specimens.setdefault(specimen, {})[entry.quantity] = entry
    for measured in specimens.values():
        entries += (*_differential(measured), *_quick(measured, site))
    return [entry for entry in entries if entry.quantity in QUANTITIES]


def _without_overruled(entries: list[Entry]) -> list[Entry]:
    """Within one report, a value outranks its withdrawal, and a finding outranks its denial."""
    doubtful = [entry for entry in entries if not entry.value]
    if not doubtful:
        return entries
    valued = {entry.slot for entry in entries if entry.value is not None}
    found = {entry.slot for entry in entries if entry.value and entry.quantity in FINDINGS}
    overruled = {
        each for each in doubtful if each.slot in (valued if each.value is None else found)
    }
    return [entry for entry in entries if entry not in overruled]


def _preferred(entries: list[Entry]) -> list[Entry]:
    """The reported count outranks an estimate, and the commonest kind of immature cell the rest."""
    immature = [each for each in entries if each.quantity.startswith(_IMMATURE) and each.value]
    if any(entry.second_method for entry in entries):
        reported = {each.slot for each in entries if each.value and not each.second_method}
        entries = [each for each in entries if not (each.second_method and each.slot in reported)]
    if immature:
        rising = sorted(immature, key=lambda entry: entry.value or 0)
        most = {(entry.slot, entry.context.status): entry for entry in rising}
        entries = [
            each for each in entries if most.get((each.slot, each.context.status), each) is each
        ]
    return entries


def _differential(measured: dict[str, Entry]) -> Iterator[Entry]:
    for name, (first, second), derive in DERIVATIONS:
        if name not in measured and first in measured and second in measured:
            values = measured[first].value, measured[second].value
            if None not in values:
                value = round(derive(*values), 6)
                note = f"Derived from {first.partition('_')[0]} and {second.partition('_')[0]}."
                yield Entry(name, value, None, measured[first].context, note)
            elif values[0] is None:
                yield measured[first]._replace(quantity=name)


def _quick(measured: dict[str, Entry], site: Site) -> Iterator[Entry]:
    if site.prothrombin is None or "PT_percent" in measured:
        return
    for name, curve in site.prothrombin.curves().items():
        if source := measured.get(name):
            quick = source.value and round(float(curve.quick(source.value)), 1)
            comparator = _REVERSED[source.comparator]
            yield Entry("PT_percent", quick, comparator, source.context, calibration_note(name))
            return

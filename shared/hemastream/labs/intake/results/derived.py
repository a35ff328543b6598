"""Values that follow from others of the same specimen, and which of two rivals is kept."""

from collections.abc import Callable, Iterator
from datetime import datetime
from operator import add
from typing import Any, NamedTuple

from hemastream.labs.intake.results.lab_value import LabValue
from hemastream.labs.prothrombin import Calibration
from hemastream.labs.values import FINDINGS, QUANTITIES
from hemastream.tables.numbers import Comparator

IMMATURE_CELLS = ("Blasts", "Promyelocytes")
"""Myeloblasts may stand beside all blasts, and abnormal promyelocytes beside normal ones."""
_REVERSED: dict[Comparator | None, Comparator] = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


class Derivation(NamedTuple):
    """Fills in a quantity that was not measured."""

    quantity: str
    sources: tuple[str, ...]
    compute: Callable[..., Any]
    """Takes numbers or whole columns."""
    note: str
    is_inverse: bool = False
    """It falls as its one source rises, so that a bound turns round."""


_SUM_NOTE = "Derived from Segmented and Bands."
NEUTROPHIL_SUMS = (
    Derivation("ANC_G_L", ("Segmented_G_L", "Bands_G_L"), add, _SUM_NOTE),
    Derivation("ANC_percent", ("Segmented_percent", "Bands_percent"), add, _SUM_NOTE),
)
INGREDIENTS = {source: each.quantity for each in NEUTROPHIL_SUMS for source in each.sources}
"""The values that are not sent on themselves, and what each goes into."""


def quick_derivations(calibration: Calibration | None) -> Iterator[Derivation]:
    """Quick % by a site's own curves, the better source first."""
    if calibration is None:
        return
    curves = ("INR", calibration.inr, "the INR"), ("PT_s", calibration.seconds, "seconds")
    for source, curve, label in curves:
        if curve:
            note = f"Quick % was converted from {label} by the site's calibration."
            yield Derivation("PT_percent", (source,), curve.reported_quick, note, is_inverse=True)


def completed(values: list[LabValue], calibration: Calibration | None) -> list[LabValue]:
    """What is sent on: each value once, with the derived ones, and without their ingredients."""
    values = _preferred(_without_overruled(list(dict.fromkeys(values))))
    quantities = {each.quantity for each in values}
    possible = (*NEUTROPHIL_SUMS, *quick_derivations(calibration))
    derivations = [rule for rule in possible if rule.sources[0] in quantities]
    specimens: dict[tuple[str, datetime | None], dict[str, LabValue]] = {}
    for each in values if derivations else ():
        specimen = each.context.specimen, each.context.collected_at
        specimens.setdefault(specimen, {})[each.quantity] = each
    for known in specimens.values():
        for rule in derivations:
            if rule.sources[0] in known and (derived := _derive(rule, known)):
                known[rule.quantity] = derived
                values.append(derived)
    return [each for each in values if each.quantity in QUANTITIES]


def _derive(rule: Derivation, known: dict[str, LabValue]) -> LabValue | None:
    if rule.quantity in known or not all(source in known for source in rule.sources):
        return None
    first, numbers = known[rule.sources[0]], [known[source].value for source in rule.sources]
    if first.value is None:
        # Withdrawn with its source. The notes are part of the ids of stored results.
        return first._replace(quantity=rule.quantity, note=rule.note if rule.is_inverse else "")
    if None in numbers:
        return None
    value = round(float(rule.compute(*numbers)), 6)
    bound = _REVERSED.get(first.comparator) if rule.is_inverse else None
    return LabValue(rule.quantity, value, bound, first.context, rule.note)


def _without_overruled(values: list[LabValue]) -> list[LabValue]:
    """Within one report, a value outranks its withdrawal, and a finding outranks its denial."""
    doubtful = [each for each in values if not each.value]
    if not doubtful:
        return values
    valued = {each.slot for each in values if each.value is not None}
    found = {each.slot for each in values if each.value and each.quantity in FINDINGS}
    overruled = {
        each for each in doubtful if each.slot in (valued if each.value is None else found)
    }
    return [each for each in values if each not in overruled]


def _preferred(values: list[LabValue]) -> list[LabValue]:
    """The reported count outranks an estimate, and the commonest kind of immature cell the rest."""
    if any(each.second_method for each in values):
        reported = {each.slot for each in values if each.value and not each.second_method}
        values = [each for each in values if not (each.second_method and each.slot in reported)]
    immature = [each for each in values if each.quantity.startswith(IMMATURE_CELLS) and each.value]
    if immature:
        rising = sorted(immature, key=lambda each: each.value or 0)
        most = {(each.slot, each.context.status): each for each in rising}
        values = [
            each for each in values if most.get((each.slot, each.context.status), each) is each
        ]
    return values

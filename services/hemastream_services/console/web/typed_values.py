"""One patient's values as somebody typed them, in their own units."""

from collections.abc import Mapping
from typing import NamedTuple

from hemastream.errors import InputError
from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.labs.prothrombin import Calibration, calibration_note
from hemastream.labs.values import QUANTITIES, check_value
from hemastream.tables.numbers import read_number


class Field(NamedTuple):
    test: str
    label: str
    units: tuple[str, ...]


_COUNT = ("×10⁹/L", "10³/µL", "/µL")
GROUPS = {
    "Blood count": (
        Field("age", "Age", ("years", "months")),
        Field("WBC", "White cells", _COUNT),
        Field("Platelets", "Platelets", _COUNT),
        Field("Hb", "Haemoglobin", ("g/L", "g/dL", "mmol/L")),
        Field("MCV", "MCV", ("fL",)),
        Field("MCHC", "MCHC", ("g/L", "g/dL", "mmol/L")),
    ),
    "Differential": (
        Field("Neutrophils", "Neutrophils", (*_COUNT, "%")),
        Field("Lymphocytes", "Lymphocytes", (*_COUNT, "%")),
        Field("Monocytes", "Monocytes", (*_COUNT, "%")),
        Field("Blasts", "Blasts", ("%",)),
        Field("Promyelocytes", "Promyelocytes", ("%",)),
    ),
    "Coagulation and chemistry": (
        Field("Fibrinogen", "Fibrinogen", ("g/L", "mg/dL")),
        Field("PT", "Prothrombin time", ("%", "INR", "s")),
        Field("LDH", "LDH", ("U/L", "µkat/L")),
    ),
}
FIELDS = {field.test: field for fields in GROUPS.values() for field in fields}


class Typed(NamedTuple):
    values: dict[str, float]
    notes: list[str]
    faults: dict[str, str]
    """By test. A slip is put right by whoever made it, rather than left out of the score."""


def read_typed(entries: Mapping[str, tuple[str, str]], calibration: Calibration | None) -> Typed:
    """`entries` gives the text and the unit of each test."""
    typed = Typed({}, [], {})
    for test, (text, unit) in entries.items():
        try:
            _read_entry(typed, test, text, unit)
        except InputError as error:
            typed.faults[test] = str(error).rstrip(".") + "."
    for source, curve in calibration.curves().items() if calibration else ():
        if source in typed.values and "PT_percent" not in typed.values:
            typed.values["PT_percent"] = round(float(curve.quick(typed.values[source])), 1)
            typed.notes.append(calibration_note(source))
    return typed


def _read_entry(typed: Typed, test: str, text: str, unit: str) -> None:
    if test not in FIELDS:
        raise InputError(f"No such test. Choose from {', '.join(FIELDS)}")
    number = read_number(text, None)
    if number is None:
        return
    found = conversion(test, unit)
    if found is None or found.quantity not in QUANTITIES:
        raise InputError(f"Give it in {' or '.join(FIELDS[test].units)}")
    if number.suffix and conversion(test, number.suffix) != found:
        raise InputError("Type only the number, and choose the unit beside it")
    value, note = check_value(found.quantity, round(number.value * found.factor, 9))
    label, our_unit, low, high = QUANTITIES[found.quantity]
    if value is None:
        raise InputError(f"Check the number and unit: it can be {low:g} to {high:g} {our_unit}")
    typed.values[found.quantity] = value
    if note:
        typed.notes.append(note)
    if number.comparator:
        typed.notes.append(f"The {label} was given as {text.strip()} {unit}; the bound is used.")

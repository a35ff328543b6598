"""One patient's values as somebody typed them, in their own units."""

from collections.abc import Mapping
from typing import NamedTuple

from hemastream.errors import InputError
from hemastream.labs.intake.results.derived import completed
from hemastream.labs.intake.results.lab_value import LabValue
from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.labs.prothrombin import Calibration
from hemastream.labs.values import QUANTITIES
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
    values, faults = [], {}
    for test, (text, unit) in entries.items():
        try:
            if value := _read_entry(test, text, unit):
                values.append(value)
        except InputError as error:
            faults[test] = str(error).rstrip(".") + "."
    values = completed(values, calibration)
    numbers = {each.quantity: each.value for each in values if each.value is not None}
    return Typed(numbers, [each.note for each in values if each.note], faults)


def _read_entry(test: str, text: str, unit: str) -> LabValue | None:
    if test not in FIELDS:
        raise InputError(f"No such test. Choose from {', '.join(FIELDS)}")
    number = read_number(text, None)
    if number is None:
        return None
    found = conversion(test, unit)
    if found is None or found.quantity not in QUANTITIES:
        raise InputError(f"Give it in {' or '.join(FIELDS[test].units)}")
    if number.suffix and conversion(test, number.suffix) != found:
        raise InputError("Type only the number, and choose the unit beside it")
    checked = LabValue.of(number, found).checked()
    label, our_unit, low, high = QUANTITIES[found.quantity]
    if checked.value is None:
        raise InputError(f"Check the number and unit: it can be {low:g} to {high:g} {our_unit}")
    if number.comparator:
        bound = f"The {label} was given as {text.strip()} {unit}; the bound is used."
        return checked._replace(note=f"{checked.note} {bound}".lstrip())
    return checked

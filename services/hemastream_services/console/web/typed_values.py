"""One patient's values as somebody typed them, in their own units."""

from collections.abc import Container, Mapping
from typing import NamedTuple

from hemastream.errors import InputError
from hemastream.labs.intake.results.derived import completed
from hemastream.labs.intake.results.lab_value import LabValue
from hemastream.labs.intake.tables.unit_inference import (
    MOST_PERCENT,
    MOST_SHARE_OF_WBC,
    suggests_another_unit,
)
from hemastream.labs.intake.vocabulary.units import conversion, is_whole
from hemastream.labs.prothrombin import Calibration
from hemastream.labs.values import QUANTITIES
from hemastream.tables.numbers import Number, mark_for_whole_numbers, read_number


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
_MATURE, _IMMATURE = ("Neutrophils", "Lymphocytes", "Monocytes"), ("Blasts", "Promyelocytes")


class Typed(NamedTuple):
    values: dict[str, float]
    notes: list[str]
    faults: dict[str, str]
    """By test. A slip is put right by whoever made it, rather than left out of the score."""
    doubts: dict[str, str]
    """By test. These look like slips, but the sickest patients do have such values."""

    def unconfirmed(self, confirmed: Container[str]) -> dict[str, str]:
        return {test: doubt for test, doubt in self.doubts.items() if test not in confirmed}


def usable_units(test: str, calibration: Calibration | None) -> list[str]:
    """Seconds depend on the reagent, so they mean nothing without the site's own curve."""
    has_curve = calibration and calibration.seconds
    return [unit for unit in FIELDS[test].units if unit != "s" or has_curve]


def read_typed(entries: Mapping[str, tuple[str, str]], calibration: Calibration | None) -> Typed:
    """`entries` gives the text and the unit of each test."""
    read, faults, doubts = {}, {}, {}
    for test, (text, unit) in entries.items():
        try:
            if number := _read_number(test, text, unit):
                read[test] = _checked(test, number, text, unit)
                if suggests_another_unit(test, unit, number.value):
                    doubts[test] = f"{number.value:g} {unit} is rare. Is it in another unit?"
        except InputError as error:
            faults[test] = str(error).rstrip(".") + "."
    impossible, doubtful = _check_differential(read)
    values = completed(list(read.values()), calibration)
    numbers = {each.quantity: each.value for each in values if each.value is not None}
    if "PT_s" in numbers and "PT_percent" not in numbers:
        doubts["PT"] = "Seconds cannot be used without a calibration. Give it in % or as the INR."
    notes = [each.note for each in values if each.note]
    return Typed(numbers, notes, faults | impossible, doubts | doubtful)


def _read_number(test: str, text: str, unit: str) -> Number | None:
    if test not in FIELDS:
        raise InputError(f"No such test. Choose from {', '.join(FIELDS)}")
    return read_number(text, mark_for_whole_numbers([text]) if is_whole(test, unit) else None)


def _checked(test: str, number: Number, text: str, unit: str) -> LabValue:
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


def _check_differential(read: Mapping[str, LabValue]) -> tuple[dict[str, str], dict[str, str]]:
    """The faults and the doubts. An upper bound, such as `<5`, adds nothing to the sum."""
    wbc = read["WBC"].value if "WBC" in read else None
    cells = {
        test: (each.value, each.quantity.endswith("_percent"))
        for test, each in read.items()
        if test in (*_MATURE, *_IMMATURE) and each.value and each.comparator not in ("<", "<=")
    }
    counts = {test: value for test, (value, is_percent) in cells.items() if not is_percent}
    shares = {test: value for test, (value, is_percent) in cells.items() if is_percent}
    most, doubts = float(MOST_PERCENT), {}
    if wbc is None:
        doubts = dict.fromkeys(counts, "Give the white cells too. Is this a count, and not %?")
    elif above := [test for test, count in counts.items() if count > MOST_SHARE_OF_WBC * wbc]:
        return dict.fromkeys(above, "This is more than all the white cells. Is it in %?"), {}
    elif counts:
        shares |= {test: 100 * count / wbc for test, count in counts.items()}
        most = 100 * MOST_SHARE_OF_WBC
    mature = [test for test in _MATURE if test in shares]
    total = sum(shares[test] for test in mature)
    if total > most:
        return dict.fromkeys(mature, _too_many(total)), {}
    # Blasts may include the promyelocytes, and an analyser may have counted both as mature cells.
    for test in _IMMATURE:
        if test in shares and total + shares[test] > most:
            doubts[test] = _too_many(total + shares[test])
    return {}, doubts


def _too_many(percent: float) -> str:
    return f"The differential adds up to {percent:.0f}% of the white cells."

"""One test's column of a table, as numbers in the canonical unit."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from math import nan

import numpy as np
import orjson

from hemastream.arrays import Floats, Mask
from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import Reason
from hemastream.labs.intake.results.lab_value import LabValue
from hemastream.labs.intake.results.raw import RawValue, Unusable, measure
from hemastream.labs.intake.tables.unit_inference import strays, unit_by_values
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import NamedTest
from hemastream.labs.intake.vocabulary.units import conversion, is_whole
from hemastream.tables.numbers import (
    MISSING,
    Comparator,
    DecimalMark,
    Number,
    mark_for_whole_numbers,
    proven_marks,
    read_number,
)

_BLOCK = 512
_UNIT_TO_COME = "unit of the column"
_AS_NAN = {spelling: "nan" for word in MISSING for spelling in (word, word.upper())}


@dataclass
class Column:
    heading: str
    named: NamedTest
    values: Floats
    quantity: str | None = None
    """None if the column is refused: then `note` says why, and the values must not be used."""
    refusal: Reason = "no_unit"
    unit: str = ""
    """Of the cells that have none of their own."""
    note: str = ""
    comparators: dict[int, Comparator] = field(default_factory=dict)
    left_out: dict[int, Unusable] = field(default_factory=dict)
    words: dict[int, str] = field(default_factory=dict)
    """The cells that hold more than a number, and so perhaps a finding."""

    def refuse(self, reason: Reason, why: str) -> None:
        self.quantity, self.refusal = None, reason
        self.note = f"Left out column '{self.heading}': {why}."

    def leave_out(self, row: int, why: Unusable) -> None:
        self.values[row] = nan
        self.left_out[row] = why
        self.comparators.pop(row, None)


def decimal_marks(columns: Iterable[list[str]], separator: str) -> list[DecimalMark | None]:
    """For each column: the mark that it proves, or else that the whole table does."""
    proven = [proven_marks(cells) for cells in columns]
    overall: set[DecimalMark] = set().union(*proven) or ({"."} if separator == "," else set())
    return [next(iter(marks)) if len(marks := own or overall) == 1 else None for own in proven]


def read_column(
    heading: str,
    named: NamedTest,
    cells: list[str],
    decimal: DecimalMark | None,
    site: Site,
    settled: str = "",
) -> Column:
    """`settled` is the unit that the table's other columns prove, if the heading names none."""
    if decimal is None and _may_read_as_whole(named, cells):
        decimal = mark_for_whole_numbers(cells)
    column = Column(heading, named, np.full(len(cells), nan))
    with_units = _read_cells(column, cells, decimal, site)
    unit = column.unit = named.unit or settled or unit_by_values(named, column.values)
    usual = conversion(named.test, unit) if unit else None
    inferred = usual and not named.unit and np.isfinite(column.values).any()
    if inferred and named.test not in ("age", "INR", "MCV", "MCHC"):
        column.note = f"Column '{heading}' names no unit, and its values fit only {unit}."
    if usual:
        column.quantity = usual.quantity
        if not named.unit:
            _leave_out_unitless(column, strays(named.test, unit, column.values), cells)
        if usual.factor != 1:
            column.values = usual.apply(column.values)
    elif with_units and not named.unit:
        column.quantity = next(iter(with_units.values())).quantity
        _leave_out_unitless(column, np.isfinite(column.values), cells)
    else:
        column.refuse(*_why_refused(named))
    for row, measured in with_units.items():
        column.values[row] = measured.value
        if column.quantity not in (None, measured.quantity):
            why = f"'{cells[row]}' is not in the unit of its column"
            column.leave_out(row, Unusable("unreadable", why))
    return column


def _why_refused(named: NamedTest) -> tuple[Reason, str]:
    if not named.unit:
        return "no_unit", "the heading needs a unit"
    if re.fullmatch(r"[^(\[]*[/%\d][^(\[]*", named.unit):
        return "unknown_unit", "its unit is unknown"
    return "unknown_code", f"'{named.unit}' is an unknown unit or kind of {named.test}"


def _leave_out_unitless(column: Column, rows: Mask, cells: list[str]) -> None:
    for row in np.flatnonzero(rows).tolist():
        column.leave_out(row, Unusable("no_unit", f"'{cells[row]}' has no known unit"))


def _may_read_as_whole(named: NamedTest, cells: list[str]) -> bool:
    if named.unit or named.test not in ("WBC", "Platelets"):
        return is_whole(named.test, named.unit)
    # 1.900 is the same count whether it means 1.9 G/L or 1900 per microlitre.
    return not any(map(str.isdigit, cells))


def _read_cells(
    column: Column, cells: list[str], decimal: DecimalMark | None, site: Site
) -> dict[int, LabValue]:
    """Fill in the numbers that have no unit as written, and return those that have their own."""
    read = cache(lambda cell: _read_cell(column.named, cell, decimal, site))
    with_units = {}
    for start in range(0, len(cells), _BLOCK):
        block = cells[start : start + _BLOCK]
        if (plain := _plain_numbers(block, decimal)) is not None:
            column.values[start : start + _BLOCK] = plain
            continue
        for row, found in enumerate(map(read, block), start):
            if found is None:
                continue
            if not isinstance(found, Number) or found.suffix:
                column.words[row] = cells[row]
            if isinstance(found, Unusable):
                if found.reason != "pending":
                    column.left_out[row] = found
                continue
            if isinstance(found, LabValue):
                with_units[row] = found
            else:
                column.values[row] = found.value
            if found.comparator:
                column.comparators[row] = found.comparator
    return with_units


def _read_cell(
    named: NamedTest, cell: str, decimal: DecimalMark | None, site: Site
) -> Number | LabValue | Unusable | None:
    """A `Number` is in the column's unit, which the values may yet have to settle."""
    number = None
    with suppress(InputError):
        number = read_number(cell, decimal)
        if number is None or not number.suffix:
            return number
    found = measure(named, RawValue(text=cell, units=(_UNIT_TO_COME,), decimal=decimal), site)
    has_no_unit = isinstance(found, Unusable) and found.reason == "unknown_unit"
    return number if number and has_no_unit else found


def _plain_numbers(cells: list[str], decimal: DecimalMark | None) -> Floats | None:
    """The whole block in one step, if it holds only bare numbers and gaps."""
    text = "\0".join(cells)
    if text.count("\0") >= len(cells):
        return None
    if "_" in text or ("." in text and decimal != "."):
        return None
    if decimal == ",":
        text = text.replace(",", ".")
    if (values := _as_json_numbers(text)) is None:
        cells = text.split("\0")
        try:
            values = np.array(list(map(_AS_NAN.get, cells, cells)), dtype=float)
        except ValueError:
            return None
    return None if np.isinf(values).any() else values


def _as_json_numbers(cells: str) -> Floats | None:
    """Cells divided by NULs, if all are digits or empty. JSON's parser is four times `float`."""
    text = b"\0%b\0" % cells.encode(errors="replace")
    if text.translate(None, b"0123456789.\0"):
        return None
    # Twice, since two gaps in a row share a divider.
    text = text.replace(b"\0\0", b"\0null\0").replace(b"\0\0", b"\0null\0")
    try:
        return np.array(orjson.loads(b"[%b]" % text[1:-1].replace(b"\0", b",")), dtype=float)
    except orjson.JSONDecodeError:
        return None

"""One test's column of a table, as numbers in the canonical unit."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from math import nan

import numpy as np

from hemastream.errors import InputError
from hemastream.labs.intake.spellings import NamedTest
from hemastream.labs.intake.unit_inference import strays, unit_by_values
from hemastream.labs.intake.units import conversion, is_flag, is_whole
from hemastream.labs.values import Floats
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
_AS_NAN = {spelling: "nan" for word in MISSING for spelling in (word, word.upper())}


@dataclass
class Column:
    heading: str
    values: Floats
    quantity: str | None = None
    """None if the unit is unknown: then `note` says so, and the values must not be used."""
    unit: str = ""
    """Of the cells that have none of their own."""
    note: str = ""
    comparators: dict[int, Comparator] = field(default_factory=dict)
    left_out: dict[int, str] = field(default_factory=dict)


def decimal_marks(columns: Iterable[list[str]], separator: str) -> list[DecimalMark | None]:
    """For each column: the mark that it proves, or else that the whole table does."""
    proven = [proven_marks(cells) for cells in columns]
    overall: set[DecimalMark] = set().union(*proven) or ({"."} if separator == "," else set())
    return [next(iter(marks)) if len(marks := own or overall) == 1 else None for own in proven]


def read_column(
    heading: str, named: NamedTest, cells: list[str], decimal: DecimalMark | None, settled: str = ""
) -> Column:
    """`settled` is the unit that the table's other columns prove, if the heading names none."""
    if decimal is None and _may_read_as_whole(named, cells):
        decimal = mark_for_whole_numbers(cells)
    column = Column(heading, np.full(len(cells), nan))
    typed_units = _read_numbers(column, cells, decimal)
    bare = np.delete(column.values, list(typed_units))
    unit = column.unit = named.unit or settled or unit_by_values(named, bare)
    usual = conversion(named.test, unit) if unit else None
    typed = {row: conversion(named.test, text) for row, text in typed_units.items()}
    found = usual or next(filter(None, typed.values()), None)
    if found is None or (named.unit and not usual):
        why = "its unit is unknown" if named.unit else "the heading needs a unit"
        column.note = f"Left out column '{heading}': {why}."
        return column
    inferred = usual and not named.unit and len(typed) < np.isfinite(column.values).sum()
    if inferred and named.test not in ("age", "INR", "MCV", "MCHC"):
        column.note = f"Column '{heading}' names no unit, and its values fit only {unit}."
    column.quantity = found.quantity
    factors = np.full(len(cells), usual.factor if usual else nan, dtype=float)
    if not named.unit:
        factors[strays(named.test, unit, column.values)] = nan
    for row, own in typed.items():
        factors[row] = own.factor if own and own.quantity == found.quantity else nan
    _scale(column, factors, cells)
    return column


def _may_read_as_whole(named: NamedTest, cells: list[str]) -> bool:
    if named.unit or named.test not in ("WBC", "Platelets"):
        return is_whole(named.test, named.unit)
    # 1.900 is the same count whether it means 1.9 G/L or 1900 per microlitre.
    return not any(map(str.isdigit, cells))


def _read_numbers(column: Column, cells: list[str], decimal: DecimalMark | None) -> dict[int, str]:
    """Fill in the values as written, and return the units typed beside them, by row."""

    @cache
    def read(cell: str) -> Number | str | None:
        try:
            return read_number(cell, decimal)
        except InputError as error:
            return f"Left out {column.heading}: {error}."

    typed_units = {}
    for start in range(0, len(cells), _BLOCK):
        block = cells[start : start + _BLOCK]
        if (plain := _plain_numbers(block, decimal)) is not None:
            column.values[start : start + _BLOCK] = plain
            continue
        for row, number in enumerate(map(read, block), start):
            if isinstance(number, str):
                column.left_out[row] = number
            elif number is not None:
                column.values[row] = number.value
                if number.comparator:
                    column.comparators[row] = number.comparator
                if number.suffix and not is_flag(number.suffix):
                    typed_units[row] = number.suffix
    return typed_units


def _plain_numbers(cells: list[str], decimal: DecimalMark | None) -> Floats | None:
    """The whole block in one step, if it holds only bare numbers and gaps."""
    text = "\0".join(cells)
    if "_" in text or ("." in text and decimal != "."):
        return None
    if decimal == ",":
        cells = text.replace(",", ".").split("\0")
    try:
        values = np.array(list(map(_AS_NAN.get, cells, cells)), dtype=float)
    except ValueError:
        return None
    return None if np.isinf(values).any() else values


def _scale(column: Column, factors: Floats, cells: list[str]) -> None:
    for row in np.flatnonzero(np.isnan(factors) & ~np.isnan(column.values)).tolist():
        column.left_out[row] = f"Left out {column.heading}: '{cells[row]}' has no known unit."
    column.values = np.where(factors == 1, column.values, (column.values * factors).round(9))

"""The columns of a table taken together: they settle each other's units, and must agree."""

from math import isnan, nan

import numpy as np

from hemastream.arrays import Floats
from hemastream.labs.intake.results.derived import IMMATURE_CELLS, NEUTROPHIL_SUMS
from hemastream.labs.intake.results.lab_value import MAIN_COUNTS, hides_promyelocytes, within_limits
from hemastream.labs.intake.results.raw import Unusable
from hemastream.labs.intake.tables.columns import Column, decimal_marks, read_column
from hemastream.labs.intake.tables.layout import Tests
from hemastream.labs.intake.tables.unit_inference import units_by_company
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.tables import Table

_TOLERANCE = 0.05
"""Two units of one result differ by their rounding, and no more."""
_DISAGREES = Unusable("unreadable", "another column gives it a different value")


def read_columns(cells: Table, tests: Tests, site: Site) -> dict[int, Column]:
    found = decimal_marks((cells.columns[position] for position in tests), cells.separator)
    marks = dict(zip(tests, found, strict=True))

    def read(at: int, settled: str = "") -> Column:
        heading, texts = cells.headings[at], cells.columns[at]
        return read_column(heading, tests[at], texts, marks[at], site, settled)

    columns = {at: read(at) for at in tests}
    doubtful = {tests[at]: at for at, each in columns.items() if not (each.unit or each.quantity)}
    settled = units_by_company(
        {test: columns[at].values for test, at in doubtful.items()},
        {column.quantity: column.values for column in columns.values() if column.quantity},
    )
    columns |= {doubtful[test]: read(doubtful[test], unit) for test, unit in settled.items()}
    _refuse_fractions(list(columns.values()))
    return columns


def _refuse_fractions(columns: list[Column]) -> None:
    """A spreadsheet stores a cell formatted as 45% as 0.45."""
    shares = [
        column
        for column in columns
        if (column.quantity or "").endswith("_percent") and (column.values > 0).any()
    ]
    telling = {"PT_percent", "ANC_percent", "Lymphocytes_percent"}
    if any(column.quantity in telling for column in shares) and not any(
        (column.values > 1.5).any() for column in shares
    ):
        for column in shares:
            column.refuse("unreadable", "write 45 for 45%, not 0.45")


def merge_columns(columns: list[Column]) -> dict[str, Floats]:
    """The values by quantity, with those that follow from others."""
    by_quantity: dict[str, list[Column]] = {}
    for column in columns:
        if column.quantity:
            by_quantity.setdefault(column.quantity, []).append(column)
    merged = {name: _merge(same) for name, same in by_quantity.items()}
    for name, sources, derive, *_ in NEUTROPHIL_SUMS:
        if all(source in merged for source in sources):
            derived = derive(*(merged[source] for source in sources))
            merged[name] = np.where(np.isnan(own := merged.get(name, derived)), derived, own)
    return merged


def _merge(columns: list[Column]) -> Floats:
    if len(columns) == 1:
        return columns[0].values
    reported = [column for column in columns if not column.named.second_method]
    seconds = [column for column in columns if column.named.second_method]
    if reported and seconds:
        first = _merge(reported)
        return np.where(np.isnan(first), _merge(seconds), first)
    values = np.array([column.values for column in columns])
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)
    if columns[0].named.test in IMMATURE_CELLS:
        return np.asarray(highest)
    if seconds:
        return np.asarray(lowest)  # Fragments of other cells raise a channel's count.
    differ = highest - lowest > _TOLERANCE * np.abs(highest)
    for column in columns:
        for row in np.flatnonzero(differ & ~np.isnan(column.values)).tolist():
            column.leave_out(row, _DISAGREES)
    first = values[np.isnan(values).argmin(axis=0), np.arange(values.shape[1])]
    return np.where(differ, nan, first)


def unusable_counts(columns: list[Column], merged: dict[str, Floats]) -> list[int]:
    """The rows whose WBC, platelets or promyelocytes cannot be used."""
    rows: set[int] = set()
    for column in columns:
        test, shares = column.named.test, merged.get("Promyelocytes_percent")
        for row in column.left_out:
            is_reported = shares is not None and not isnan(shares[row])
            if hides_promyelocytes(test, column.words.get(row, "")) and not is_reported:
                rows.add(row)
        name = MAIN_COUNTS.get(test)
        if name is None or (name in merged and not column.quantity):
            continue
        given = ~np.isnan(column.values)
        given[list(column.left_out)] = True
        if name in merged:
            given &= ~within_limits(name, merged[name])
        rows.update(np.flatnonzero(given).tolist())
    return sorted(rows)

"""A table with one row per patient, as a matrix in canonical units."""

from dataclasses import dataclass, field
from math import nan
from pathlib import Path

import numpy as np

from hemastream.errors import InputError
from hemastream.labs.intake.columns import Column, decimal_marks, read_column
from hemastream.labs.intake.differential import DERIVATIONS
from hemastream.labs.intake.layout import Tests, find_tests, id_column, unknown_headings
from hemastream.labs.intake.materials import rows_of_other_fluids
from hemastream.labs.intake.site import DEFAULT_SITE, Site
from hemastream.labs.intake.spellings import is_known_heading, spellings
from hemastream.labs.intake.status import row_statuses
from hemastream.labs.intake.times import TableTimes, age_at
from hemastream.labs.intake.unit_inference import units_by_company
from hemastream.labs.prothrombin import Calibration, calibration_note
from hemastream.labs.values import COLUMNS, INDEX, QUANTITIES, Floats
from hemastream.tables import Table, read_table
from hemastream.tables.numbers import Comparator

_BLOOD_COUNT = {"WBC", "Platelets"}
_CUT_SHORT = "The file ends within this row: check that its last value is whole."


@dataclass
class LabTable:
    ids: list[str]
    """As written, so they may repeat. A row without one is called `row-7`."""
    values: Floats
    """A row for each id under `values.COLUMNS`, not yet cleaned. NaN is missing."""
    cells: Table
    """The same rows as text, for the other columns: `cells.column("diagnosis")`."""
    notes: list[str] = field(default_factory=list)
    """What holds for every row: columns left out, and units taken from the values."""
    left_out: dict[int, list[str]] = field(default_factory=dict)
    """By row: a sentence for each cell that could not be used as it stands."""
    comparators: dict[int, dict[str, Comparator]] = field(default_factory=dict)
    """By row and analyte: where the value is only a bound."""
    converted: dict[int, str] = field(default_factory=dict)
    """By row: the analyte from which the site's calibration gave Quick %."""

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def faults(self) -> list[str]:
        """A sentence for each row that is missing because it could not be read."""
        return self.cells.faults

    def exact_values(self) -> Floats:
        """`values` without those that are only bounds."""
        exact = self.values.copy()
        for row, bounds in self.comparators.items():
            exact[row, [INDEX[name] for name in bounds]] = nan
        return exact

    def remark(self, row: int, sentence: str) -> None:
        self.left_out.setdefault(row, []).append(sentence)

    def leave_out(self, row: int, why: str) -> None:
        self.values[row] = nan
        self.comparators.pop(row, None)
        self.left_out[row] = [f"Left out every value: {why}."]

    def remarks(self, row: int) -> list[str]:
        """All that the reader of this row's score should know about its values."""
        remarks = self.notes + self.left_out.get(row, [])
        for name, comparator in self.comparators.get(row, {}).items():
            bound = f"{comparator}{self.values[row, INDEX[name]]:g}"
            remarks.append(f"{QUANTITIES[name].label} was given as {bound}; the bound is used.")
        if row in self.converted:
            remarks.append(calibration_note(self.converted[row]))
        return remarks


def read_lab_table(source: Path | bytes, site: Site = DEFAULT_SITE) -> LabTable:
    """Read CSV or xlsx. Bad cells and rows are named in the result and spare the others."""
    return ready_to_score(as_lab_table(read_cells(source, site), site), site)


def read_cells(source: Path | bytes, site: Site) -> Table:
    return read_table(source, lambda text: is_known_heading(text) or text.casefold() in site.codes)


def as_lab_table(cells: Table, site: Site) -> LabTable:
    cells, tests = find_tests(cells, site)
    if all(named.test == "age" for named in tests.values()):
        raise InputError(
            "No column holds a blood test that we know. Expected one row per patient, under "
            "headings such as 'WBC (G/L)', 'Platelets_G_L' or 'Fibrinogen (mg/dL)'."
        )
    columns = _read_columns(cells, tests)
    _refuse_fractions(columns)
    table = LabTable(_row_ids(cells), np.full((len(cells), len(COLUMNS)), nan), cells)
    _fill(table, columns)
    _add_ages(table, site)
    for row, fluid in rows_of_other_fluids(cells).items():
        table.leave_out(row, f"the specimen is '{fluid[:40]}', not blood")
    if cells.unfinished_row in cells.row_numbers[-1:]:
        table.remark(len(table) - 1, _CUT_SHORT)
    lacks_count = _BLOOD_COUNT - {named.test for named in tests.values()}
    if lacks_count and (unknown := unknown_headings(cells, tests)):
        table.notes.append(f"Columns not recognised: {', '.join(unknown)[:300]}.")
    return table


def ready_to_score(table: LabTable, site: Site) -> LabTable:
    """For rows that are scored as they stand. The stream does the same by itself."""
    for row, status in enumerate(row_statuses(table.cells, of_results=False)):
        if status == "cancelled":
            table.leave_out(row, "the row is cancelled")
    _calibrate(table, site.prothrombin)
    return table


def _read_columns(cells: Table, tests: Tests) -> list[Column]:
    found = decimal_marks((cells.columns[position] for position in tests), cells.separator)
    marks = dict(zip(tests, found, strict=True))

    def read(at: int, settled: str = "") -> Column:
        return read_column(cells.headings[at], tests[at], cells.columns[at], marks[at], settled)

    columns = {at: read(at) for at in tests}
    doubtful = {tests[at]: at for at, each in columns.items() if not (each.unit or each.quantity)}
    settled = units_by_company(
        {test: columns[at].values for test, at in doubtful.items()},
        {column.quantity: column.values for column in columns.values() if column.quantity},
    )
    columns |= {doubtful[test]: read(doubtful[test], unit) for test, unit in settled.items()}
    return list(columns.values())


def _calibrate(table: LabTable, calibration: Calibration | None) -> None:
    """Fill in Quick % where only an INR or seconds were measured."""
    quick = table.values[:, INDEX["PT_percent"]]
    for name, curve in calibration.curves().items() if calibration else ():
        measured, limits = table.values[:, INDEX[name]], QUANTITIES[name]
        wanted = np.isnan(quick) & (measured >= limits.low) & (measured <= limits.high)
        quick[wanted] = curve.quick(measured[wanted]).round(1)
        table.converted.update(dict.fromkeys(np.flatnonzero(wanted).tolist(), name))


def _row_ids(cells: Table) -> list[str]:
    written = id_column(cells) or [""] * len(cells)
    return [text or f"row-{number}" for number, text in enumerate(written, start=1)]


def _add_ages(table: LabTable, site: Site) -> None:
    """From the dates of birth and collection, where no age is given."""
    if not table.cells.column(*spellings("born")):
        return
    times, ages = TableTimes(table.cells, site), table.values[:, INDEX["age"]]
    for row in np.flatnonzero(np.isnan(ages)).tolist():
        try:
            if born := times.at("born", row):
                if (collected := times.at("collected", row)) is None:
                    raise InputError("a date of birth needs a date of collection")
                ages[row] = age_at(born, collected)
        except InputError as error:
            table.remark(row, f"Left out age: {error}.")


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
            column.quantity = None
            column.note = f"Left out column '{column.heading}': write 45 for 45%, not 0.45."


def _fill(table: LabTable, columns: list[Column]) -> None:
    merged: dict[str, Floats] = {}
    for column in columns:
        if column.note and not np.isnan(column.values).all():
            table.notes.append(column.note)
        if column.quantity is None:
            continue
        for row, sentence in column.left_out.items():
            table.remark(row, sentence)
        merged[column.quantity] = _merge(table, merged.get(column.quantity), column)
    _add_derived(merged)
    for name in merged.keys() & INDEX.keys():
        table.values[:, INDEX[name]] = merged[name]
    for column in columns:
        for row, comparator in column.comparators.items():
            if column.quantity in INDEX and not np.isnan(merged[column.quantity][row]):
                table.comparators.setdefault(row, {})[column.quantity] = comparator


def _add_derived(merged: dict[str, Floats]) -> None:
    for name, sources, derive in DERIVATIONS:
        if all(source in merged for source in sources):
            derived = derive(*(merged[source] for source in sources))
            merged[name] = np.where(np.isnan(own := merged.get(name, derived)), derived, own)


def _merge(table: LabTable, earlier: Floats | None, column: Column) -> Floats:
    """Two columns may give one analyte, as long as they agree."""
    if earlier is None:
        return column.values
    differ = np.abs(earlier - column.values) > 0.05 * np.abs(earlier)
    for row in np.flatnonzero(differ).tolist():
        table.remark(row, f"Left out {column.heading}: another column gives it a different value.")
    return np.where(differ, nan, np.where(np.isnan(earlier), column.values, earlier))

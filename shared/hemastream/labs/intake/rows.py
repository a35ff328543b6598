"""Results in a table, with one row per patient or one row per result."""

import re
from collections.abc import Container, Sequence
from datetime import datetime
from math import isnan

from hemastream.errors import InputError
from hemastream.labs.intake.columns import decimal_marks, read_column
from hemastream.labs.intake.draft import Arrival, Context, Draft, Outcomes, coded_test
from hemastream.labs.intake.materials import rows_of_other_fluids
from hemastream.labs.intake.site import Site
from hemastream.labs.intake.spellings import NamedTest, is_known_heading, named_test, spellings
from hemastream.labs.intake.status import row_statuses
from hemastream.labs.intake.times import TableTimes
from hemastream.labs.table import LabTable
from hemastream.labs.values import COLUMNS
from hemastream.tables import Table
from hemastream.tables.numbers import COMPARATORS, MISSING, DecimalMark
from hemastream_schemas.base import Patient, content_id

_ROUNDED_BY_SPREADSHEET = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_LOINC_FORM = re.compile(r"\d{3,6}-\d")


def has_row_per_result(cells: Table) -> bool:
    tests = [text for text in cells.headings if is_known_heading(text) and named_test(text)]
    wanted = (cells.column(*spellings(name)) for name in ("test", "value"))
    return len(tests) < 2 and None not in wanted


class _Fields:
    """The columns that say whose a row is, and when."""

    def __init__(self, cells: Table, site: Site) -> None:
        self._site = site
        self._times = TableTimes(cells, site)
        self.statuses = row_statuses(cells, of_results=has_row_per_result(cells))
        names = ("patient", "authority", "stay", "visit", "specimen")
        self._columns = {name: cells.column(*spellings(name)) for name in names}

    def has(self, name: str) -> bool:
        return self._columns[name] is not None

    def text(self, name: str, row: int) -> str:
        column = self._columns[name]
        text = column[row] if column else ""
        return "" if text.casefold() in MISSING or _ROUNDED_BY_SPREADSHEET.fullmatch(text) else text

    def patient(self, row: int) -> Patient | None:
        authority = self._site.issuer(self.text("authority", row))
        if written := self.text("patient", row):
            return Patient(id=written, authority=authority)
        if written := self.text("stay", row):
            return Patient(id=written, authority=f"{authority} admission".lstrip())
        return None

    def time(self, name: str, row: int, draft: Draft) -> datetime | None:
        try:
            return self._times.at(name, row)
        except InputError as error:
            draft.left_out.append(f"Left out a time: {error}.")
            return None

    def context(self, row: int, draft: Draft) -> Context:
        return Context(
            self.text("specimen", row),
            self.statuses[row] if self.statuses else "final",
            self.time("collected", row, draft),
            self.time("issued", row, draft),
        )


def read_patient_rows(table: LabTable, site: Site, arrival: Arrival) -> Outcomes:
    yield from table.faults
    fields = _Fields(table.cells, site)
    ids_count_rows = _ids_count_rows(table)
    for row, label in enumerate(table.ids):
        values = table.values[row].tolist()
        digest = content_id(values)[:12]
        patient = None if ids_count_rows else fields.patient(row)
        # A row that names nobody is a patient of its own, and never joins another file's row.
        patient = patient or Patient(
            id=label, authority=f"{arrival.file_name[-200:]} {digest}".strip()
        )
        draft = Draft(site, patient, fields.text("visit", row) or None)
        draft.left_out = table.notes + table.left_out.get(row, [])
        context = fields.context(row, draft)
        if not context.specimen and not fields.statuses:
            # Nothing can correct such a row, and it must not lend its WBC to another.
            context = context._replace(specimen=digest)
        _add_values(draft, values, table, row, context)
        is_someone = draft.age is not None or fields.patient(row) is not None
        place = f"Row {table.cells.row_numbers[row]}"
        yield from draft.finish(arrival, place, even_if_empty=is_someone)


def _add_values(
    draft: Draft, values: list[float], table: LabTable, row: int, context: Context
) -> None:
    comparators = table.comparators.get(row, {})
    for name, value in zip(COLUMNS, values, strict=True):
        if not isnan(value):
            draft.add(name, value, comparators.get(name), context)


def _ids_count_rows(table: LabTable) -> bool:
    """Whether a loosely headed column holds 1, 2, 3…, as the next file's will too."""
    first = 0 if table.ids[:1] == ["0"] else 1
    counts = all(text == str(number) for number, text in enumerate(table.ids, first))
    return counts and table.cells.column("patient id", "mrn") is None


def read_result_rows(cells: Table, site: Site, arrival: Arrival) -> Outcomes:
    yield from cells.faults
    fields = _Fields(cells, site)
    if not fields.has("patient") and not fields.has("stay"):
        raise InputError("A table with one row per result needs a column of patient ids.")
    names = [column for name in spellings("test") if (column := cells.column(name))]
    labels = list(zip(*names, strict=True))
    tests = {written: _test(written, site) for written in set(labels)}
    if tests and not any(tests.values()):
        raise InputError("No row names a test that we know. Add the site's codes to its settings.")
    values = _values(cells)
    (decimal,) = decimal_marks([values], cells.separator)
    other_fluids = rows_of_other_fluids(cells)
    row_tests = [None if row in other_fluids else tests[each] for row, each in enumerate(labels)]
    units, notes = _units(cells, row_tests, values, decimal)
    ages = cells.column("age", "age years", "patient age") or [""] * len(cells)
    years = read_column("age", NamedTest("age"), ages, decimal).values.tolist()

    groups = _rows_by_admission(cells, fields, other_fluids)
    for (patient, visit), rows in groups.items():
        if patient is None:
            ours = (row for row in rows if tests[labels[row]])
            yield from (f"Row {cells.row_numbers[row]} has no usable patient id." for row in ours)
            continue
        draft = Draft(site, patient, visit or None)
        for row in rows:
            draft.born = draft.born or fields.time("born", row, draft)
            if draft.age is None and not isnan(years[row]):
                draft.age = years[row]
            if named := row_tests[row]:
                draft.read(named, values[row], [units[row]], fields.context(row, draft), decimal)
                draft.left_out += notes.get(row, ())
            else:
                draft.notice_unmapped(labels[row][0], labels[row][1:], [units[row]])
        yield from draft.finish(arrival, f"The patient of row {cells.row_numbers[rows[0]]}")


def _values(cells: Table) -> list[str]:
    values = cells.column(*spellings("value")) or []
    if comparators := cells.column(*spellings("comparator")):
        return [
            sign + value if value[:1].isdigit() and sign in COMPARATORS else value
            for sign, value in zip(comparators, values, strict=True)
        ]
    return values


def _units(
    cells: Table, tests: list[NamedTest | None], values: list[str], decimal: DecimalMark | None
) -> tuple[list[str], dict[int, list[str]]]:
    """Each row's unit, and notes by row. Without that column, a test's values may settle it."""
    if written := cells.column(*spellings("unit")):
        return ["" if text.casefold() in MISSING else text for text in written], {}
    units, notes = [""] * len(cells), {}
    for named in {named for named in tests if named and not named.unit}:
        rows = [row for row, test in enumerate(tests) if test == named]
        column = read_column(named.test, named, [values[row] for row in rows], decimal)
        for row, value in zip(rows, column.values.tolist(), strict=True):
            units[row] = "" if isnan(value) else column.unit
            notes[row] = [column.note] if column.unit and column.note else []
    return units, notes


def _rows_by_admission(
    cells: Table, fields: _Fields, other_fluids: Container[int]
) -> dict[tuple[Patient | None, str], list[int]]:
    groups: dict[tuple[Patient | None, str], list[int]] = {}
    for row in range(len(cells)):
        if row not in other_fluids:
            groups.setdefault((fields.patient(row), fields.text("visit", row)), []).append(row)
    return groups


def _test(written: Sequence[str], site: Site) -> NamedTest | None:
    """By code if there is one: "Leukocytes" beside urine's LOINC code is not the WBC."""
    if any(_LOINC_FORM.fullmatch(text) or text.casefold() in site.codes for text in written):
        return coded_test(written, site)
    return next((named_test(text) for text in written if is_known_heading(text)), None)

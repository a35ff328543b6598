"""Results in a table, with one row per patient or one row per result."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime
from math import isnan

from hemastream.errors import InputError
from hemastream.labs.intake.columns import decimal_marks
from hemastream.labs.intake.draft import Arrival, Context, Draft, Outcomes, coded_test
from hemastream.labs.intake.materials import rows_of_other_fluids
from hemastream.labs.intake.site import Site
from hemastream.labs.intake.spellings import NamedTest, is_known_heading, named_test, spellings
from hemastream.labs.intake.status import read_status
from hemastream.labs.intake.times import TableTimes
from hemastream.labs.table import LabTable
from hemastream.labs.values import COLUMNS
from hemastream.tables import Table
from hemastream.tables.numbers import MISSING, read_number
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
        names = ("patient", "authority", "stay", "visit", "specimen", "status", "unit")
        # In a table of patients, "status D" is more likely a death than a deletion.
        self._status_letters = has_row_per_result(cells) or bool(cells.column("result status"))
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
        status = self.text("status", row)
        return Context(
            self.text("specimen", row),
            read_status(status if self._status_letters or len(status) > 1 else ""),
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
        if not context.specimen and not fields.has("status"):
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
        if isnan(value):
            continue
        if name == "age":
            draft.age = value
        else:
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
    values = cells.column(*spellings("value")) or []
    ages = cells.column("age", "age years", "patient age") or [""] * len(cells)
    (decimal,) = decimal_marks([values], cells.separator)

    groups = _rows_by_admission(cells, fields)
    for (patient, visit), rows in groups.items():
        if patient is None:
            ours = (row for row in rows if tests[labels[row]])
            yield from (f"Row {cells.row_numbers[row]} has no usable patient id." for row in ours)
            continue
        draft = Draft(site, patient, visit or None)
        for row in rows:
            written, unit = labels[row], [fields.text("unit", row)]
            named = tests[written]
            _read_age(draft, values[row] if named and named.test == "age" else ages[row])
            draft.born = draft.born or fields.time("born", row, draft)
            if named is None:
                draft.notice_unmapped(written[0], written[1:], unit)
            elif named.test != "age":
                draft.read(named, values[row], unit, fields.context(row, draft), decimal)
        yield from draft.finish(arrival, f"The patient of row {cells.row_numbers[rows[0]]}")


def _rows_by_admission(
    cells: Table, fields: _Fields
) -> dict[tuple[Patient | None, str], list[int]]:
    groups: dict[tuple[Patient | None, str], list[int]] = {}
    other_fluids = rows_of_other_fluids(cells)
    for row in range(len(cells)):
        if row not in other_fluids:
            groups.setdefault((fields.patient(row), fields.text("visit", row)), []).append(row)
    return groups


def _test(written: Sequence[str], site: Site) -> NamedTest | None:
    """By code if there is one: "Leukocytes" beside urine's LOINC code is not the WBC."""
    if any(_LOINC_FORM.fullmatch(text) or text.casefold() in site.codes for text in written):
        return coded_test(written, site)
    return next((named_test(text) for text in written if is_known_heading(text)), None)


def _read_age(draft: Draft, text: str) -> None:
    with suppress(InputError):
        if draft.age is None and (age := read_number(text, None)) and not age.suffix:
            draft.age = age.value

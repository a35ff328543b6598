"""Results from a table with one row per result."""

import re
from collections.abc import Generator, Sequence
from functools import cache
from math import isnan

from hemastream.errors import InputError
from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.accounting.ledger import Account, Fate
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.results.builder import LabResultBuilder
from hemastream.labs.intake.results.raw import LOINC_FORM, RawValue, coded_test
from hemastream.labs.intake.tables.columns import decimal_marks, read_column
from hemastream.labs.intake.tables.details import DetailColumns
from hemastream.labs.intake.tables.layout import comment_columns, without_summaries
from hemastream.labs.intake.tables.rows import (
    Fields,
    record_rows_without_data,
    rows_of_other_fluids,
)
from hemastream.labs.intake.vocabulary.findings import is_auer_test
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import (
    NamedTest,
    is_known_heading,
    is_other_test,
    named_test,
    spellings,
)
from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.tables import Table
from hemastream.tables.numbers import COMPARATORS, MISSING, DecimalMark
from hemastream_schemas.base import Patient

_PER_FIELD_OF_VIEW = re.compile(r"(?i)[hl]pf")


def read_result_rows(cells: Table, site: Site, arrival: Arrival, sender: str) -> Outcomes:
    """Each row is one value."""
    cells = without_summaries(cells)
    with arrival.ledger.account(sender, len(cells)) as account:
        record_rows_without_data(cells, account)
        try:
            yield from cells.unread
            yield from _results(_Rows(cells, site), site, arrival, account)
        finally:
            account.record_part("row", "unread", count=len(cells) - account.fates.total())
            for fate, count in account.fates.items():
                account.record_part("row", fate, count=count)


class _Rows:
    """The value in each row, as it was written."""

    def __init__(self, cells: Table, site: Site) -> None:
        self.cells, self._site = cells, site
        self._labels = list(zip(_labels(cells, "code"), _labels(cells, "test"), strict=True))
        self._tests = {each: _test((*each[0], *each[1]), site) for each in set(self._labels)}
        self._values = _values(cells)
        (self.decimal,) = decimal_marks([self._values], cells.separator)
        self._comments = [cells.columns[at] for at in comment_columns(cells, site)]
        self.other_fluids = set(rows_of_other_fluids(cells))
        self.notes: dict[int, list[str]] = {}
        if written := cells.column(*spellings("unit")):
            self._units = ["" if text.casefold() in MISSING else text for text in written]
            # Only sediments, such as urine's, are counted under the microscope like this.
            per_field = set(filter(_PER_FIELD_OF_VIEW.search, set(written)))
            self.other_fluids |= {row for row, text in enumerate(written) if text in per_field}
        else:
            self._units = self._units_by_values()
        self.has_our_tests = any(self._tests.values()) or any(
            is_auer_test(site.codes.get(text.casefold(), text) for text in (*codes, *names))
            for codes, names in self._tests
        )

    def value(self, row: int) -> RawValue:
        codes, names = labels = self._labels[row]
        return RawValue(
            codes or names,  # A site maps a name as it does a code.
            names,
            self._values[row],
            (self._units[row],),
            comments=[column[row] for column in self._comments if len(column[row]) > 1],
            decimal=self.decimal,
            named=self._tests[labels],
        )

    def unknown_counts(self, rows: list[int]) -> list[str]:
        """The unknown tests that may be the WBC or platelets, if these rows lack either."""
        known = {named.test for row in rows if (named := self._tests[self._labels[row]])}
        if not known or known >= {"WBC", "Platelets"}:
            return []
        labels = (
            (*self._labels[row][1], *self._labels[row][0], "")
            for row in rows
            if not self._tests[self._labels[row]]
            and conversion("WBC", self._site.unit(self._units[row]))
        )
        return sorted(
            {
                texts[0]
                for texts in labels
                if not any(
                    is_other_test(text) or text.casefold() in self._site.codes for text in texts
                )
            }
        )

    def _units_by_values(self) -> list[str]:
        """Without a column of units, all the values of a test may settle its unit."""
        units = [""] * len(self.cells)
        by_test: dict[NamedTest, list[int]] = {}
        for row, named in enumerate(map(self._tests.get, self._labels)):
            if named and not named.unit and row not in self.other_fluids:
                by_test.setdefault(named, []).append(row)
        for named, rows in by_test.items():
            texts = [self._values[row] for row in rows]
            column = read_column(named.test, named, texts, self.decimal, self._site)
            for row, value in zip(rows, column.values.tolist(), strict=True):
                units[row] = "" if isnan(value) else column.unit
                self.notes[row] = [column.note] if column.unit and column.note else []
        return units


def _results(rows: _Rows, site: Site, arrival: Arrival, account: Account) -> Outcomes:
    cells, fields = rows.cells, Fields(rows.cells, site)
    if not any(map(fields.has, ("patient", "stay", "specimen"))):
        _record_all(rows, account, "no_patient")
        raise InputError("A table with one row per result needs a column of patient ids.")
    if len(cells) and not rows.has_our_tests:
        _record_all(rows, account, "unknown_code")
        raise InputError("No row names a test that we know. Add the site's codes to its settings.")
    ages = _ages(cells, rows.decimal, site)
    admissions = yield from _by_admission(rows, fields, arrival, account)
    details = DetailColumns(cells, fields, arrival)
    parts = [
        (admission, whole, part)
        for admission, whole in admissions.items()
        for part in (details.by_ward(whole) if arrival.split_by_ward else [whole])
    ]

    def read(part: tuple[tuple[Patient, str], list[int], list[int]]) -> Outcomes:
        (patient, visit), whole, own = part
        builder = LabResultBuilder(site, patient, visit or None, account=account)
        builder.age = next((ages[row] for row in whole if not isnan(ages[row])), None)
        builder.details = details.latest(own)
        for row in own:
            builder.born = builder.born or fields.time("born", row, builder)
            builder.take(rows.value(row), fields.context(row, builder))
            builder.left_out += rows.notes.get(row, ())
        if unknown := rows.unknown_counts(own):
            builder.left_out.append(f"Tests not recognised: {', '.join(unknown)[:300]}.")
        return builder.finish(arrival, f"The patient of row {cells.row_numbers[own[0]]}")

    yield from arrival.read_each(read, parts)


def _by_admission(
    rows: _Rows, fields: Fields, arrival: Arrival, account: Account
) -> Generator[Fault, None, dict[tuple[Patient, str], list[int]]]:
    """Return each admission's rows. Those of no patient's blood are recorded here."""
    cells = rows.cells
    admissions: dict[tuple[Patient, str], list[int]] = {}
    for row in range(len(cells)):
        if row in rows.other_fluids:
            rows.value(row).record(account, "other_fluid")
        elif patient := fields.patient(row) or _specimen_as_patient(fields, row, arrival):
            admissions.setdefault((patient, fields.text("visit", row)), []).append(row)
        elif (raw := rows.value(row)).named or is_auer_test((*raw.codes, *raw.names, raw.text)):
            raw.record(account, "no_patient")
            yield Fault(f"Row {cells.row_numbers[row]}", FaultReason.NO_PATIENT_ID)
        else:
            raw.record(account, "not_needed")
    return admissions


def _record_all(rows: _Rows, account: Account, fate: Fate) -> None:
    for row in range(len(rows.cells)):
        rows.value(row).record(account, fate)


def _specimen_as_patient(fields: Fields, row: int, arrival: Arrival) -> Patient | None:
    """Analysers reuse their numbers, so one holds only within its file and day."""
    specimen = fields.text("specimen", row)
    if not re.search(r"\d", specimen):  # A column headed "Sample" may say "Blood".
        return None
    return Patient(id=specimen, authority=f"{arrival.file_name[-200:]} {fields.day(row)}".strip())


def _ages(cells: Table, decimal: DecimalMark | None, site: Site) -> list[float]:
    for heading, texts in zip(cells.headings, cells.columns, strict=True):
        if is_known_heading(heading) and (named := named_test(heading)) and named.test == "age":
            return list(read_column(heading, named, texts, decimal, site).values.tolist())
    return [float("nan")] * len(cells)


def _labels(cells: Table, field: str) -> list[tuple[str, ...]]:
    columns = [column for name in spellings(field) if (column := cells.column(name))]
    if not columns:
        return [()] * len(cells)
    filled = cache(lambda texts: tuple(filter(None, texts)))
    return list(map(filled, zip(*columns, strict=True)))


def _values(cells: Table) -> list[str]:
    values = cells.column(*spellings("value")) or []
    if numbers := cells.column("valuenum"):
        pairs = zip(values, numbers, strict=True)
        values = [number if text.casefold() in MISSING else text for text, number in pairs]
    if comparators := cells.column(*spellings("comparator")):
        return [
            sign + value if value[:1].isdigit() and sign in COMPARATORS else value
            for sign, value in zip(comparators, values, strict=True)
        ]
    return values


def _test(written: Sequence[str], site: Site) -> NamedTest | None:
    """By code if there is one: "Leukocytes" beside urine's LOINC code is not the WBC."""
    if any(LOINC_FORM.fullmatch(text) or text.casefold() in site.codes for text in written):
        return coded_test(written, site)
    return next((named_test(text) for text in written if is_known_heading(text)), None)

"""Results from a table with one row per patient, and what became of each of its cells."""

from collections import Counter
from itertools import compress
from math import isnan

import numpy as np

from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import Account, Fate
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.results.builder import LabResultBuilder
from hemastream.labs.intake.results.lab_value import Context, LabValue, within_limits
from hemastream.labs.intake.tables.columns import Column
from hemastream.labs.intake.tables.details import DetailColumns
from hemastream.labs.intake.tables.lab_table import LabTable, as_lab_table
from hemastream.labs.intake.tables.layout import Layout, find_layout, unknown_headings
from hemastream.labs.intake.tables.rows import (
    Fields,
    record_rows_without_data,
    rows_of_other_fluids,
)
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.units import conversion
from hemastream.labs.values import COLUMNS, QUANTITIES, check_value
from hemastream.tables import Table
from hemastream_schemas.base import Patient, content_id

_FIRST_COLUMNS = COLUMNS.index("Promyelocytes_percent")


def read_patient_rows(cells: Table, site: Site, arrival: Arrival, sender: str) -> Outcomes:
    """Each filled cell is a value, unless it says whose its row is or gives a unit."""
    layout = find_layout(cells, site)
    columns = (layout.cells.columns[at] for at in (*layout.tests, *layout.other_columns()))
    with arrival.ledger.account(sender, sum(map(_filled, columns))) as account:
        record_rows_without_data(layout.cells, account)
        try:
            table = as_lab_table(layout, site)
        except InputError:
            for heading in unknown_headings(layout, site):
                column = layout.cells.columns[cells.headings.index(heading)]
                account.record("unknown_code", heading, count=_filled(column))
            account.record_part("row", "unknown_code", count=len(layout.cells))
            raise
        yield from table.cells.unread
        whole_rows: dict[int, Fate] = dict.fromkeys(
            rows_of_other_fluids(table.cells), "other_fluid"
        )
        yield from _results(table, site, arrival, whole_rows)
        _record_cells(table, layout, whole_rows, account)


def _filled(cells: list[str]) -> int:
    return len(cells) - cells.count("")


def _results(
    table: LabTable, site: Site, arrival: Arrival, whole_rows: dict[int, Fate]
) -> Outcomes:
    """`whole_rows` holds the rows whose cells all share one fate, and gains those of nobody."""
    fields = Fields(table.cells, site)
    ids_count_rows = _ids_count_rows(table)
    details = DetailColumns(table.cells, fields, arrival)
    # Where a table has no ids, a row is labelled by its patient's name.
    hides_labels = not (arrival.store_names or fields.has("patient") or fields.has("stay"))
    unused = Account()  # The cells' fates are recorded by column.

    def read(row: int) -> Outcomes:
        values = table.values[row].tolist()
        digest = _digest(values)
        named = fields.patient(row)
        patient = None if ids_count_rows else named
        # A row that names nobody is a patient of its own, and never joins another file's row.
        patient = patient or Patient(
            id=f"Row {table.cells.row_numbers[row]}" if hides_labels else table.ids[row],
            authority=f"{arrival.file_name[-200:]} {digest}".strip(),
        )
        visit = fields.text("visit", row) or None
        builder = LabResultBuilder(site, patient, visit, account=unused)
        if builder.has_overlong_id:
            whole_rows[row] = "no_patient"
        builder.details = details.at(row)
        builder.left_out = table.notes + table.left_out.get(row, [])
        context = fields.context(row, builder)
        if not context.specimen and not fields.statuses:
            # Nothing can correct such a row, and it must not lend its WBC to another.
            context = context._replace(specimen=digest)
        _add_values(builder, values, table, row, context)
        is_someone = builder.age is not None or named is not None
        place = f"Row {table.cells.row_numbers[row]}"
        return builder.finish(arrival, place, even_if_empty=is_someone)

    return arrival.read_each(read, [row for row in range(len(table)) if row not in whole_rows])


def _digest(values: list[float]) -> str:
    """Columns added since the first release count only if filled, so stored rows keep their id."""
    newer = values[_FIRST_COLUMNS:]
    return content_id(values[:_FIRST_COLUMNS] if all(map(isnan, newer)) else values)[:12]


def _add_values(
    builder: LabResultBuilder, values: list[float], table: LabTable, row: int, context: Context
) -> None:
    comparators = table.comparators.get(row, {})
    for name, value in zip(COLUMNS, values, strict=True):
        if not isnan(value):
            builder.add(LabValue(name, value, comparators.get(name), context))
    if context.status == "corrected":
        # A correction says that the earlier value was wrong, even if it brings no new one.
        for column in table.columns.values():
            if row in column.left_out and column.quantity and column.quantity != "age":
                builder.withdraw(column.quantity, context)


def _ids_count_rows(table: LabTable) -> bool:
    """Whether a loosely headed column holds 1, 2, 3…, as the next file's will too."""
    first = 0 if table.ids[:1] == ["0"] else 1
    counts = all(text == str(number) for number, text in enumerate(table.ids, first))
    return counts and table.cells.column("patient id", "mrn") is None


def _record_cells(
    table: LabTable, layout: Layout, whole_rows: dict[int, Fate], account: Account
) -> None:
    """Column by column, so that the ledger is written once for all cells that ended alike."""
    cells = table.cells
    row_fates: dict[int, Fate] = {}
    for at in (*layout.tests, *layout.other_columns()):
        column, texts = table.columns.get(at), cells.columns[at]
        fates: list[Fate] = _fates(column) if column else ["not_needed"] * len(cells)
        for row, fate in (table.worded.get(at, {}) | whole_rows).items():
            fates[row] = fate
        test, units = (column.named.test, column.unit) if column else ("", "")
        beside = layout.unit_columns.get(at)
        written = [units] * len(cells) if beside is None else cells.columns[beside]
        alike = Counter(compress(zip(fates, written, strict=True), texts))
        for (fate, unit), count in alike.items():
            is_unknown = beside is not None and unit and not conversion(test, unit)
            reason = "unknown_unit" if fate == "unreadable" and is_unknown else fate
            account.record(reason, cells.headings[at], "", unit, test, count=count)
        if column or at in table.worded:
            for row in compress(range(len(cells)), texts):
                if row_fates.get(row) != "used" and test != "age":
                    row_fates[row] = fates[row]
    row_fates |= whole_rows
    for fate, count in Counter(row_fates.values()).items():
        account.record_part("row", fate, count=count)
    account.record_part("row", "not_needed", count=len(cells) - len(row_fates))


def _fates(column: Column) -> list[Fate]:
    given: Fate = "used" if column.quantity else column.refusal
    fates: list[Fate] = ["pending" if gap else given for gap in np.isnan(column.values).tolist()]
    if column.quantity in QUANTITIES:
        beyond = ~(np.isnan(column.values) | within_limits(column.quantity, column.values))
        for row in np.flatnonzero(beyond).tolist():
            if check_value(column.quantity, column.values.item(row))[0] is None:
                fates[row] = "impossible"
    for row, why in column.left_out.items():
        fates[row] = why.reason
    return fates

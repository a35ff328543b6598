"""A table with one row per patient, as a matrix in canonical units."""

from dataclasses import dataclass, field
from functools import cache
from math import nan

import numpy as np

from hemastream.arrays import Floats
from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import Fate
from hemastream.labs.intake.results.times import age_at
from hemastream.labs.intake.tables.columns import Column
from hemastream.labs.intake.tables.layout import (
    Layout,
    auer_columns,
    comment_columns,
    id_column,
    unknown_headings,
)
from hemastream.labs.intake.tables.merging import merge_columns, read_columns, unusable_counts
from hemastream.labs.intake.tables.rows import TableTimes, rows_of_other_fluids
from hemastream.labs.intake.vocabulary import findings
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import spellings
from hemastream.labs.values import COLUMNS, INDEX, QUANTITIES
from hemastream.tables import Table
from hemastream.tables.numbers import MISSING, Comparator

_ESSENTIAL = {"age", "WBC", "Platelets", "Fibrinogen"}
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
    """By row: the note that the site's calibration gave its Quick %."""
    columns: dict[int, Column] = field(default_factory=dict)
    """By position in `cells`: how each test's column was read."""
    worded: dict[int, dict[int, Fate]] = field(default_factory=dict)
    """By position and row: the fate of the cells that were read as findings."""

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

    def find(self, row: int, stated: dict[str, float]) -> None:
        """What one cell affirms, no other denies."""
        for name, value in stated.items():
            if not self.values[row, INDEX[name]] > value:
                self.values[row, INDEX[name]] = value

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
            remarks.append(self.converted[row])
        return remarks


def as_lab_table(layout: Layout, site: Site) -> LabTable:
    cells, tests, _ = layout
    if all(named.test == "age" for named in tests.values()) and not auer_columns(cells, site):
        raise InputError(
            "No column holds a blood test that we know. Expected one row per patient, under "
            "headings such as 'WBC (G/L)', 'Platelets_G_L' or 'Fibrinogen (mg/dL)'."
        )
    table = LabTable(_row_ids(cells), np.full((len(cells), len(COLUMNS)), nan), cells)
    table.columns = read_columns(cells, tests, site)
    _add_auer_answers(table, site)
    _add_findings_in_words(table, site)
    _add_numbers(table)
    _add_ages(table, site)
    for row, fluid in rows_of_other_fluids(cells).items():
        table.leave_out(row, f"the specimen is '{fluid[:40]}', not blood")
    if cells.unfinished_row in cells.row_numbers[-1:]:
        table.remark(len(table) - 1, _CUT_SHORT)
    lacking = _ESSENTIAL - {named.test for named in tests.values()}
    if lacking and (unknown := unknown_headings(layout, site)):
        table.notes.append(f"Columns not recognised: {', '.join(unknown)[:300]}.")
    return table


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


def _add_numbers(table: LabTable) -> None:
    columns = list(table.columns.values())
    merged = merge_columns(columns)
    for name in merged.keys() & INDEX.keys():
        # A share that a comment states counts only if no column reports any.
        stated = table.values[:, INDEX[name]]
        np.copyto(stated, merged[name], where=np.isnan(stated) | (merged[name] > 0))
    table.values[unusable_counts(columns, merged), INDEX["Count_unusable"]] = 1
    for column in columns:
        if column.note and not np.isnan(column.values).all():
            table.notes.append(column.note)
        if column.quantity is None and column.named.unit:
            continue
        for row, why in column.left_out.items():
            table.remark(row, f"Left out {column.heading}: {why.problem}.")
        for row, comparator in column.comparators.items():
            if column.quantity in INDEX and not np.isnan(merged[column.quantity][row]):
                table.comparators.setdefault(row, {})[column.quantity] = comparator


def _add_auer_answers(table: LabTable, site: Site) -> None:
    presence = cache(findings.presence)
    for at in auer_columns(table.cells, site):
        fates = table.worded.setdefault(at, {})
        for row, answer in enumerate(table.cells.columns[at]):
            if (seen := presence(answer.removesuffix(".0"))) is not None:
                fates[row] = "used"
                table.find(row, {"Auer_rods": seen})
            elif answer.casefold() not in MISSING:
                fates[row] = "unreadable"
                table.remark(row, findings.unclear_auer_note(answer))


def _add_findings_in_words(table: LabTable, site: Site) -> None:
    stated_in = cache(findings.stated_in)
    for at in comment_columns(table.cells, site):
        for row, text in enumerate(table.cells.columns[at]):
            if text and (stated := stated_in(text)):
                table.find(row, stated)
                table.worded.setdefault(at, {})[row] = "used"
    for at, column in table.columns.items():
        for row, text in column.words.items():
            table.find(row, stated := stated_in(text, column.named.test))
            # "No clot" is the result. Any other finding leaves the number wanting.
            if "No_clot" in stated:
                column.left_out.pop(row, None)
                table.worded.setdefault(at, {})[row] = "used"

"""The columns that say who and where a row's patient is, and whom to call."""

from contextlib import suppress
from itertools import groupby

from hemastream.errors import InputError
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.results.patients import combined, full_name, stated_details
from hemastream.labs.intake.tables.rows import Fields, has_row_per_result
from hemastream.labs.intake.vocabulary.spellings import spellings
from hemastream.tables import Table
from hemastream.tables.numbers import MISSING
from hemastream_schemas.patients import PatientDetails

_FIELDS = (
    "full_name",
    "family_name",
    "given_name",
    "site",
    "ward",
    "bed",
    "requester",
    "call_back",
)


class DetailColumns:
    def __init__(self, cells: Table, fields: Fields, arrival: Arrival) -> None:
        self._fields, self._arrival = fields, arrival
        self._columns = {
            name: column for name in _FIELDS if (column := _column(cells, *spellings(name)))
        }
        # Beside nothing but a test's code, a bare "Name" is the test's.
        if not has_row_per_result(cells) or _column(cells, *spellings("test")):
            self._columns.setdefault("full_name", _column(cells, "name"))

    def at(self, row: int) -> PatientDetails | None:
        texts = {name: _text(column[row]) for name, column in self._columns.items() if column}
        born = self._fields.born(row)
        if not (texts or born):
            return None
        whole = texts.pop("full_name", "")
        family, given = texts.pop("family_name", ""), texts.pop("given_name", "")
        name = full_name(family or whole, given) if family or given not in whole else whole
        return stated_details(self._arrival, born, name=name, **texts)

    def by_ward(self, rows: list[int]) -> list[list[int]]:
        """One admission's rows, divided at each time when its ward changes."""
        wards = self._columns.get("ward")
        if not wards or len({wards[row] for row in rows}) == 1:
            return [rows]
        spells: list[list[int]] = []
        before, time = None, self._fields.timestamp
        for _, together in groupby(sorted(rows, key=time), key=time):
            own = list(together)
            if (ward := wards[own[-1]]) != before:
                spells.append([])
            spells[-1] += own
            before = ward
        return spells

    def latest(self, rows: list[int]) -> PatientDetails | None:
        """Of one admission's rows, which need not be in order of time."""
        columns = [column for column in self._columns.values() if column]
        in_order = sorted(rows, key=self._fields.timestamp) if columns else rows[:1]
        found, before = None, None
        for row in in_order:
            texts = [column[row] for column in columns]
            if texts != before:
                found = combined(found, self.at(row))
            before = texts
        return found


def _column(cells: Table, *headings: str) -> list[str]:
    """Two that differ under one heading settle nothing, and must cost no result."""
    with suppress(InputError):
        return cells.column(*headings) or []
    return []


def _text(cell: str) -> str:
    """An export may write bed 12 as 12.0."""
    whole = cell.removesuffix(".0")
    return "" if cell.casefold() in MISSING else whole if whole.isdigit() else cell

"""What both shapes of table have in common: whose a row is, and when."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta
from functools import cache, lru_cache

from hemastream import dates
from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import Account
from hemastream.labs.intake.results.builder import LabResultBuilder
from hemastream.labs.intake.results.lab_value import Context
from hemastream.labs.intake.results.times import in_zone
from hemastream.labs.intake.vocabulary.materials import is_blood
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import is_known_heading, named_test, spellings
from hemastream.labs.intake.vocabulary.status import read_status
from hemastream.tables import Table
from hemastream.tables.numbers import MISSING
from hemastream_schemas.base import Patient
from hemastream_schemas.results import ResultStatus

_ROUNDED_BY_SPREADSHEET = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_SERIAL_START = datetime.fromisoformat("1899-12-30")
"""A spreadsheet's dates are days since this one."""
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[AaPp][Mm])?")


def has_row_per_result(cells: Table) -> bool:
    tests = [text for text in cells.headings if is_known_heading(text) and named_test(text)]
    labels = cells.column(*spellings("code"), *spellings("test"))
    return len(tests) < 2 and None not in (labels, cells.column(*spellings("value")))


def record_rows_without_data(cells: Table, account: Account) -> None:
    account.record_part("row", "unreadable", count=len(cells.unread))
    account.record_part("row", "not_needed", count=cells.passed_over)


def row_statuses(cells: Table, *, of_results: bool) -> list[ResultStatus]:
    """Empty without such a column. Of a patient, status D is more likely death than deletion."""
    letters = of_results or cells.column("result status")
    column = cells.column(*spellings("status")) or []
    return [read_status(text if letters or len(text) > 1 else "") for text in column]


def rows_of_other_fluids(cells: Table) -> dict[int, str]:
    """The rows of a table that are not of blood, and what they are of."""
    column = cells.column(*spellings("material")) or []
    # A column headed "Sample" may hold ids instead, such as CSF-1024.
    others = {text for text in set(column) if not re.search(r"\d", text) and not is_blood(text)}
    return {row: text for row, text in enumerate(column) if text in others}


class TableTimes:
    """The dates of one table, which settle among themselves whether day or month is first."""

    def __init__(self, cells: Table, site: Site) -> None:
        self._site = site
        self._columns = {
            name: _time_column(cells, name) for name in ("collected", "issued", "born")
        }
        written = {text for column in self._columns.values() for text in column or ()}
        self._day_first = dates.proven_day_first(written)
        if self._day_first is None and site.date_order:
            self._day_first = site.date_order == "day_first"
        self._read: Callable[[str], datetime | None] = cache(self._parse)

    def at(self, field: str, row: int) -> datetime | None:
        column = self._columns[field]
        return self._read(column[row]) if column else None

    def _parse(self, text: str) -> datetime | None:
        if text.casefold() in MISSING:
            return None
        if _SERIAL.fullmatch(text):
            seconds = round(float(text.replace(",", ".")) * 86_400)
            return in_zone(_SERIAL_START + timedelta(seconds=seconds), self._site, text)
        return in_zone(dates.parse(text, self._day_first), self._site, text)


def _time_column(cells: Table, field: str) -> list[str] | None:
    """A field's column, with the time of day joined on if that has a column of its own."""
    found = [column for name in spellings(field) if (column := cells.column(name))]
    clocks = [column for column in found if _CLOCK.fullmatch(next(filter(None, column), ""))]
    days = next((column for column in found if column not in clocks), None)
    if days and clocks:
        return [f"{day} {clock}".strip() for day, clock in zip(days, clocks[0], strict=True)]
    return days


@lru_cache(maxsize=8)  # A result's rows repeat its ids.
def _stated_id(text: str) -> str:
    return "" if text.casefold() in MISSING or _ROUNDED_BY_SPREADSHEET.fullmatch(text) else text


@lru_cache(maxsize=1)
def _patient(id_: str, authority: str) -> Patient:
    """One patient's results mostly follow each other."""
    return Patient(id=id_, authority=authority)


class Fields:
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
        return _stated_id(column[row]) if column else ""

    def patient(self, row: int) -> Patient | None:
        authority = self._site.issuer(self.text("authority", row))
        if written := self.text("patient", row):
            return _patient(written, authority)
        if written := self.text("stay", row):
            return _patient(written, f"{authority} admission".lstrip())
        return None

    def time(self, name: str, row: int, builder: LabResultBuilder) -> datetime | None:
        try:
            return self._times.at(name, row)
        except InputError as error:
            builder.left_out.append(f"Left out a time: {error}.")
            return None

    def born(self, row: int) -> datetime | None:
        try:
            return self._times.at("born", row)
        except InputError:
            return None

    def timestamp(self, row: int) -> float:
        """Of the collection, for putting rows in order. Undated ones come first."""
        with suppress(InputError):
            if collected := self._times.at("collected", row):
                return collected.timestamp()
        return 0

    def day(self, row: int) -> str:
        """The day of collection, or nothing if it is not known."""
        with suppress(InputError):
            if collected := self._times.at("collected", row):
                return collected.date().isoformat()
        return ""

    def context(self, row: int, builder: LabResultBuilder) -> Context:
        return Context(
            self.text("specimen", row),
            self.statuses[row] if self.statuses else "final",
            self.time("collected", row, builder),
            self.time("issued", row, builder),
        )

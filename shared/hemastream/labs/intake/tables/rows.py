"""What both shapes of table have in common: whose a row is, and when."""

import re
from contextlib import suppress
from datetime import datetime
from functools import lru_cache

from hemastream.errors import InputError
from hemastream.labs.intake.accounting.ledger import Account
from hemastream.labs.intake.results.builder import LabResultBuilder
from hemastream.labs.intake.results.raw import Context
from hemastream.labs.intake.results.times import TableTimes
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import is_known_heading, named_test, spellings
from hemastream.labs.intake.vocabulary.status import row_statuses
from hemastream.tables import Table
from hemastream.tables.numbers import MISSING
from hemastream_schemas.base import Patient

_ROUNDED_BY_SPREADSHEET = re.compile(r"\d(?:[.,]\d+)?[eE]\+\d+")


def has_row_per_result(cells: Table) -> bool:
    tests = [text for text in cells.headings if is_known_heading(text) and named_test(text)]
    labels = cells.column(*spellings("code"), *spellings("test"))
    return len(tests) < 2 and None not in (labels, cells.column(*spellings("value")))


def record_rows_without_data(cells: Table, account: Account) -> None:
    account.record_part("row", "unreadable", count=len(cells.faults))
    account.record_part("row", "not_needed", count=cells.passed_over)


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
        text = column[row] if column else ""
        return "" if text.casefold() in MISSING or _ROUNDED_BY_SPREADSHEET.fullmatch(text) else text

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

"""Times as HL7, FHIR and tables write them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import cache

from hemastream.errors import InputError
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.spellings import spellings
from hemastream.tables import Table
from hemastream.tables.numbers import MISSING

_COMPACT = re.compile(r"(\d{8})(\d\d(?:\d\d(?:\d\d(?:\.\d+)?)?)?)?([+-]\d{4})?")
_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)([./ -])(\d\d?)\2\d\d")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_SERIAL_START = datetime.fromisoformat("1899-12-30")
"""A spreadsheet's dates are days since this one."""
_CLOCK = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?(\s?[AaPp][Mm])?")
_CLOCK_ERROR = timedelta(days=1)
"""A wrong time zone puts a time less than this far ahead."""


def is_future(time: datetime | None, now: datetime) -> bool:
    return time is not None and time - now > _CLOCK_ERROR


def read_time(text: str, site: Site) -> datetime | None:
    """An HL7 or ISO 8601 time. A date alone is its midnight. None if the text is empty."""
    if not text:
        return None
    iso = text
    if compact := _COMPACT.fullmatch(text):
        iso = f"{compact[1]}T{compact[2] or '00'}{compact[3] or ''}"
    try:
        return _in_zone(datetime.fromisoformat(iso), site)
    except (ValueError, OverflowError, OSError):
        raise InputError(f"'{text[:40]}' is not a date") from None


def read_birth_date(text: str, site: Site) -> datetime | None:
    """It may be only a year, or a year and month. An unreadable one costs no result."""
    with suppress(InputError):
        return read_time(text + {4: "0701", 6: "15", 7: "-15"}.get(len(text), ""), site)
    return None


def first_time(texts: Iterable[str], site: Site, left_out: list[str]) -> datetime | None:
    """The first readable time. A bad one is named in `left_out`, and costs no result."""
    for text in filter(None, texts):
        try:
            return read_time(text, site)
        except InputError as error:
            left_out.append(f"Left out a time: {error}.")
    return None


def _in_zone(time: datetime, site: Site) -> datetime:
    if not 1880 <= time.year <= 2200:
        raise ValueError
    if time.tzinfo:
        return time
    # Windows knows no offsets before 1970, where only birth dates lie.
    if site.timezone is None and time.year > 1970:
        return time.astimezone()
    return time.replace(tzinfo=site.timezone or UTC)


def age_at(born: datetime, when: datetime) -> float:
    """Whole years, as a laboratory states them, but with the fraction for an infant."""
    years = when.year - born.year - ((when.month, when.day) < (born.month, born.day))
    return years or round((when.date() - born.date()).days / 365.25, 2)


class TableTimes:
    """The dates of one table, which settle among themselves whether day or month is first."""

    def __init__(self, cells: Table, site: Site) -> None:
        self._site = site
        self._columns = {
            name: _time_column(cells, name) for name in ("collected", "issued", "born")
        }
        written = {text for column in self._columns.values() for text in column or ()}
        self._day_first = _day_first(written, site)
        self._read: Callable[[str], datetime | None] = cache(self._parse)

    def at(self, field: str, row: int) -> datetime | None:
        column = self._columns[field]
        return self._read(column[row]) if column else None

    def _parse(self, text: str) -> datetime | None:
        if text.casefold() in MISSING:
            return None
        if _SERIAL.fullmatch(text):
            seconds = round(float(text.replace(",", ".")) * 86_400)
            return _in_zone(_SERIAL_START + timedelta(seconds=seconds), self._site)
        try:
            return read_time(text, self._site)
        except InputError:
            return self._parse_free_form(text[:60])

    def _parse_free_form(self, text: str) -> datetime:
        from dateutil import parser  # Slow to import, and most tables never need it.

        day_first = False
        if parts := _DAY_AND_MONTH.search(text):
            if self._day_first is None and parts[2] != "." and int(parts[1]) != int(parts[3]):
                raise InputError(
                    f"'{text}' could have the day or the month first: write YYYY-MM-DD, "
                    "or set the site's date_order"
                )
            day_first = self._day_first is not False
        try:
            # A part that the text lacks is taken from the default, and so differs between them.
            first, second = (
                parser.parse(text, default=default, dayfirst=day_first)
                for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001
            )
            if first != second or text.isdigit():
                raise ValueError
            return _in_zone(first, self._site)
        except (ValueError, OverflowError):
            raise InputError(f"'{text}' is not a date") from None


def _time_column(cells: Table, field: str) -> list[str] | None:
    """A field's column, with the time of day joined on if that has a column of its own."""
    found = [column for name in spellings(field) if (column := cells.column(name))]
    clocks = [column for column in found if _CLOCK.fullmatch(next(filter(None, column), ""))]
    dates = next((column for column in found if column not in clocks), None)
    if dates and clocks:
        return [f"{day} {clock}".strip() for day, clock in zip(dates, clocks[0], strict=True)]
    return dates


def _day_first(written: Iterable[str], site: Site) -> bool | None:
    dates = [parts for text in written if (parts := _DAY_AND_MONTH.search(text))]
    day_first = any(int(parts[1]) > 12 for parts in dates)
    if day_first != any(int(parts[3]) > 12 for parts in dates):
        return day_first
    return site.date_order == "day_first" if site.date_order else None

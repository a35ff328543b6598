"""Dates as people, laboratory systems and instruments write them."""

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from functools import lru_cache

from hemastream.errors import InputError

_COMPACT = re.compile(r"(\d{8})(\d\d(?:\d\d(?:\d\d(?:\.\d+)?)?)?)?([+-]\d{4})?")
_DAY_AND_MONTH = re.compile(r"(?<![\d./:-])(\d\d?)([./ -])(\d\d?)\2\d\d")
_TIME_OF_DAY = re.compile(r"[ T]?\d{1,2}:\d\d")


def not_a_date(text: str) -> InputError:
    return InputError(f"'{text[:40]}' is not a date")


def parse_standard(text: str) -> datetime:
    """An HL7 or ISO 8601 time. A date alone is its midnight."""
    compact = _COMPACT.fullmatch(text)
    iso = f"{compact[1]}T{compact[2] or '00'}{compact[3] or ''}" if compact else text
    try:
        return datetime.fromisoformat(iso)
    except ValueError:
        raise not_a_date(text) from None


def parse(text: str, day_first: bool | None) -> datetime:
    """A time in any usual form. One such as 01/02/2024 is refused unless its order is given."""
    with suppress(InputError):
        return parse_standard(text)
    from dateutil import parser  # Slow to import, and most input never needs it.

    text = text[:60]
    parts = _DAY_AND_MONTH.search(text)
    # Nobody writes the month first between dots.
    if parts and day_first is None and parts[2] != "." and int(parts[1]) != int(parts[3]):
        raise InputError(
            f"'{text}' could have the day or the month first: write YYYY-MM-DD, "
            "or set the site's date_order"
        )
    with suppress(ValueError, OverflowError):
        # A part that the text lacks is taken from the default, and so differs between them.
        first, second = (
            parser.parse(text, default=default, dayfirst=bool(parts) and day_first is not False)
            for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))  # noqa: DTZ001
        )
        if first == second and not text.isdigit():
            return first
    raise not_a_date(text)


def proven_day_first(written: Iterable[str]) -> bool | None:
    """Whether these dates put the day before the month, or None if they do not show it."""
    dates = [parts for text in written if (parts := _DAY_AND_MONTH.search(text))]
    day_first = any(int(parts[1]) > 12 for parts in dates)
    return day_first if day_first != any(int(parts[3]) > 12 for parts in dates) else None


@lru_cache(maxsize=1024)
def possible_days(written: str) -> tuple[date, ...]:
    """The day as read day first and month first, which mostly agree. Empty if it is unreadable."""
    text = _TIME_OF_DAY.split(written)[0].strip()
    try:
        return tuple(parse(text, day_first).date() for day_first in (True, "." in text))
    except InputError:
        return ()

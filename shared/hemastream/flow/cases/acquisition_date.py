"""The day on which a tube was measured, from the date that its instrument wrote."""

import re
from datetime import date, datetime
from functools import lru_cache

from dateutil import parser

_TIME_OF_DAY = re.compile(r"[ T]?\d{1,2}:\d\d")
_NO_SUCH_YEAR = datetime(1, 1, 1)  # noqa: DTZ001


@lru_cache(maxsize=1024)
def possible_days(acquired: str) -> tuple[date, ...]:
    """The day as read day first and month first, which mostly agree. Empty if it is unreadable."""
    text = _TIME_OF_DAY.split(acquired)[0]
    # Nobody writes the day before the month after a year, or after the month between dots.
    year_first, dotted = re.match(r"\s*\d{4}", text), "." in text
    orders = (False, False) if year_first else (True, dotted)
    try:
        days = [parser.parse(text, default=_NO_SUCH_YEAR, dayfirst=each) for each in orders]
    except (ValueError, OverflowError):
        return ()
    return tuple(day.date() for day in days if day.year != _NO_SUCH_YEAR.year)

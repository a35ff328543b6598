"""A result's times in its site's zone, and the patient's age at them."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from hemastream import dates
from hemastream.errors import InputError
from hemastream.labs.intake.vocabulary.site import Site

_CLOCK_ERROR = timedelta(days=1)
"""A wrong time zone puts a time less than this far ahead."""


def is_future(time: datetime | None, now: datetime) -> bool:
    return time is not None and time - now > _CLOCK_ERROR


def read_time(text: str, site: Site) -> datetime | None:
    """An HL7 or ISO 8601 time. A date alone is its midnight. None if the text is empty."""
    return in_zone(dates.parse_standard(text), site, text) if text else None


def read_birth_date(text: str, site: Site) -> datetime | None:
    """It may be only a year, or a year and month. An unreadable one costs no result."""
    with suppress(InputError):
        return read_time(text + {4: "0701", 6: "15", 7: "-15"}.get(len(text), ""), site)
    return None


def read_exact_birth_date(text: str, site: Site) -> datetime | None:
    """A year or a month serves for an age, but must not be shown as a day."""
    return read_birth_date(text, site) if len(text) >= len("YYYYMMDD") else None


def first_time(texts: Iterable[str], site: Site, left_out: list[str]) -> datetime | None:
    """The first readable time. A bad one is named in `left_out`, and costs no result."""
    for text in filter(None, texts):
        try:
            return read_time(text, site)
        except InputError as error:
            left_out.append(f"Left out a time: {error}.")
    return None


def in_zone(time: datetime, site: Site, written: str) -> datetime:
    """A time that names no zone is in the site's."""
    if 1880 <= time.year <= 2200:
        if time.tzinfo:
            return time
        with suppress(ValueError, OverflowError, OSError):
            # Windows knows no offsets before 1970, where only birth dates lie.
            is_local = site.timezone is None and time.year > 1970
            return time.astimezone() if is_local else time.replace(tzinfo=site.timezone or UTC)
    raise dates.not_a_date(written)


def age_at(born: datetime, when: datetime) -> float:
    """Whole years, as a laboratory states them, but with the fraction for an infant."""
    years = when.year - born.year - ((when.month, when.day) < (born.month, born.day))
    return years or round((when.date() - born.date()).days / 365.25, 2)

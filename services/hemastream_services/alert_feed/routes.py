"""Routes: other channels for some wards, sites or hours."""

from collections.abc import Sequence
from datetime import datetime, time, timedelta
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from hemastream_schemas.patients import PatientDetails
from hemastream_services.common.section import Section

Weekday = Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


def _listed(value: object) -> object:
    return value.split() if isinstance(value, str) else value


# Being optional lets a variable hold URLs between spaces, as well as a JSON list.
Urls = Annotated[tuple[SecretStr, ...] | None, BeforeValidator(_listed)]


class Recipients(Section):
    apprise_urls: Urls = None
    """The first line: told at once."""
    escalation_urls: Urls = None
    """Told as well, once nobody has acknowledged in time."""
    review_urls: Urls = None
    """If set, told instead of the first line about what is not urgent."""
    bench_urls: Urls = None
    """The laboratory's bench: the only group that is asked for smears and repeats."""


class PagingRoute(Recipients):
    """It applies if all of its conditions hold. A group that it leaves out stays the usual one."""

    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]{0,39}$")]
    wards: tuple[str, ...] = ()
    """Patterns such as `ICU*`, in any letter case. Likewise `sites`."""
    sites: tuple[str, ...] = ()
    days: tuple[Weekday, ...] = ()
    """Hours that pass midnight belong to the day on which they begin."""
    hours: tuple[time, time] | None = None
    """From the first until just before the second."""

    @model_validator(mode="after")
    def _can_apply(self) -> Self:
        if not (self.apprise_urls or self.escalation_urls or self.review_urls or self.bench_urls):
            raise ValueError(f"the route {self.name} names no channel")
        if self.hours and (self.hours[0] == self.hours[1] or any(t.tzinfo for t in self.hours)):
            raise ValueError(f"the route {self.name} needs two different hours, without offsets")
        return self

    def applies(self, details: PatientDetails, local_time: datetime | None) -> bool:
        return (
            _matches(details.ward, self.wards)
            and _matches(details.site, self.sites)
            and (not (self.days or self.hours) or bool(local_time and self._is_on(local_time)))
        )

    def _is_on(self, now: datetime) -> bool:
        began = now
        if self.hours:
            (start, end), clock = self.hours, now.time()
            if not (start <= clock < end if start < end else not end <= clock < start):
                return False
            began -= timedelta(days=clock < start)
        return not self.days or get_args(Weekday)[began.weekday()] in self.days


def _matches(stated: str, patterns: Sequence[str]) -> bool:
    """An unknown ward fits no pattern, so that patient goes to the usual channels."""
    fits = (fnmatchcase(stated.casefold(), pattern.casefold()) for pattern in patterns)
    return not patterns or (bool(stated) and any(fits))

"""Who and where a patient was said to be, and when they left, whatever the order of arrival."""

from bisect import insort
from collections.abc import Iterable, Sequence
from functools import reduce
from math import inf
from typing import NamedTuple

from hemastream_schemas.patients import PatientDetails

MOST_SIGHTINGS = 24
MOST_DEPARTURES = 64


class Sighting(NamedTuple):
    time: float
    details: PatientDetails
    inherited: bool = False
    """From a record that was merged into this one."""


class Departure(NamedTuple):
    time: float
    undone: bool = False
    """Takes back the last departure up to its time."""


def with_sightings(known: Sequence[Sighting], new: Iterable[Sighting]) -> tuple[Sighting, ...]:
    """In order of time. Of too many, the oldest are combined into one."""
    kept = list(known)
    for each in new:
        if not kept or each.time > kept[-1].time:
            kept.append(each)
        elif each not in kept:
            insort(kept, each, key=_order)
    if len(kept) > MOST_SIGHTINGS:
        oldest = kept[: 1 - MOST_SIGHTINGS]
        inherited = all(each.inherited for each in oldest)
        kept[: len(oldest)] = [Sighting(oldest[-1].time, _combined(oldest), inherited)]
    return tuple(kept)


def details_at(sightings: Sequence[Sighting], time: float = inf) -> PatientDetails | None:
    so_far = [each for each in sightings if each.time <= time]
    return _combined(so_far) if so_far else None


def with_departures(known: Sequence[Departure], new: Iterable[Departure]) -> tuple[Departure, ...]:
    return tuple(sorted({*known, *new})[-MOST_DEPARTURES:])


def discharges(departures: Sequence[Departure]) -> list[float]:
    """The times of those that stand."""
    times: list[float] = []
    for each in departures:
        if each.undone:
            del times[-1:]
        else:
            times.append(each.time)
    return times


def _order(sighting: Sighting) -> tuple[float, bool, str]:
    return sighting.time, not sighting.inherited, str(vars(sighting.details))


def _combined(sightings: Sequence[Sighting]) -> PatientDetails:
    details = reduce(_updated, (each.details for each in sightings))
    if any(each.inherited for each in sightings):
        # A record that is merged away often bears a stand-in, such as "Unknown male".
        for own in (each.details for each in sightings if not each.inherited):
            details = details.updated_by(PatientDetails(name=own.name, born=own.born))
    return details


def _updated(older: PatientDetails, newer: PatientDetails) -> PatientDetails:
    return older if vars(older) == vars(newer) else older.updated_by(newer)

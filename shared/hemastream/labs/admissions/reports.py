"""A report is what one message said about one specimen, at one time and with one status."""

from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

import orjson

from hemastream.labs.values import describe
from hemastream_schemas.results import LabResult, Observation, ResultStatus

AMENDMENTS = ("corrected", "cancelled")
DAY = 86_400.0


class Report(NamedTuple):
    """A tuple, since all of a patient's are read and written for each result.

    Times are POSIX seconds. A visit or specimen without a name is "".
    """

    id: str
    """The same for a repeat, whenever it is received."""
    visit: str
    specimen: str
    collected: float | None
    issued: float | None
    status: ResultStatus
    values: dict[str, float | None]
    notes: dict[str, str]
    """By analyte."""
    left_out: tuple[str, ...]
    age: float | None
    historical: bool
    received: float
    settled: bool = False
    """Kept only for the values that it lends to other specimens."""


_Heading = tuple[str, datetime | None, datetime | None, ResultStatus, str]


def split_into_reports(result: LabResult) -> list[Report]:
    """There is always one at least, so that a result with nothing usable is still answered."""
    panels: dict[_Heading, list[dict[str, Observation]]] = {}
    for each in result.observations:
        if each.value is None and each.status not in AMENDMENTS:
            continue
        # Each amendment finds its own original, so it is a report of its own.
        alone = each.analyte if each.status in AMENDMENTS else ""
        heading = (each.specimen, each.collected_at, each.issued_at, each.status, alone)
        parts = panels.setdefault(heading, [{}])
        if each.analyte in parts[-1]:
            parts.append({})
        parts[-1][each.analyte] = each
    panels = panels or {("", None, None, "final", ""): [{}]}
    return [_report(result, heading, part) for heading, parts in panels.items() for part in parts]


def fingerprint(*parts: object) -> str:
    """Short, because it only has to tell one patient's records apart."""
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=6).hexdigest()


def _report(result: LabResult, heading: _Heading, panel: dict[str, Observation]) -> Report:
    specimen, collected_at, issued_at, status, _ = heading
    content = (
        result.visit or "",
        specimen,
        collected_at.timestamp() if collected_at else None,
        issued_at.timestamp() if issued_at else None,
        status,
        {name: each.value for name, each in panel.items()},
        {name: _note(each) for name, each in panel.items() if each.note or each.comparator},
        result.left_out,
        result.age,
        result.historical,
    )
    return Report(fingerprint(*content), *content, result.received_at.timestamp())


def _note(observation: Observation) -> str:
    if observation.comparator is None or observation.value is None:
        return observation.note
    side = "below" if observation.comparator.startswith("<") else "above"
    bound = describe(observation.analyte, observation.value)
    return f"Scored {bound}, a bound: the true value may lie {side} it. {observation.note}".strip()

"""A report is what one message said about one specimen, at one time and with one status."""

from collections import defaultdict
from datetime import datetime
from hashlib import blake2b
from typing import NamedTuple

import orjson

from hemastream.labs.values import describe
from hemastream_schemas.results import LabResult, Observation, ResultStatus

AMENDMENTS = ("corrected", "cancelled")
DAY = 86_400.0
CLOCKS_DIFFER_BY = DAY
"""A wrong time zone can put an honest time this far ahead."""
_FUTURE_NOTE = "The collection time lay in the future, so the time of receipt was used."


class LabReport(NamedTuple):
    """A tuple, since all of a patient's are read and written for each result.

    Times are POSIX seconds. A visit or specimen without a name is "".
    """

    id: str
    """The same for a repeat, whenever it is sent or received."""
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
    """Kept only for the values that views of other specimens borrow."""
    arrival: int = 0
    """Counts the patient's results from 1, since a file's are all received at once."""
    place: int = 0
    """Within its result."""
    sent: float | None = None
    sources: dict[str, str] | None = None
    """By analyte, the sender's id for that one result."""
    superseded: tuple[str, ...] = ()
    """The analytes whose source has another version that counts."""
    comparators: dict[str, str] | None = None
    """By analyte, for the values that are bounds."""

    @property
    def order(self) -> tuple[float, int, int]:
        return self.received, self.arrival, self.place

    @property
    def is_from_version_1(self) -> bool:
        """Stored by release 0.1.0, whose `issued` may be the time of sending."""
        return not self.arrival

    def source(self, analyte: str) -> str:
        return self.sources.get(analyte, "") if self.sources else ""


_Heading = tuple[str, datetime | None, datetime | None, ResultStatus, str]


def split_into_reports(result: LabResult, arrival: int) -> list[LabReport]:
    """There is always one at least, so that a result with nothing usable is still answered."""
    panels: dict[_Heading, list[dict[str, Observation]]] = defaultdict(list)
    for each in result.observations:
        analyte, status = each.analyte, each.status
        if status not in AMENDMENTS and each.value is None:
            continue
        # Each amendment finds its own original, so it is a report of its own.
        alone = analyte if status in AMENDMENTS else ""
        parts = panels[each.specimen, each.collected_at, each.issued_at, status, alone]
        if not parts or analyte in parts[-1]:
            parts.append({})
        parts[-1][analyte] = each
    panels = panels or {("", None, None, "final", ""): [{}]}
    headed = ((heading, part) for heading, parts in panels.items() for part in parts)
    reports = [_report(result, *each, arrival, place) for place, each in enumerate(headed)]
    return [without_future_times(report) for report in _tied_to_message(reports)]


def fingerprint(*parts: object) -> str:
    """Short, because it only has to tell one patient's records apart."""
    return blake2b(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS), digest_size=6).hexdigest()


def without_future_times(report: LabReport) -> LabReport:
    """A future time would be borrowed by later specimens, and outrank every later version."""
    latest = report.received + CLOCKS_DIFFER_BY
    if (report.collected or 0) > latest:
        report = report._replace(collected=None, left_out=(*report.left_out, _FUTURE_NOTE))
    if (report.issued or 0) > latest:
        report = report._replace(issued=None)
    if (report.sent or 0) > latest:
        report = report._replace(sent=None)
    return report


def _tied_to_message(reports: list[LabReport]) -> list[LabReport]:
    """Without an issue time, only the rest of its message tells an amendment from its repeat."""
    if len(reports) == 1:
        return reports
    message = fingerprint(sorted(report.id for report in reports))
    return [
        report._replace(id=fingerprint(report.id, message))
        if report.status in AMENDMENTS and report.issued is None and not report.sources
        else report
        for report in reports
    ]


def _report(
    result: LabResult, heading: _Heading, panel: dict[str, Observation], arrival: int, place: int
) -> LabReport:
    specimen, collected_at, issued_at, status, _ = heading
    remarked = {name: each for name, each in panel.items() if each.note or each.comparator}
    content = (
        result.visit or "",
        specimen,
        collected_at.timestamp() if collected_at else None,
        issued_at.timestamp() if issued_at else None,
        status,
        {name: each.value for name, each in panel.items()},
        {name: _note(each) for name, each in remarked.items()},
        result.left_out,
        result.age,
        result.historical,
    )
    sources = {name: fingerprint(each.source_id) for name, each in panel.items() if each.source_id}
    sent_at = next(iter(panel.values())).sent_at if panel else None
    return LabReport(
        fingerprint(*content, sources) if sources else fingerprint(*content),
        *content,
        result.received_at.timestamp(),
        arrival=arrival,
        place=place,
        sent=sent_at.timestamp() if sent_at else None,
        sources=sources or None,
        comparators={name: each.comparator for name, each in remarked.items() if each.comparator}
        or None,
    )


def _note(observation: Observation) -> str:
    if observation.comparator is None or observation.value is None:
        return observation.note
    side = "below" if observation.comparator.startswith("<") else "above"
    bound = describe(observation.analyte, observation.value)
    return f"Scored {bound}, a bound: the true value may lie {side} it. {observation.note}".strip()

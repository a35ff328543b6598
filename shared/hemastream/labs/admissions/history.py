"""What is remembered about a patient, and what may be forgotten so that it stays small."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Literal, NamedTuple

from pydantic import Field

from hemastream.labs.admissions.context import Count, Past
from hemastream.labs.admissions.findings import latest_usable
from hemastream.labs.admissions.reports import LabReport
from hemastream.labs.admissions.specimens import Specimen
from hemastream.labs.admissions.stays import Span, Stay
from hemastream.labs.admissions.views import View
from hemastream.labs.admissions.whereabouts import Departure, Sighting
from hemastream.labs.rules.moving import BENCH
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.merges import Merge
from hemastream_schemas.scores import LatestView

RECENT_SPECIMENS = 24
LATEST_PANELS = 8
RECENT_STAYS = 12
REPORTS_PER_SPECIMEN = 64
KNOWN_REPORTS = 2000

_RECENCY = attrgetter("last_received", "time")
"""By arrival, so that the parts of a late panel still meet."""


class Published(NamedTuple):
    """An admission's latest score."""

    fingerprint: str
    time: float
    """Of the specimen that decided it."""
    replaces: tuple[str, ...]
    view: str = ""
    """The key of the view that decided it."""
    panels: str = ""
    details: str = ""
    """Like `panels`, a fingerprint of what was shown."""
    assessment: Assessment | None = None
    """If it called for action: it is repeated beside new panels, even if the model changes."""
    latest: tuple[str, LatestView] | None = None
    """With its view's key."""


class History(Record):
    format_version: Literal[1, 2] = 1
    """Release 0.1.0 wrote version 1, and did not say so."""
    arrivals: int = 0
    reports: tuple[LabReport, ...] = ()
    known: str = ""
    """The latest reports' ids, forgotten ones included. One string costs nothing to load."""
    unbroken: tuple[Span, ...] = ()
    urgencies: dict[str, int] = Field(default_factory=dict)
    """By a view's key. Each view is assessed once, by the model in use at the time."""
    estimated: tuple[str, ...] = ()
    """The keys of views whose urgency had to be inferred from version 1."""
    published: dict[str, Published] = Field(default_factory=dict)
    """By admission id."""
    counts: tuple[Count, ...] = ()
    """Of the views whose reports have been forgotten."""
    revision: int = 0
    never_alerted: bool = True
    sightings: tuple[Sighting, ...] = ()
    departures: tuple[Departure, ...] = ()
    former_records: tuple[Patient, ...] = ()
    """Those merged into this one, directly or not."""
    merge: Merge | None = None
    """The latest merge of this record into another."""
    is_merged: bool = False
    """Whether that merge stands. If so, the record holds no results and forwards all messages."""

    def past(self) -> Past:
        scores = self.published.values()
        paged = {each.time for each in scores if self.urgencies.get(each.view, 0) > BENCH}
        return Past(self.counts, paged)

    def known_with(self, ids: Sequence[str]) -> str:
        if not ids:
            return self.known
        known = self.known + "".join(f"{each} " for each in ids)
        return known[-KNOWN_REPORTS * len(f"{ids[0]} ") :]


class AssessedStay(NamedTuple):
    stay: Stay
    views: list[View]
    deciding: View
    urgency: int
    notes: tuple[str, ...]


def worth_keeping(stays: Sequence[AssessedStay]) -> tuple[list[AssessedStay], list[LabReport]]:
    """The recent views and each stay's first, last and deciding ones, with all they draw on."""
    specimens = sorted((each for one in stays for each in one.stay.specimens), key=_RECENCY)
    if len(specimens) <= RECENT_SPECIMENS:
        return list(stays), [report for each in specimens for report in _reports_of(each)]
    by_time = sorted(specimens, key=lambda each: each.time)
    recent = {*specimens[-RECENT_SPECIMENS:], *by_time[-LATEST_PANELS:]}
    by_recency = sorted(stays, key=lambda assessed: max(map(_RECENCY, assessed.stay.specimens)))
    # If an alert's values were forgotten, any late result of its stay would retract it.
    alerted = [assessed for assessed in by_recency if assessed.urgency]
    latest = by_recency[-RECENT_STAYS:] + alerted[-RECENT_STAYS:]
    kept = [each for each in stays if each in latest or not recent.isdisjoint(each.stay.specimens)]
    active, sources = set(recent), set()
    for stay, views, deciding, *_ in kept:
        active |= {views[0].specimen, views[-1].specimen, deciding.specimen}
        sources |= {stay.specimens[0], stay.specimens[-1]}
        sources.update(latest_usable(stay).values())
        sources.update(*(view.borrowed.values() for view in views if view.specimen in active))
    # A stay that only lends to the next is still published, or it would return as a new one.
    kept = [each for each in stays if each in kept or not sources.isdisjoint(each.stay.specimens)]
    active.update(each.deciding.specimen for each in kept)
    sources.update(*(each.deciding.specimens | {each.stay.specimens[0]} for each in kept))
    return kept, [
        report if each in active else report._replace(settled=True)
        for each in specimens
        if each in active or each in sources
        for report in _reports_of(each)
    ]


def _reports_of(specimen: Specimen) -> list[LabReport]:
    """Of very many versions, the first, the last and those that count."""
    reports = specimen.reports
    if len(reports) <= REPORTS_PER_SPECIMEN:
        return reports
    counting = (*specimen.current.values(), *specimen.withdrawn.values())
    needed = (reports[0], *counting, *reports[-REPORTS_PER_SPECIMEN // 2 :])
    return list({report.id: report for report in needed}.values())

"""Gathers reports into specimens, and decides which version of each value stands."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import inf

from hemastream.labs.admissions.reports import AMENDMENTS, DAY, Report

_AUTHORITY = {"preliminary": 0, "final": 1, "corrected": 2, "cancelled": 3}


@dataclass(eq=False, slots=True)
class Specimen:
    name: str
    visit: str
    collected: float | None
    received: float
    reports: list[Report] = field(default_factory=list)
    standing: dict[str, Report] = field(default_factory=dict)
    """For each analyte, the report whose value counts."""
    time: float = field(init=False)

    def __post_init__(self) -> None:
        self.time = self.received if self.collected is None else self.collected

    def values(self) -> dict[str, float]:
        return {
            analyte: value
            for analyte, report in self.standing.items()
            if (value := report.values[analyte]) is not None
        }

    def add(self, report: Report) -> None:
        """Reports must come in rising order of authority."""
        self.reports.append(report)
        self.visit = self.visit or report.visit
        if report.status != "cancelled" and None not in report.values.values():
            self.standing.update(dict.fromkeys(report.values, report))
            return
        for analyte in report.values.keys() & self.standing.keys():
            # A value issued after the cancellation comes from a second run of the test.
            if (self.standing[analyte].issued or -inf) <= (report.issued or inf):
                del self.standing[analyte]

    def contradicts(self, report: Report) -> bool:
        return any(
            (held := self.standing.get(analyte))
            and held.status == report.status
            and held.values[analyte] != value
            for analyte, value in report.values.items()
        )


def gather_specimens(reports: Iterable[Report]) -> list[Specimen]:
    """In order of collection."""
    ranked = sorted(reports, key=_authority)
    dated: dict[str, set[float]] = {}
    for report in ranked:
        if report.specimen and report.collected is not None and report.status not in AMENDMENTS:
            dated.setdefault(report.specimen, set()).add(report.collected)

    found: dict[tuple[str, float | None, str], list[Specimen]] = {}
    specimens: list[Specimen] = []
    for report in ranked:
        if report.status in AMENDMENTS:
            collected, alike = report.collected, []
            home = _amended(report, specimens)
        else:
            collected = _collection_time(report, dated)
            alike = found.setdefault(_identity(report, collected), [])
            # With no specimen id, two values of one test are two specimens: times are often days.
            home = next((s for s in alike if report.specimen or not s.contradicts(report)), None)
        if home is None:
            home = Specimen(report.specimen, report.visit, collected, report.received)
            alike.append(home)
            specimens.append(home)
        home.add(report)
    return sorted(specimens, key=lambda each: (each.time, each.name, each.reports[0].id))


def _authority(report: Report) -> tuple[int, float, float, str]:
    return _AUTHORITY[report.status], report.issued or -inf, report.received, report.id


def _collection_time(report: Report, dated: dict[str, set[float]]) -> float | None:
    """An undated report takes its time from another about the same specimen."""
    if report.collected is not None or report.specimen not in dated:
        return report.collected
    return min(dated[report.specimen], key=lambda time: (abs(time - report.received), time))


def _identity(report: Report, collected: float | None) -> tuple[str, float | None, str]:
    """Laboratories reuse specimen ids, so an id alone is not enough."""
    if collected is not None:
        return report.specimen, collected, "" if report.specimen else report.visit
    return report.specimen, None if report.specimen else report.received, report.visit


def _amended(amendment: Report, specimens: list[Specimen]) -> Specimen | None:
    def misfit(specimen: Specimen) -> tuple[bool, bool, float, float]:
        time = amendment.received if amendment.collected is None else amendment.collected
        reported = any(amendment.values.keys() & each.values.keys() for each in specimen.reports)
        distance = abs(specimen.time - time)
        return specimen.name != amendment.specimen, not reported, distance, -specimen.received

    return min((s for s in specimens if _may_amend(amendment, s)), key=misfit, default=None)


def _may_amend(amendment: Report, specimen: Specimen) -> bool:
    if amendment.visit and specimen.visit and amendment.visit != specimen.visit:
        return False
    if amendment.specimen and specimen.name:
        if amendment.collected is None or specimen.collected is None:
            return amendment.specimen == specimen.name
        # The collection time may be among the things corrected.
        return amendment.specimen == specimen.name and (
            abs(amendment.collected - specimen.collected) < DAY
        )
    if amendment.collected is not None:
        return amendment.collected == specimen.collected
    # It names nothing, so it must never strike out an identified value, or one yet to come.
    anonymous = not (amendment.specimen or specimen.name) and specimen.collected is None
    return anonymous and specimen.received <= amendment.received

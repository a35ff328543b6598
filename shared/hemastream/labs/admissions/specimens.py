"""Gathers reports into specimens."""

from dataclasses import dataclass, field
from math import inf

from hemastream.labs.admissions.reports import AMENDMENTS, DAY, LabReport
from hemastream.labs.admissions.versions import (
    STATUS_RANK,
    mark_superseded,
    version_that_counts,
    withdraws,
)


@dataclass(eq=False, slots=True)
class Specimen:
    name: str
    visit: str
    collected: float | None
    received: float
    reports: list[LabReport] = field(default_factory=list)
    current: dict[str, LabReport] = field(default_factory=dict)
    """For each analyte, the report whose value counts."""
    withdrawn: dict[str, LabReport] = field(default_factory=dict)
    """For each analyte whose value was cancelled and not replaced, the cancellation."""
    revised_analytes: set[str] = field(default_factory=set)
    """The analytes with a cancellation, or several versions."""
    last_received: float = -inf
    time: float = field(init=False)
    values: dict[str, float] = field(init=False)
    """Those that count."""

    def __post_init__(self) -> None:
        self.time = self.received if self.collected is None else self.collected

    @property
    def is_settled(self) -> bool:
        return self.reports[0].settled and all(report.settled for report in self.reports)

    def add(self, report: LabReport) -> None:
        self.reports.append(report)
        self.last_received = max(self.last_received, report.received)
        self.visit = self.visit or report.visit
        stated = report.values
        if report.superseded:
            stated = {name: stated[name] for name in stated if name not in report.superseded}
        if None in stated.values() or report.status == "cancelled":
            self.revised_analytes.update(stated)
        elif self.current:
            self.revised_analytes.update(stated.keys() & self.current.keys())
        self.current.update(dict.fromkeys(stated, report))

    def choose_versions(self) -> None:
        """Once every report has been added."""
        for analyte in self.revised_analytes:
            chosen = self.current[analyte] = version_that_counts(analyte, self.reports)
            if withdraws(chosen, analyte):
                self.withdrawn[analyte] = self.current.pop(analyte)
        self.values = {
            analyte: value
            for analyte, report in self.current.items()
            if (value := report.values[analyte]) is not None
        }

    def contradicts(self, report: LabReport) -> bool:
        return any(
            (held := self.current.get(analyte))
            and held.status == report.status
            and held.values[analyte] != value
            and analyte not in report.superseded
            for analyte, value in report.values.items()
        )


def gather_specimens(reports: list[LabReport]) -> list[Specimen]:
    """In order of collection."""
    reports, revised = mark_superseded(reports)
    ranked = sorted(reports, key=_precedence)
    dated: dict[str, set[float]] = {}
    for report in ranked:
        if report.specimen and report.collected is not None and report.status not in AMENDMENTS:
            dated.setdefault(report.specimen, set()).add(report.collected)

    found: dict[tuple[str, float | None, str], list[Specimen]] = {}
    by_result: dict[int, Specimen] = {}
    specimens: list[Specimen] = []
    for report in ranked:
        results = revised.get(report.id, ())
        former = by_result.get(results[0]) if results else None
        collected = report.collected
        alike: list[Specimen] = []
        target: Specimen | None
        if former and _stays_in(report, former):
            target = former
        elif report.status in AMENDMENTS and not former:
            target = _amended(report, specimens)
        else:
            collected = _collection_time(report, dated)
            alike = found.setdefault(_identity(report, collected), [])
            # With no specimen id, two values of one test are two specimens: times are often days.
            target = next((s for s in alike if report.specimen or not s.contradicts(report)), None)
        if target is None:
            target = Specimen(report.specimen, report.visit, collected, report.received)
            alike.append(target)
            specimens.append(target)
        target.add(report)
        for number in results:
            by_result[number] = target
    for specimen in specimens:
        specimen.choose_versions()
    return sorted(specimens, key=lambda each: (each.time, each.name, each.reports[0].id))


def _stays_in(version: LabReport, former: Specimen) -> bool:
    """Whether a new version of a result leaves it in its specimen, rather than moving it."""
    return version.status == "cancelled" or (
        version.collected in (None, former.collected)
        and version.specimen in ("", former.name)
        and version.visit in ("", former.visit)
    )


def _precedence(report: LabReport) -> tuple[int, float, float, str]:
    return STATUS_RANK[report.status], report.issued or -inf, report.received, report.id


def _collection_time(report: LabReport, dated: dict[str, set[float]]) -> float | None:
    """An undated report takes its time from another about the same specimen."""
    if report.collected is not None or report.specimen not in dated:
        return report.collected
    return min(dated[report.specimen], key=lambda time: (abs(time - report.received), time))


def _identity(report: LabReport, collected: float | None) -> tuple[str, float | None, str]:
    """Laboratories reuse specimen ids, so an id alone is not enough."""
    if collected is not None:
        return report.specimen, collected, "" if report.specimen else report.visit
    return report.specimen, None if report.specimen else report.received, report.visit


def _amended(amendment: LabReport, specimens: list[Specimen]) -> Specimen | None:
    def mismatch(specimen: Specimen) -> tuple[bool, bool, float, bool, float]:
        time = amendment.received if amendment.collected is None else amendment.collected
        reported = [each for each in specimen.reports if amendment.values.keys() & each.values]
        return (
            specimen.name != amendment.specimen,
            not reported,
            abs(specimen.time - time),
            # A value that came after a deletion is its replacement, not what was deleted.
            all(each.order > amendment.order for each in reported),
            -specimen.received,
        )

    return min((s for s in specimens if _may_amend(amendment, s)), key=mismatch, default=None)


def _may_amend(amendment: LabReport, specimen: Specimen) -> bool:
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

"""The dated values that are shown beside an admission's assessment."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from hemastream.labs.admissions.history import LATEST_PANELS, AssessedStay
from hemastream.labs.admissions.reports import fingerprint
from hemastream.labs.admissions.specimens import Specimen


class Panels(NamedTuple):
    fields: list[dict[str, Any]]
    """Of each `DatedPanel`, oldest first."""
    fingerprint: str


def panels_of(assessed: AssessedStay) -> Panels:
    """A view borrows from one specimen for each test at most, which bounds their number."""
    deciding = assessed.deciding
    stating = [each for each in assessed.stay.specimens if each.current or each.withdrawn]
    shown = {*stating[-LATEST_PANELS:], *deciding.specimens, *assessed.views[-1].specimens}
    scored = deciding.analytes_by_source()
    listed = assessed.stay._replace(specimens=stating).with_lent
    fields = [_panel(each, scored.get(each)) for each in listed if each in shown]
    return Panels(fields, fingerprint(fields))


def collected_at(specimen: Specimen) -> datetime | None:
    return None if specimen.collected is None else datetime.fromtimestamp(specimen.collected, UTC)


def _panel(specimen: Specimen, scored: set[str] | None) -> dict[str, Any]:
    comparators: dict[str, str] = {}
    statuses: dict[str, str] = {}
    for name, report in specimen.current.items():
        if report.comparators and name in report.comparators:
            comparators[name] = report.comparators[name]
        if report.status != "final":
            statuses[name] = report.status
    return {
        "collected_at": collected_at(specimen),
        "values": specimen.values,
        "comparators": comparators,
        "statuses": statuses | dict.fromkeys(specimen.withdrawn, "cancelled"),
        "scored": sorted(scored.intersection(specimen.values)) if scored else [],
    }

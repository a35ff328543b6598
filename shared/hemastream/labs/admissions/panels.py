"""The dated values that are shown beside an admission's assessment."""

from datetime import UTC, datetime
from typing import Any

from hemastream.labs.admissions.history import LATEST_PANELS, AssessedStay
from hemastream.labs.admissions.specimens import Specimen
from hemastream.labs.admissions.views import View


def panels_of(assessed: AssessedStay) -> list[dict[str, Any]]:
    """The fields of each `DatedPanel`, oldest first.

    A view borrows from one specimen for each test at most, which bounds their number.
    """
    deciding = assessed.deciding
    stating = [each for each in assessed.stay.specimens if each.current or each.withdrawn]
    shown = {*stating[-LATEST_PANELS:], *deciding.specimens, *assessed.views[-1].specimens}
    listed = assessed.stay._replace(specimens=stating).with_lent
    return [_panel(each, deciding) for each in listed if each in shown]


def collected_at(specimen: Specimen) -> datetime | None:
    return None if specimen.collected is None else datetime.fromtimestamp(specimen.collected, UTC)


def _panel(specimen: Specimen, deciding: View) -> dict[str, Any]:
    values, current = specimen.values(), specimen.current.items()
    return {
        "collected_at": collected_at(specimen),
        "values": values,
        "comparators": {
            name: report.comparators[name]
            for name, report in current
            if report.comparators and name in report.comparators
        },
        "statuses": {name: report.status for name, report in current if report.status != "final"}
        | dict.fromkeys(specimen.withdrawn, "cancelled"),
        "scored": sorted(name for name in values if deciding.source_of(name) is specimen),
    }

"""Finds a repeat that may be a new correction, back to an earlier value.

Without an issue time the two are the same message. A resend must change nothing, so the score
stays, and a person has to look the value up.
"""

from hemastream.labs.admissions.history import History
from hemastream.labs.admissions.reports import AMENDMENTS, LabReport, split_into_reports
from hemastream.labs.admissions.specimens import Specimen, gather_specimens
from hemastream_schemas.results import LabResult


def doubtful_repeats(history: History, result: LabResult) -> list[str]:
    """The analytes that it would change, if it were no resend."""
    repeats = {
        each.id: each
        for each in split_into_reports(result, history.arrivals + 1)
        if each.sent and not each.issued and each.id in history.known
    }
    if not repeats:
        return []
    return sorted(
        {
            analyte
            for specimen in gather_specimens(list(history.reports))
            for stored in specimen.reports
            if (repeat := repeats.get(stored.id))
            for analyte in repeat.values
            if _would_change(repeat, specimen, analyte)
        }
    )


def _would_change(repeat: LabReport, specimen: Specimen, analyte: str) -> bool:
    held = specimen.current.get(analyte) or specimen.withdrawn.get(analyte)
    if not (held and held.sent and repeat.sent) or repeat.sent <= held.sent:
        return False
    # An original that follows a correction is late, but one that follows a deletion may be new.
    is_new = repeat.status in AMENDMENTS or analyte in specimen.withdrawn
    return is_new and repeat.values[analyte] != held.values[analyte]

"""Picks the polled DiagnosticReports that say something which their Observations do not."""

from hemastream.labs.intake.fhir.bundle import Json, child, children, literal, string
from hemastream.labs.intake.fhir.notifications import Fetch
from hemastream.labs.intake.fhir.values import conclusions_of
from hemastream.labs.intake.vocabulary.findings import stated_in
from hemastream.labs.intake.vocabulary.status import read_status


def worth_reading(entries: list[Json], fetch: Fetch) -> list[Json]:
    """With their patients. Most are another department's, whose patients must not be stored."""
    chosen = [entry for entry in entries if _adds_something(child(entry, "resource"))]
    named = dict.fromkeys(
        literal(reference)
        for entry in chosen
        for field in ("subject", "encounter", "specimen")
        for reference in children(child(entry, "resource"), field)
    )
    return chosen + [{"resource": found} for each in named if (found := fetch(*each))]


def _adds_something(report: Json) -> bool:
    is_cancelled = read_status(string(report, "status")) == "cancelled"
    return bool((is_cancelled and children(report, "result")) or stated_in(conclusions_of(report)))

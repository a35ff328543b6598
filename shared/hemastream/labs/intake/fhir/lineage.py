"""What a FHIR Observation inherits from its lineage: the panels and the report that hold it."""

from hemastream.labs.intake.fhir.bundle import Json, child, children, string
from hemastream.labs.intake.fhir.identity import specimen_of
from hemastream.labs.intake.results.lab_value import Context
from hemastream.labs.intake.results.times import first_time
from hemastream.labs.intake.vocabulary.site import Site
from hemastream.labs.intake.vocabulary.status import read_status


def context_of(
    resource: Json, lineage: list[Json], specimen: Json, site: Site, left_out: list[str]
) -> Context:
    """The lineage gives the specimen and its time; the resource and what holds it, the rest."""
    collection = child(specimen, "collection")
    times = [
        *(text for each in lineage for text in effective_times(each)),
        string(collection, "collectedDateTime"),
        string(child(collection, "collectedPeriod"), "start"),
    ]
    holders = lineage if resource is lineage[0] else [resource]
    # A server's time of change orders corrections even if the sender left `issued` as it was.
    changes = [last_updated(resource), *(string(each, "issued") for each in holders)]
    statuses = [read_status(string(each, "status")) for each in holders]
    return Context(
        specimen_of(inherited(lineage, "specimen"), specimen),
        "cancelled" if "cancelled" in statuses else statuses[0],
        first_time(times, site, left_out),
        first_time(changes, site, left_out),
    )


def effective_times(resource: Json) -> tuple[str, ...]:
    return (
        string(resource, "effectiveDateTime"),
        string(resource, "effectiveInstant"),
        string(child(resource, "effectivePeriod"), "start"),
    )


def inherited(lineage: list[Json], name: str) -> Json:
    """The nearest reference of this name. A report with several specimens settles nothing."""
    for resource in lineage:
        if references := children(resource, name):
            return references[0] if len(references) == 1 else {}
    return {}


def have_one_source(members: list[list[Json]]) -> bool:
    return all(
        inherited(lineage, name) == inherited(members[0], name)
        for lineage in members
        for name in ("subject", "specimen")
    )


def last_updated(resource: Json) -> str:
    return string(child(resource, "meta"), "lastUpdated")

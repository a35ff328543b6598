"""The results that a delivery names without holding them."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hemastream.errors import InputError
from hemastream.labs.intake.fhir.bundle import Bundle, Json, child, children, literal, string

Fetch = Callable[[str, str], Json]
"""Given a server's address, or none, and `Type/id`: the resource, or nothing."""

MAX_FETCHED = 500
"""A report with a full differential has some 40 results."""
_RESULTS = ("Observation/", "DiagnosticReport/")


class Absent(NamedTuple):
    server: str
    name: str
    report: Json
    """The report that lists it, if any."""
    is_deleted: bool = False


def absent_results(bundle: Bundle) -> list[Absent]:
    named: list[tuple[Json, Json, bool]] = [
        ({"reference": url}, {}, method == "DELETE") for url, method in bundle.empty_entries
    ]
    for resource in bundle.resources:
        named += [(focus, {}, False) for focus in _notified(resource)]
        if resource.get("resourceType") == "DiagnosticReport":
            named += [(result, resource, False) for result in children(resource, "result")]
    found: dict[str, Absent] = {}
    for reference, report, is_deleted in named:
        server, name = literal(reference)
        if not bundle.resolve(reference) and (report or name.startswith(_RESULTS)):
            found.setdefault(name, Absent(server, name, report, is_deleted))
    return list(found.values())


def completed_by(fetch: Fetch, bundle: Bundle, references: Iterable[Json] = ()) -> Bundle:
    """With the absent results, whatever the fetched ones refer to, and these `references`."""
    named = [literal(each) for each in references if not bundle.resolve(each)]
    asked = {""}
    fetched: list[Json] = []
    while True:
        wanted = named + [each[:2] for each in absent_results(bundle) if not each.is_deleted]
        if fetched:
            # The report that came may be what names the patient.
            related = (each for resource in bundle.resources for each in _related(resource))
            wanted += [literal(each) for each in related if not bundle.resolve(each)]
        servers = {name: server for server, name in wanted if name not in asked}
        if not servers:
            return bundle
        asked |= servers.keys()
        if len(asked) > MAX_FETCHED:
            raise InputError(f"It refers to more than {MAX_FETCHED} resources that it lacks.")
        answers = (fetch(server, name) for name, server in servers.items())
        fetched = list(filter(None, answers))
        bundle = bundle.including(fetched)


def _notified(resource: Json) -> Iterator[Json]:
    """A subscription's events, as R4B and R5 write them, and as R4 does in Parameters."""
    for event in children(resource, "notificationEvent"):
        yield child(event, "focus")
    for parameter in children(resource, "parameter"):
        for part in children(parameter, "part"):
            if part.get("name") == "focus":
                yield child(part, "valueReference")


def _related(resource: Json) -> Iterator[Json]:
    if f"{string(resource, 'resourceType')}/" in _RESULTS:
        for name in ("subject", "encounter", "specimen", "hasMember"):
            yield from children(resource, name)

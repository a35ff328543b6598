"""Who and where the patient of a FHIR resource is, and whom to call."""

from collections.abc import Iterator

from hemastream.labs.intake.fhir.bundle import Bundle, Json, child, children, codes_of, string
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.results.patients import full_name, joined, stated_details
from hemastream.labs.intake.results.times import read_exact_birth_date
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.patients import PatientDetails

_KINDS_OF_PLACE = {"si": "site", "bu": "building", "ro": "room", "bd": "bed", "wa": "ward"}
"""FHIR's location-physical-type."""
_MAX_NESTED_PLACES = 6


def details_of(
    bundle: Bundle, person: Json, encounter: Json, request: Json, site: Site, arrival: Arrival
) -> PatientDetails | None:
    """From a Patient, an Encounter and a ServiceRequest, any of which may be empty."""
    if not (person or encounter or request):
        return None
    places = dict(_places(bundle, encounter))
    provider = _label(bundle, child(encounter, "serviceProvider"))
    requester = child(request, "requester")
    role = bundle.resolve(requester)
    practitioner = child(role, "practitioner")
    return stated_details(
        arrival,
        read_exact_birth_date(string(person, "birthDate"), site),
        name=_name(person),
        site=places.get("site") or provider or places.get("building", ""),
        ward=places.get("ward") or places.get("other", ""),
        bed=joined(places.get("room", ""), places.get("bed", "")),
        requester=_label(bundle, practitioner) or _label(bundle, requester),
        call_back=_number(role) or _number(bundle.resolve(practitioner)),
    )


def _name(resource: Json) -> str:
    """A person's official name, else one still in use; or the name of a place or organisation."""
    name = min(
        children(resource, "name"),
        key=lambda each: (each.get("use") != "official", each.get("use") in ("old", "maiden")),
        default={},
    )
    given = name.get("given")
    parts = [each for each in given if isinstance(each, str)] if isinstance(given, list) else []
    written = string(name, "text") or string(resource, "name")
    return full_name(string(name, "family"), *parts) or written


def _label(bundle: Bundle, reference: Json) -> str:
    return _name(bundle.resolve(reference)) or string(reference, "display")


def _number(resource: Json) -> str:
    phones = (
        string(each, "value")
        for each in children(resource, "telecom")
        if each.get("system") in ("phone", "pager", None) and each.get("use") not in ("old", "home")
    )
    return next(filter(None, phones), "")


def _places(bundle: Bundle, encounter: Json) -> Iterator[tuple[str, str]]:
    """The kind and name of each place where the patient is now, the latest last."""
    current = [
        each
        for each in children(encounter, "location")
        if each.get("status") in ("active", None) and not string(child(each, "period"), "end")
    ]
    for entry in sorted(current, key=lambda each: string(child(each, "period"), "start")):
        reference, stated = child(entry, "location"), child(entry, "physicalType")
        nested: list[tuple[str, str]] = []
        while reference and len(nested) < _MAX_NESTED_PLACES:
            place = bundle.resolve(reference)
            codes = codes_of(stated or child(place, "physicalType"))
            kind = next(filter(None, map(_KINDS_OF_PLACE.get, codes)), "other")
            nested.append((kind, _label(bundle, reference)))
            reference, stated = child(place, "partOf"), {}
        yield from ((kind, name) for kind, name in reversed(nested) if name)

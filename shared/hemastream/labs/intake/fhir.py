"""Results in FHIR R4 Observations."""

from collections.abc import Iterator
from functools import cache

from hemastream.labs.intake.draft import Arrival, Context, Draft, Identify, Outcomes, coded_test
from hemastream.labs.intake.fhir_bundle import (
    Bundle,
    Json,
    bundles_in,
    child,
    children,
    literal,
    string,
)
from hemastream.labs.intake.materials import is_blood
from hemastream.labs.intake.site import Site
from hemastream.labs.intake.status import read_status
from hemastream.labs.intake.times import first_time, read_birth_date
from hemastream_schemas.base import Patient


def read_fhir(document: object, site: Site, arrival: Arrival) -> Outcomes:
    """One result for each patient and encounter in a resource, a Bundle or a list of them."""
    drafts: dict[tuple[Patient, str], Draft] = {}
    identify = cache(arrival.identify)
    for bundle in bundles_in(document):
        for observation in bundle.resources:
            if observation.get("resourceType") == "Observation":
                yield from _add(drafts, bundle, observation, site, identify)
    for number, draft in enumerate(drafts.values(), start=1):
        yield from draft.finish(arrival, f"Patient {number}")


def _add(
    drafts: dict[tuple[Patient, str], Draft],
    bundle: Bundle,
    observation: Json,
    site: Site,
    identify: Identify,
) -> Iterator[str]:
    lineage = bundle.lineage(observation)
    specimen_reference = _inherited(lineage, "specimen")
    specimen = bundle.resolve(specimen_reference)
    material = (*_codes(child(specimen, "type")), *_names(child(specimen, "type")))
    if not is_blood(" ".join((*material, string(specimen_reference, "display")))):
        return
    parts = [observation, *children(observation, "component")]
    subject = _inherited(lineage, "subject")
    person = bundle.resolve(subject)
    patient = _patient(subject, person, site, identify)
    if patient is None:
        if any(coded_test(_codes(child(part, "code")), site) for part in parts):
            yield f"Observation '{string(observation, 'id')[:64]}' names no patient."
        return
    encounter = _inherited(lineage, "encounter")
    visit = _stable_id(encounter, bundle.resolve(encounter))
    draft = drafts.setdefault((patient, visit), Draft(site, patient, visit or None))
    draft.born = draft.born or read_birth_date(string(person, "birthDate"), site)
    for part in parts:
        code, quantity = child(part, "code"), child(part, "valueQuantity")
        units = string(quantity, "code"), string(quantity, "unit")
        if named := coded_test(_codes(code), site):
            context = _context(draft, lineage, _stable_id(specimen_reference, specimen), specimen)
            value = _value(part)
            draft.read(named, value, units, context, None if "," in value else ".")
        elif quantity:
            draft.notice_unmapped(next(iter(_codes(code)), ""), _names(code), units)


def _inherited(lineage: list[Json], name: str) -> Json:
    """The nearest reference of this name. A report with several specimens settles nothing."""
    for resource in lineage:
        if references := children(resource, name):
            return references[0] if len(references) == 1 else {}
    return {}


def _codes(concept: Json) -> list[str]:
    codes = [string(coding, "code") for coding in children(concept, "coding")]
    return [code for code in (*codes, "" if any(codes) else string(concept, "text")) if code]


def _names(concept: Json) -> list[str]:
    displays = [string(coding, "display") for coding in children(concept, "coding")]
    return [*displays, string(concept, "text")]


def _patient(subject: Json, person: Json, site: Site, identify: Identify) -> Patient | None:
    identified = _identified(children(person, "identifier") + children(subject, "identifier"), site)
    server, name = literal(subject)
    if not name and (own_id := string(person, "id")):
        name = f"Patient/{own_id}"
    if name.startswith("Patient/"):
        # A server's own ids are no record numbers: Patient/123 is not the patient with MRN 123.
        authority = f"{server or site.authority}/Patient".lstrip("/")
        return identify(Patient(id=name.removeprefix("Patient/"), authority=authority), identified)
    urn = string(subject, "reference")
    return identified or (Patient(id=urn) if urn.startswith("urn:") else None)


def _identified(identifiers: list[Json], site: Site) -> Patient | None:
    usable = [one for one in identifiers if string(one, "value") and one.get("use") != "old"]
    if not usable:
        return None
    chosen = max(
        usable,
        key=lambda identifier: (
            site.is_own(string(identifier, "system")),
            "MR" in _codes(child(identifier, "type")),
        ),
    )
    return Patient(id=string(chosen, "value"), authority=site.issuer(string(chosen, "system")))


def _stable_id(reference: Json, resource: Json) -> str:
    """An id that the next delivery will repeat, which a `urn:uuid` need not."""
    identifiers = [
        *children(reference, "identifier"),
        *children(resource, "identifier"),
        *children(resource, "accessionIdentifier"),
    ]
    written = next((string(identifier, "value") for identifier in identifiers), "")
    return literal(reference)[1].partition("/")[2] or written


def _context(draft: Draft, lineage: list[Json], specimen_id: str, specimen: Json) -> Context:
    observation, collection = lineage[0], child(specimen, "collection")
    times = [
        *(text for resource in lineage for text in _effective_times(resource)),
        string(collection, "collectedDateTime"),
        string(child(collection, "collectedPeriod"), "start"),
    ]
    collected = first_time(times, draft.site, draft.left_out)
    # A server's time of change orders corrections even if the sender left `issued` as it was.
    changes = [string(child(observation, "meta"), "lastUpdated")]
    changes += [string(resource, "issued") for resource in lineage]
    issued = first_time(changes, draft.site, draft.left_out)
    statuses = [read_status(string(resource, "status")) for resource in lineage]
    status = "cancelled" if "cancelled" in statuses else statuses[0]
    return Context(specimen_id, status, collected, issued)


def _effective_times(resource: Json) -> tuple[str, ...]:
    return (
        string(resource, "effectiveDateTime"),
        string(resource, "effectiveInstant"),
        string(child(resource, "effectivePeriod"), "start"),
    )


def _value(observation: Json) -> str:
    if quantity := child(observation, "valueQuantity"):
        value = string(quantity, "value")
        return value and string(quantity, "comparator") + value
    if concept := child(observation, "valueCodeableConcept"):
        return f"coded: {' '.join(_names(concept)).strip()}"
    other = string(observation, "valueString") or string(observation, "valueInteger")
    return other or ("a range" if "valueRange" in observation else "")

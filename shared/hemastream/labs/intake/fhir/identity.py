"""Whom and which visit a FHIR resource is about, named as HL7 v2 would name them."""

from collections.abc import Callable

from hemastream.labs.intake.accounting.ledger import NotPatientBlood
from hemastream.labs.intake.fhir.bundle import Json, child, children, codes_of, literal, string
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient

_NOT_PATIENTS: dict[str, NotPatientBlood] = {
    "Device": "device",
    "Location": "control",
    "Group": "control",
    "Substance": "control",
    "Organization": "control",
    "Medication": "control",
    "BiologicallyDerivedProduct": "other_fluid",
}


def not_a_patient(subject: Json, resource: Json) -> NotPatientBlood | None:
    kinds = (
        string(resource, "resourceType"),
        literal(subject)[1].partition("/")[0],
        string(subject, "type").rpartition("/")[2],
    )
    return _NOT_PATIENTS.get(next(filter(None, kinds), ""))


def patient_of(
    subject: Json, person: Json, site: Site, recall: Callable[[Patient, Patient | None], Patient]
) -> Patient | None:
    identified = None
    if chosen := _preferred(subject, person, "MR", site):
        identified = Patient(id=string(chosen, "value"), authority=site.issuer(_issuer(chosen)))
    server, name = literal(subject)
    if not name and (own_id := string(person, "id")):
        name = f"Patient/{own_id}"
    if name.startswith("Patient/"):
        # A server's own ids are no record numbers: Patient/123 is not the patient with MRN 123.
        authority = f"{server or site.authority}/Patient".lstrip("/")
        return recall(Patient(id=name.removeprefix("Patient/"), authority=authority), identified)
    urn = string(subject, "reference")
    return identified or (Patient(id=urn) if urn.startswith("urn:") else None)


def visit_of(
    reference: Json, encounter: Json, site: Site, recall: Callable[[str, str], str]
) -> str | None:
    """The visit number, which is HL7's PV1-19, or else the server's id for the encounter."""
    number = string(_preferred(reference, encounter, "VN", site), "value")
    own_id = literal(reference)[1].partition("/")[2] or string(encounter, "id")
    return (recall(own_id, number) if own_id else number) or None


def specimen_of(reference: Json, specimen: Json) -> str:
    """An id that the next delivery will repeat, which a `urn:uuid` need not."""
    identifiers = [
        *children(reference, "identifier"),
        *children(specimen, "identifier"),
        *children(specimen, "accessionIdentifier"),
    ]
    written = next((string(identifier, "value") for identifier in identifiers), "")
    return literal(reference)[1].partition("/")[2] or written


def _preferred(reference: Json, resource: Json, kind: str, site: Site) -> Json:
    """The same one of several identifiers, in whatever order they are listed."""
    identifiers = children(resource, "identifier") + children(reference, "identifier")
    return min(
        (one for one in identifiers if string(one, "value") and one.get("use") != "old"),
        key=lambda one: (
            not site.is_own(_issuer(one)),
            kind not in codes_of(child(one, "type")),
            one.get("use") in ("temp", "secondary"),
            _issuer(one),
            string(one, "value"),
        ),
        default={},
    )


def _issuer(identifier: Json) -> str:
    assigner = child(identifier, "assigner")
    return (
        string(identifier, "system")
        or string(child(assigner, "identifier"), "value")
        or string(assigner, "display")
    )

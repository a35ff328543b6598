"""Whose results an HL7 v2 message holds. Stored state is keyed by these names: keep them stable."""

from hemastream.labs.intake.hl7.orders import Order
from hemastream.labs.intake.hl7.syntax import Field, Segment
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient

_TYPE_RANK = {"MR": 0, "MRN": 0, "PI": 1, "PT": 2, "": 2}
"""HL7 table 0203: the record number, then a system's own number, then all others."""


def facility(header: Segment) -> str:
    """MSH-4's name or, as some senders give nothing else, its universal id."""
    return header.text(4) or header.text(4, 2)


def patient_of(identity: Segment, header: Segment, site: Site) -> Patient | None:
    return _preferred(identity, (3, 2), facility(header), site)


def merged_patient(mrg: Segment, survivor: Patient, site: Site) -> Patient | None:
    """The record that disappears. An id without an authority is of the survivor's."""
    return _preferred(mrg, (1, 4), survivor.authority, site)


def _preferred(
    segment: Segment, fields: tuple[int, int], sender: str, site: Site
) -> Patient | None:
    """The same identifiers name the same patient, in whatever order they are listed."""
    ranked = []
    for rank, number in enumerate(fields):
        for identifier in segment.repeats(number):
            if written := identifier.text():
                is_own = any(map(site.is_own, _authority_names(identifier)))
                # Without the sender as a last resort, two hospitals' patient 123 would be one.
                authority = site.authority if is_own else _issuer(identifier, site) or sender
                kind = _TYPE_RANK.get(identifier.text(5), len(_TYPE_RANK))
                ranked.append((not is_own, kind, rank, authority != sender, authority, written))
    if not ranked:
        return None
    *_, authority, written = min(ranked)
    return Patient(id=written, authority=authority)


def specimen_as_patient(order: Order, header: Segment, site: Site) -> Patient | None:
    """An analyser often knows only the tube. Its numbers recur, so the day is part of the name."""
    if not order.specimen_id:
        return None
    day = (order.request.text(7) or order.specimen.text(17) or header.text(7))[:8]
    sender = facility(header) or header.text(3) or site.authority
    return Patient(id=order.specimen_id, authority=f"{sender} specimen {day}".strip())


def in_training(patient: Patient) -> Patient:
    return Patient(id=patient.id, authority=f"{patient.authority} (training)".lstrip())


def _authority_names(identifier: Field) -> tuple[str, ...]:
    universal = identifier.text(4, 2)
    return identifier.text(4), universal, universal and f"urn:oid:{universal}"


def _issuer(identifier: Field, site: Site) -> str:
    """The assigning authority, else the site's, else the assigning facility."""
    stated = identifier.text(4) or identifier.text(4, 2)
    return site.issuer(stated) or identifier.text(6) or identifier.text(6, 2)

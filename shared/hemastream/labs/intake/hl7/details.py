"""Who and where the patient of an HL7 v2 message is, and whom to call."""

from hemastream.labs.intake.hl7.identity import facility
from hemastream.labs.intake.hl7.orders import PatientGroup
from hemastream.labs.intake.hl7.syntax import Field, Segment
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.results.patients import full_name, joined, stated_details
from hemastream.labs.intake.results.times import read_exact_birth_date
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.patients import PatientDetails

_REQUESTER_AND_NUMBER = {"ORC": (12, 14), "OBR": (16, 17)}


def details_of(
    group: PatientGroup, header: Segment, site: Site, arrival: Arrival, *, located: bool = True
) -> PatientDetails | None:
    """`located` is false for a message whose PV1-3 does not say where the patient is now."""
    place = group.stay.field(3) if located else Field("", header.marks)
    requester, call_back = _requester(group.requests)
    return stated_details(
        arrival,
        read_exact_birth_date(group.identity.text(7), site),
        name=_name(group.identity),
        site=(place.text(4) or facility(header)) if located else "",
        ward=place.text(1),
        bed=joined(place.text(2), place.text(3)),
        requester=requester,
        call_back=call_back,
    )


def _name(identity: Segment) -> str:
    """The legal name, else the first."""
    if not identity.raw(5):
        return ""
    name = min(identity.repeats(5), key=lambda each: each.text(7) != "L")
    return full_name(name.text(1), name.text(2), name.text(3))


def _requester(requests: list[Segment]) -> tuple[str, str]:
    """The last one named, and never with another's number."""
    requester = call_back = ""
    for segment in requests:
        who, phone = _REQUESTER_AND_NUMBER[segment.name]
        if segment.raw(who):
            person = segment.field(who)
            named = full_name(person.text(2), person.text(3)) or person.text(1)
            if named and requester not in ("", named):
                call_back = ""
            requester = named or requester
        if segment.raw(phone):
            call_back = next(filter(None, map(_number, segment.repeats(phone))), call_back)
    return requester, call_back


def _number(phone: Field) -> str:
    """As one text, or in parts: country, area, number and extension."""
    country, extension = phone.text(5).lstrip("+"), phone.text(8)
    number = phone.text(7) and joined(country and f"+{country}", phone.text(6), phone.text(7))
    return phone.text(1) or joined(number or phone.text(12), extension and f"ext. {extension}")

"""The orders that an ORM or OML message places, changes or cancels."""

from dataclasses import dataclass, field

from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.hl7.details import details_of
from hemastream.labs.intake.hl7.identity import patient_of
from hemastream.labs.intake.hl7.orders import Order, PatientGroup
from hemastream.labs.intake.hl7.syntax import Segment
from hemastream.labs.intake.results.arrival import Arrival, Outcomes
from hemastream.labs.intake.results.orders import OrderedSpecimen, OrderedTest, StatedOrder
from hemastream.labs.intake.results.times import first_time
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.orders import OrderAction

ORDER_TYPES = ("ORM", "OML")
_ACTIONS: dict[str, OrderAction] = {
    **dict.fromkeys(("NW", "RO", "CH", "PA", "SN"), "new"),
    **dict.fromkeys(("CA", "OC", "CR", "DC", "OD", "DR", "RP", "RQ", "RU", "UA"), "cancelled"),
}
"""HL7 table 0119. Any other code is a change."""
_ENDED = ("CA", "DC", "RP")
"""HL7 table 0038, the order's status."""
_EARLIER_RESULT = "PR"
_SPECIMEN_LEADS = ("O33", "O35", "O39")
_SEXES = {"F": "female", "M": "male", "O": "other", "A": "other", "U": "unknown"}
MOST_SPECIMENS = 10
"""Of one order, and containers of one specimen."""


@dataclass
class _Specimen:
    spm: Segment
    containers: list[Segment] = field(default_factory=list)


@dataclass
class _Request:
    orc: Segment
    obr: Segment
    specimens: list[_Specimen]


def read_requests(segments: list[Segment], site: Site, arrival: Arrival, sender: str) -> Outcomes:
    header = segments[0]
    absent = Segment([""], header.marks)
    message = f"message '{header.text(10)[:40]}'"
    wanted = [each for each in _requests(segments, absent) if _may_be_flow(each, absent, site)]
    identities = [each for each in segments if each.name == "PID"] or [absent]
    patients = {patient_of(each, header, site) for each in identities} if wanted else set()
    if len(patients) > 1:
        # A second PID may begin another patient's orders, or only a relative's earlier results.
        yield Fault(f"The {message}", FaultReason.SEVERAL_PATIENTS)
        return
    stay = next((each for each in segments if each.name == "PV1"), absent)
    for number, request in enumerate(wanted, start=1):
        orc, obr = request.orc, request.obr
        group = PatientGroup(identities[0], stay, requests=[s for s in (orc, obr) if s.name])
        for specimen in request.specimens or [_Specimen(absent)]:
            stated = StatedOrder(
                action=_action(request),
                # ORC-9 is often the time of the first order, in every later message too.
                stated_at=first_time([header.text(7)], site, []),
                patient=next(iter(patients)),
                details=details_of(group, header, site, arrival, located=False),
                sex=_SEXES.get(group.identity.text(8).upper()),
                visit=group.visit,
                placer=orc.text(2) or obr.text(2),
                filler=orc.text(3) or obr.text(3),
                test=_test(obr),
                specimen=_specimen(specimen, obr, site),
            )
            yield from stated.outcomes(site, arrival, sender, f"Order {number} of {message}")


def _requests(segments: list[Segment], absent: Segment) -> list[_Request]:
    specimen_leads = segments[0].text(9, 2) in _SPECIMEN_LEADS
    requests: list[_Request] = []
    specimens: list[_Specimen] = []
    in_earlier_results = False
    for segment in segments:
        match segment.name:
            case "SGH" | "SGT":
                in_earlier_results = segment.name == "SGH"
            case _ if in_earlier_results:
                pass
            case "OBR" if requests and requests[-1].obr is absent:
                requests[-1].obr = segment
            case "ORC":
                specimens = specimens if specimen_leads else []
                requests.append(_Request(segment, absent, specimens))
            case "OBR":
                specimens = specimens if specimen_leads else []
                requests.append(_Request(_shared_by(requests, absent), segment, specimens))
            case "SPM" if specimen_leads:
                specimens = [_Specimen(segment)]
            case "SPM" if len(specimens) < MOST_SPECIMENS:
                specimens.append(_Specimen(segment))
            case "SAC" if specimens and len(specimens[-1].containers) < MOST_SPECIMENS:
                specimens[-1].containers.append(segment)
    return [each for each in requests if each.orc.text(1) != _EARLIER_RESULT]


def _shared_by(requests: list[_Request], absent: Segment) -> Segment:
    """For a further OBR under one ORC: that ORC, without the numbers of its first order."""
    if not requests:
        return absent
    orc = requests[-1].orc
    fields = ["" if number in (2, 3) else text for number, text in enumerate(orc.fields)]
    return Segment(fields, orc.marks)


def _may_be_flow(request: _Request, absent: Segment, site: Site) -> bool:
    order = Order(request.obr, request.specimens[0].spm if request.specimens else absent)
    test = _test(request.obr)
    if order.not_patient_blood() == "control":
        return False
    return test.is_flow(site) or (test.may_be_flow(site) and not order.panel())


def _action(request: _Request) -> OrderAction:
    if request.orc.text(5) in _ENDED or request.obr.text(25) == "X":
        return "cancelled"
    return _ACTIONS.get(request.orc.text(1) or "NW", "changed")


def _test(obr: Segment) -> OrderedTest:
    test = obr.field(4)
    return OrderedTest((test.text(1), test.text(4)), (test.text(2), test.text(5)), test.text(3))


def _specimen(specimen: _Specimen, obr: Segment, site: Site) -> OrderedSpecimen:
    spm, containers = specimen.spm, specimen.containers
    kind, source = spm.field(4), obr.field(15)
    accessions = (spm.text(30), *(each.text(2) for each in containers))
    return OrderedSpecimen(
        codes=(kind.text(1), kind.text(4), source.text(1)),
        names=(kind.text(2), kind.text(5), kind.text(9), source.text(1, 2)),
        numbers=(spm.text(2, 2), spm.text(2), *(each.text(3) for each in containers)),
        accession=next(filter(None, accessions), ""),
        collected_at=first_time([spm.text(17), obr.text(7)], site, []),
    )

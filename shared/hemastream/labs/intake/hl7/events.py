"""What an HL7 v2 message says has happened to its patients: ADT, deaths and diagnoses."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.hl7.details import details_of
from hemastream.labs.intake.hl7.identity import in_training, merged_patient, patient_of
from hemastream.labs.intake.hl7.orders import PatientGroup
from hemastream.labs.intake.hl7.syntax import Segment
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.results.patients import MAX_ID_LENGTH, is_overlong, patient_event
from hemastream.labs.intake.results.times import first_time, is_future
from hemastream.labs.intake.vocabulary.diagnoses import Standing, coded_diagnosis
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient
from hemastream_schemas.patients import CodedDiagnosis, Happening, PatientEvent

_TRIGGERS: dict[str, Happening] = {
    **dict.fromkeys(("A01", "A04", "A06"), "admitted"),
    # A12 cancels a transfer, and names the ward that the patient is back on.
    **dict.fromkeys(("A02", "A07", "A12", "A17"), "transferred"),
    # A11 cancels an admission, so the visit is over.
    **dict.fromkeys(("A03", "A11"), "discharged"),
    **dict.fromkeys(("A08", "A28", "A31"), "updated"),
    "A13": "undone",
    "A37": "unlinked",
    **dict.fromkeys(("A18", "A30", "A34", "A36", "A39", "A40", "A46", "A47"), "merged"),
}
"""HL7 table 0003."""
_NOT_LOCATED = ("A11", "A28", "A31")
_TIME_IN_PV1 = {"A01": 44, "A04": 44, "A03": 45}
_ABOUT_A_VISIT = ("ORU", "OUL", "ORF", "ORM", "OML", "OMG")
_EXPIRED = ("20", "40", "41", "42", "EXP", "EXPIRED", "DIED", "DECEASED")
"""HL7 table 0112. It reserves 21 to 29 too, but US billing uses 21 for the living."""
_LAST_PLACEHOLDER_YEAR = 1970
"""Systems write an empty date as the first day of their calendar, such as 1900 or 1970."""


@dataclass
class EventReader:
    segments: list[Segment]
    site: Site
    arrival: Arrival
    is_training: bool

    def __post_init__(self) -> None:
        self._header = header = self.segments[0]
        self._evn = next((each for each in self.segments[:4] if each.name == "EVN"), None)
        trigger = header.text(9, 2) or (self._evn.text(1) if self._evn else "")
        self._trigger = trigger if header.text(9) == "ADT" else ""
        self._what = _TRIGGERS.get(self._trigger)

    def read(self, groups: list[PatientGroup]) -> Iterator[PatientEvent | Fault]:
        if not (self._what or self._header.text(9) in _ABOUT_A_VISIT):
            return
        message = f"message '{self._header.text(10)[:40]}'"
        if self._what and not groups:
            yield Fault(f"The {message}", FaultReason.NO_PATIENT_ID)
        for number, group in enumerate(groups, start=1):
            if not (self._what or group.diagnoses or self._has_died(group)):
                continue
            place = f"Patient {number} of {message}"
            patient = patient_of(group.identity, self._header, self.site)
            if patient is None:
                # A result's own reader says so, unless it has a specimen to go by.
                yield from [Fault(place, FaultReason.NO_PATIENT_ID)] if self._what else []
            elif is_overlong(patient, group.visit):
                yield Fault(place, FaultReason.OVERLONG_ID, str(MAX_ID_LENGTH))
            elif self._what == "unlinked":
                yield from self._unlinks(groups, patient, place)
            elif self._what == "merged":
                yield from self._merges(group, patient, place)
            else:
                yield from self._event(group, patient)

    def _event(self, group: PatientGroup, patient: Patient) -> Iterator[PatientEvent]:
        diagnoses = tuple(dict.fromkeys(filter(None, map(_diagnosis, group.diagnoses))))
        what, times = self._what, []
        if self._trigger in _TIME_IN_PV1:
            times = [group.stay.text(_TIME_IN_PV1[self._trigger])]
        # A cancelled discharge may still carry the death that it takes back.
        if what != "undone" and self._has_died(group):
            what, times = "died", [group.identity.text(29), group.stay.text(45)]
        if what or diagnoses:
            located = self._trigger not in _NOT_LOCATED
            details = what and details_of(
                group, self._header, self.site, self.arrival, located=located
            )
            yield patient_event(
                self.arrival,
                self._subject(patient),
                what or "updated",
                self._time(*times),
                visit=group.visit or None,
                details=details,
                diagnoses=diagnoses,
                stated_alive=bool(self._what) and group.identity.text(30).upper() == "N",
            )

    def _merges(
        self, group: PatientGroup, survivor: Patient, place: str
    ) -> Iterator[PatientEvent | Fault]:
        priors = [merged_patient(each, survivor, self.site) for each in group.merges]
        for prior in priors or [None]:
            if prior is None:
                yield Fault(place, FaultReason.NO_PRIOR_ID)
            elif is_overlong(prior):
                yield Fault(place, FaultReason.OVERLONG_ID, str(MAX_ID_LENGTH))
            elif prior != survivor:
                yield patient_event(
                    self.arrival,
                    self._subject(prior),
                    "merged",
                    self._time(),
                    merged_into=self._subject(survivor),
                )
        # An emergency record that is merged gets its real name this way.
        if details := details_of(group, self._header, self.site, self.arrival, located=False):
            who = self._subject(survivor)
            yield patient_event(self.arrival, who, "updated", self._time(), details=details)

    def _unlinks(
        self, groups: list[PatientGroup], patient: Patient, place: str
    ) -> Iterator[PatientEvent | Fault]:
        """A37 has two PIDs, and does not say which record survived their merge."""
        named = [patient_of(each.identity, self._header, self.site) for each in groups[:2]]
        other = next((each for each in named if each and each != patient), None)
        if other is None or patient not in named or is_overlong(other):
            yield Fault(place, FaultReason.NO_PRIOR_ID)
            return
        who, whom = self._subject(patient), self._subject(other)
        yield patient_event(self.arrival, who, "unlinked", self._time(), unlinked_from=whom)

    def _has_died(self, group: PatientGroup) -> bool:
        """PID-30 decides. Without it, a placeholder in PID-29 must not pass for a death."""
        if (indicator := group.identity.text(30).upper()) in ("Y", "N"):
            return indicator == "Y"
        died = first_time([group.identity.text(29)], self.site, [])
        if died and died.year > _LAST_PLACEHOLDER_YEAR:
            return not is_future(died, self.arrival.received_at)
        return bool(self._what) and group.stay.text(36).upper() in _EXPIRED

    def _subject(self, patient: Patient) -> Patient:
        return in_training(patient) if self.is_training else patient

    def _time(self, *own: str) -> datetime | None:
        """Else when the event occurred, was recorded, or was sent."""
        evn = (self._evn.text(6), self._evn.text(2)) if self._evn else ()
        return first_time((*own, *evn, self._header.text(7)), self.site, [])


def _diagnosis(dg1: Segment) -> CodedDiagnosis | None:
    """Only a final diagnosis (DG1-6), or one of no stated type, is established."""
    standing: Standing = "established" if dg1.text(6).upper() in ("", "F", "FINAL") else "unproven"
    coded = dg1.field(3)
    return coded_diagnosis(
        [(coded.text(1), coded.text(3) or dg1.text(2)), (coded.text(4), coded.text(6))],
        " ".join((coded.text(2), coded.text(5), coded.text(9), dg1.text(4))),
        "withdrawn" if dg1.text(21).upper() == "D" else standing,
    )

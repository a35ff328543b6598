"""What FHIR's Patients, Encounters and Conditions say has happened to patients."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from hemastream.faults import Fault, FaultReason
from hemastream.labs.intake.fhir.bundle import (
    Bundle,
    Json,
    child,
    children,
    codes_of,
    names_of,
    string,
)
from hemastream.labs.intake.fhir.details import details_of
from hemastream.labs.intake.fhir.identity import not_a_patient, patient_of, visit_of
from hemastream.labs.intake.fhir.lineage import last_updated
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.results.patients import MAX_ID_LENGTH, is_overlong, patient_event
from hemastream.labs.intake.results.times import first_time
from hemastream.labs.intake.vocabulary.diagnoses import Standing, coded_diagnosis
from hemastream.labs.intake.vocabulary.site import Site
from hemastream_schemas.base import Patient
from hemastream_schemas.patients import Happening, PatientEvent

Events = Iterator[PatientEvent | Fault]

_BY_STATUS: dict[str, Happening] = {
    **dict.fromkeys(("arrived", "triaged", "in-progress"), "admitted"),
    **dict.fromkeys(("finished", "cancelled", "entered-in-error"), "discharged"),
}
_WITHDRAWN = {"refuted", "entered-in-error", "inactive", "remission", "resolved"}
_TEST_DATA = {"HTEST", "TRAIN"}


@dataclass(frozen=True)
class EventReader:
    bundle: Bundle
    site: Site
    arrival: Arrival
    with_results: frozenset[Patient]
    """Their results already carry their details."""

    def read(self) -> Events:
        """Patients come first, since the others may refer to them by id alone."""
        for person in self._real("Patient"):
            yield from self._person(person)
        admitting: set[int] = set()
        for encounter in self._real("Encounter"):
            yield from self._encounter(encounter)
            admitting |= {
                id(self.bundle.resolve(child(each, "condition")))
                for each in children(encounter, "diagnosis")
                if "AD" in codes_of(child(each, "use"))
            }
        for condition in self._real("Condition"):
            yield from self._condition(condition, is_admitting=id(condition) in admitting)

    def _person(self, person: Json) -> Events:
        recall = self.arrival.memory.patient
        bare = patient_of({}, {"id": string(person, "id")}, self.site, lambda own, _: own)
        was_unknown = bare is not None and recall(bare, None) == bare
        patient = patient_of({}, person, self.site, recall)
        if patient is None:
            return
        if was_unknown:
            # Results that came under the bare reference must stay with those that follow.
            yield from self._merge(person, bare, patient)
        for other in _linked(person, "replaces"):
            yield from self._merge(person, self._named_by(other), patient)
        if survivors := _linked(person, "replaced-by"):
            yield from self._merge(person, patient, self._named_by(survivors[0]))
            return
        details = details_of(self.bundle, person, {}, {}, self.site, self.arrival)
        died, is_alive = string(person, "deceasedDateTime"), person.get("deceasedBoolean") is False
        if person.get("deceasedBoolean") is True or (died and not is_alive):
            yield self._event(person, patient, "died", self._time(person, died), details=details)
        elif is_alive or (details and patient not in self.with_results):
            at = self._time(person)
            yield self._event(
                person, patient, "updated", at, details=details, stated_alive=is_alive
            )

    def _merge(self, person: Json, prior: Patient | None, survivor: Patient | None) -> Events:
        """It has no time, so that it is one event whichever of the two records states it."""
        if prior is None or survivor is None or is_overlong(survivor):
            yield Fault(_place(person), FaultReason.NO_PRIOR_ID)
        elif prior != survivor:
            yield self._event(person, prior, "merged", None, merged_into=survivor)

    def _encounter(self, encounter: Json) -> Events:
        what, subject = _BY_STATUS.get(string(encounter, "status")), child(encounter, "subject")
        patient = self._named_by(subject)
        if what is None or patient is None:
            return
        places = children(encounter, "location")
        if what == "discharged":
            at = self._time(encounter, string(child(encounter, "period"), "end"))
            outcome = child(child(encounter, "hospitalization"), "dischargeDisposition")
            if encounter["status"] == "finished" and "exp" in codes_of(outcome):
                what = "died"
        else:
            # The time of the change outranks a discharge that was entered in error.
            starts = [string(child(each, "period"), "start") for each in (encounter, *places)]
            at = self._time(encounter, last_updated(encounter), max(starts))
            what = "transferred" if any(map(_has_ended, places)) else what
        person = self.bundle.resolve(subject)
        here = encounter if encounter["status"] not in ("cancelled", "entered-in-error") else {}
        details = details_of(self.bundle, person, here, {}, self.site, self.arrival)
        visit = visit_of(
            {},
            encounter,
            self.site,
            lambda own_id, number: number or self.arrival.memory.visit(patient, own_id, ""),
        )
        yield self._event(encounter, patient, what, at, visit=visit, details=details)

    def _condition(self, condition: Json, *, is_admitting: bool) -> Events:
        concept = child(condition, "code")
        codings = children(concept, "coding")
        diagnosis = coded_diagnosis(
            [(string(each, "code"), string(each, "system")) for each in codings],
            " ".join(names_of(concept)),
            _standing(condition, is_admitting=is_admitting),
        )
        if diagnosis is None:
            return
        if patient := self._named_by(child(condition, "subject")):
            dated = string(condition, "recordedDate") if diagnosis.active else ""
            at = self._time(condition, dated)
            yield self._event(condition, patient, "updated", at, diagnoses=(diagnosis,))
        else:
            yield Fault(_place(condition), FaultReason.NO_SUBJECT)

    def _event(
        self, resource: Json, patient: Patient, what: Happening, at: datetime | None, **stated: Any
    ) -> PatientEvent | Fault:
        if is_overlong(patient, stated.get("visit")):
            return Fault(_place(resource), FaultReason.OVERLONG_ID, str(MAX_ID_LENGTH))
        return patient_event(self.arrival, patient, what, at, **stated)

    def _named_by(self, reference: Json) -> Patient | None:
        person = self.bundle.resolve(reference)
        if not_a_patient(reference, person):
            return None
        return patient_of(reference, person, self.site, self.arrival.memory.patient)

    def _real(self, kind: str) -> list[Json]:
        return [each for each in self.bundle.of_type(kind) if not is_test_data(each)]

    def _time(self, resource: Json, *own: str) -> datetime | None:
        return first_time((*own, last_updated(resource)), self.site, [])


def _linked(person: Json, kind: str) -> list[Json]:
    return [child(each, "other") for each in children(person, "link") if each.get("type") == kind]


def _standing(condition: Json, *, is_admitting: bool) -> Standing:
    verified = set(codes_of(child(condition, "verificationStatus")))
    stated = verified.union(codes_of(child(condition, "clinicalStatus")))
    if stated & _WITHDRAWN or any(name.startswith("abatement") for name in condition):
        return "withdrawn"
    is_established = "confirmed" in verified or not (verified or is_admitting)
    return "established" if is_established else "unproven"


def _has_ended(place: Json) -> bool:
    return place.get("status") == "completed" or bool(string(child(place, "period"), "end"))


def is_test_data(resource: Json) -> bool:
    meta = child(resource, "meta")
    labels = children(meta, "security") + children(meta, "tag")
    return any(string(label, "code") in _TEST_DATA for label in labels)


def _place(resource: Json) -> str:
    return f"{string(resource, 'resourceType')} '{string(resource, 'id')[:64]}'"

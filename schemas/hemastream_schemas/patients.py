"""Who and where a patient is, and what the hospital says has happened to them."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AwareDatetime, Field

from hemastream_schemas.base import Message, Patient, Record

MAX_DETAIL_CHARS = 200

Detail = Annotated[str, Field(max_length=MAX_DETAIL_CHARS)]
Leukaemia = Literal["apl", "other_leukaemia"]
Happening = Literal[
    "updated", "admitted", "transferred", "discharged", "died", "merged", "unlinked", "undone"
]


class PatientDetails(Record):
    """What is needed to find the patient and whom to call. Blank means not stated."""

    name: Detail = ""
    born: date | None = None
    site: Detail = ""
    ward: Detail = ""
    bed: Detail = ""
    requester: Detail = ""
    call_back: Detail = ""

    def updated_by(self, newer: Self) -> Self:
        """A bed belongs to its ward, and a number to its requester, so each pair moves as one."""
        changes = {name: value for name, value in newer if value}
        for leader, follower in (("ward", "bed"), ("requester", "call_back")):
            if changes.get(leader, getattr(self, leader)) != getattr(self, leader):
                changes[follower] = getattr(newer, follower)
        return self.model_copy(update=changes)


class CodedDiagnosis(Record):
    """An acute leukaemia that the hospital's own records name, in DG1 or a FHIR Condition."""

    leukaemia: Leukaemia
    code: Detail
    active: bool = True
    """False if the record withdraws it, or says that it is in remission."""


class PatientEvent(Message):
    kind: Literal["patient_event"] = "patient_event"
    patient: Patient
    what: Happening
    """`undone` takes back a discharge or a death that was entered in error."""
    visit: str | None = None
    details: PatientDetails | None = None
    diagnoses: tuple[CodedDiagnosis, ...] = ()
    stated_alive: bool = False
    """The record says that the patient is alive, which takes back an earlier death."""
    merged_into: Patient | None = None
    """The record that survives `patient`."""
    unlinked_from: Patient | None = None
    """A record that is another person's after all. A merge of the two ends."""
    at: AwareDatetime | None = None
    """When it happened, if the sender says."""
    historical: bool = False
    received_at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key

"""What passes from a record that was merged away to the record that survives it."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.base import Message, Patient, Record
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult


class Merge(Record):
    former: Patient
    survivor: Patient
    at: AwareDatetime


class Forwarded(Message):
    kind: Literal["forwarded"] = "forwarded"
    patient: Patient
    via: tuple[Merge, ...]
    """The merges that it has followed, so that a circle of them is noticed."""
    content: LabResult | PatientEvent | str
    """A later message about a former record, or all that the scorer had stored of it, as JSON."""
    received_at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class EventForwarded(Message):
    """From alert-feed to itself: an event that came under a record that was merged away."""

    kind: Literal["event_forwarded"] = "event_forwarded"
    patient: Patient
    via: tuple[Merge, ...]
    event: PatientEvent

    @property
    def key(self) -> str:
        return self.patient.key

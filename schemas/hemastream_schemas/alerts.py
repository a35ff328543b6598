"""Alerts, and what people and timers do to them."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.assessments import Action, Assessment
from hemastream_schemas.base import Message, Patient, Record

AlertStatus = Literal["open", "acknowledged", "retracted"]
AlertOutcome = Literal["under_review", "apl_confirmed", "other_leukaemia", "not_leukaemia"]


class AlertEvent(Record):
    id: str
    what: Literal[
        "raised", "updated", "retracted", "escalated", "acknowledged", "delivered", "undelivered"
    ]
    at: AwareDatetime
    by: str = ""
    """The person or channel, if any."""
    detail: str = ""


class Alert(Message):
    """One revision of an admission's only alert."""

    kind: Literal["alert"] = "alert"
    alert_id: str
    admission_id: str
    patient: Patient
    visit: str | None = None
    revision: int
    action: Action
    status: AlertStatus
    escalations: int = 0
    assessment: Assessment
    next_step: str
    historical: bool = False
    raised_at: AwareDatetime
    events: tuple[AlertEvent, ...]
    """What this revision adds to the alert's history."""

    @property
    def key(self) -> str:
        return self.patient.key


class Acknowledgement(Message):
    """A named person has seen the alert."""

    kind: Literal["acknowledgement"] = "acknowledgement"
    alert_id: str
    patient: Patient
    seen_revision: int
    """An alert that has become more urgent since stays open."""
    by: str
    comment: str = ""
    outcome: AlertOutcome = "under_review"
    at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class EscalationDue(Message):
    kind: Literal["escalation_due"] = "escalation_due"
    patient: Patient
    fired_at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class Notification(Message):
    """Something to tell an outside channel."""

    kind: Literal["notification"] = "notification"
    alert_id: str
    patient: Patient

    @property
    def key(self) -> str:
        return self.patient.key


class DeliveryAttempted(Message):
    kind: Literal["delivery_attempted"] = "delivery_attempted"
    alert_id: str
    patient: Patient

    @property
    def key(self) -> str:
        return self.patient.key

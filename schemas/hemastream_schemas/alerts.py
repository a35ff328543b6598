"""Alerts, and what people and timers do to them."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.assessments import Action, Assessment
from hemastream_schemas.base import Message, Patient, Record
from hemastream_schemas.patients import Leukaemia, PatientDetails
from hemastream_schemas.scores import DatedPanel, LatestView

AlertStatus = Literal["open", "acknowledged", "retracted"]
Audience = Literal["doctors", "bench"]
AlertOutcome = Literal["under_review", "apl_confirmed", "other_leukaemia", "not_leukaemia"]
NotificationReason = Literal["raised", "updated", "escalated", "retracted", "merged"]


def audience_of(action: Action) -> Audience:
    return "bench" if action == "review_smear" else "doctors"


Unpaged = Literal["silent_mode", "known_leukaemia", "too_old", "died"]
Whereabouts = Literal["discharged", "died"]


class KnownLeukaemia(Record):
    """While this holds, more of the same pages nobody."""

    leukaemia: Leukaemia
    source: Literal["outcome", "diagnosis_code"]
    by: str
    """The reviewer, or the code."""
    since: AwareDatetime
    until: AwareDatetime


class AlertEvent(Record):
    id: str
    what: Literal[
        "raised",
        "updated",
        "retracted",
        "escalated",
        "acknowledged",
        "delivered",
        "undelivered",
        "superseded",
    ]
    at: AwareDatetime
    by: str = ""
    """The person or channel, if any."""
    detail: str = ""
    outcome: AlertOutcome | None = None
    """Given with an acknowledgement."""
    set_aside: AlertOutcome | None = None
    """Given instead without having seen a colleague's outcome, which stands."""
    notice_revision: int | None = None
    """Of an attempt to deliver: the revision that the notice told of."""


class Decision(Record):
    """An outcome, and the revision that recorded it."""

    outcome: AlertOutcome
    by: str
    revision: int

    def would_be_lost_to(self, outcome: AlertOutcome, by: str, seen_revision: int) -> bool:
        """Whether someone would replace it who has not seen it."""
        is_unseen = by != self.by and seen_revision < self.revision
        return is_unseen and self.outcome not in ("under_review", outcome)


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
    details: PatientDetails | None = None
    collected_at: AwareDatetime | None = None
    panels: tuple[DatedPanel, ...] = ()
    latest: LatestView | None = None
    known: KnownLeukaemia | None = None
    unpaged: Unpaged | None = None
    """Why nobody is paged for it, though its action would call for that."""
    whereabouts: Whereabouts | None = None
    """Set once the patient has left."""
    days_old: int | None = None
    """Set if its newest result was too old on receipt to be urgent."""
    historical: bool = False
    raised_at: AwareDatetime
    reopened_at: AwareDatetime | None = None
    """When it last opened again after an acknowledgement."""
    escalates_at: AwareDatetime | None = None
    """Unless someone acknowledges first."""
    events: tuple[AlertEvent, ...]
    """What this revision adds to the alert's history."""
    raised_in: int = 0
    """The revision that last raised it, or opened it again."""
    withdrawn: Action | None = None
    """Of a retracted alert: the action that it last called for."""

    @property
    def waiting_since(self) -> datetime:
        return self.reopened_at or self.raised_at

    @property
    def audience(self) -> Audience:
        return audience_of(self.withdrawn or self.action)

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
    keeps_outcome: bool = False
    """The person gave none, so the alert's outcome stays and `outcome` is ignored."""
    at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class KnownLeukaemiaEnded(Message):
    """A named person wants the patient's results to page again."""

    kind: Literal["known_leukaemia_ended"] = "known_leukaemia_ended"
    patient: Patient
    by: str
    comment: str = ""
    at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class AlertsMoved(Message):
    """From alert-feed to itself: what a merged record leaves to `patient`, the survivor."""

    kind: Literal["alerts_moved"] = "alerts_moved"
    patient: Patient
    merged_from: Patient
    with_alerts: bool
    """Otherwise it holds only what is known of the patient, and the alerts may follow."""
    state: str
    """JSON, in the versioned format in which alert-feed stores it."""
    at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class EscalationDue(Message):
    """A timer of one of the patient's alerts has run out."""

    kind: Literal["escalation_due"] = "escalation_due"
    patient: Patient
    fired_at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key


class Notification(Message):
    """Something to tell one outside channel. Its id is the idempotency id of every attempt."""

    kind: Literal["notification"] = "notification"
    alert_id: str
    patient: Patient
    channel: str
    """A name such as `first-line-1`, never an address."""
    reason: NotificationReason
    revision: int
    action: Action
    """For a retraction, the action that is withdrawn."""
    urgent: bool
    escalations: int
    next_step: str
    at: AwareDatetime
    merged_into: str | None = None
    """The alert that carries on."""
    details: PatientDetails | None = None
    values: dict[str, float] | None = None
    """Only if the site lets patient details out."""
    collected_at: dict[str, AwareDatetime] | None = None
    """Of each of `values` whose time is known, in the site's time zone."""
    raised_in: int = 0
    """The revision that last opened or re-opened the alert."""
    formerly_raised_in: int | None = None
    """When it re-opens: the revision with which this channel was paged before."""

    @property
    def key(self) -> str:
        return self.patient.key


class DeliveryAttempted(Message):
    """A channel took a notification, or still has not."""

    kind: Literal["delivery_attempted"] = "delivery_attempted"
    alert_id: str
    patient: Patient
    channel: str
    reason: NotificationReason
    revision: int | None = None
    """Of the alert, as the notification had it. Release 0.1.0 did not give it."""
    attempt: int
    failure: str | None
    """None if it was delivered."""
    superseded: bool = False
    """It was not sent because a later page went instead, which is no fault of the channel."""
    at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key

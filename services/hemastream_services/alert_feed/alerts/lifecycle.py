"""The life of one alert. Each function makes its next revision, and its notifications."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from hemastream.labs.rules.next_steps import next_step_of
from hemastream_schemas.alerts import (
    Acknowledgement,
    Alert,
    AlertEvent,
    DeliveryAttempted,
    Notification,
    NotificationReason,
    audience_of,
)
from hemastream_schemas.assessments import Action, Assessment
from hemastream_schemas.base import content_id
from hemastream_schemas.scores import URGENCY, AdmissionScored
from hemastream_services.alert_feed.alerts.state import AlertState
from hemastream_services.alert_feed.policy import Policy

MAX_HANDLED_IDS = 64
TITLES: dict[Action, str] = {
    "apl_alert": "APL suspected",
    "order_coagulation": "Possible leukaemia, order coagulation",
    "leukaemia_review": "Possible leukaemia, review the smear",
    "review_smear": "Abnormal results, for the bench",
    "none": "No action",
}
MERGED_STEP = "A late result joined two admissions. Act on the alert that carries on."


class Change(NamedTuple):
    current: AlertState
    notifications: tuple[Notification, ...] = ()


def blank(alert_id: str, score: AdmissionScored, revision: int) -> AlertState:
    """An alert before it is raised."""
    alert = Alert(
        id=alert_id,
        alert_id=alert_id,
        admission_id=score.admission_id,
        patient=score.patient,
        revision=revision,
        action="none",
        status="retracted",
        assessment=score.assessment,
        next_step="",
        historical=score.historical,
        raised_at=score.received_at,
        events=(),
    )
    return AlertState(alert=alert)


@dataclass(frozen=True)
class Lifecycle:
    policy: Policy

    def rescore(self, current: AlertState, score: AdmissionScored) -> Change | None:
        before, action = current.alert, score.assessment.action
        if action == "none":
            return None if before.status == "retracted" else self._retract(current, score)
        went_live = before.historical and not score.historical
        if URGENCY[action] > URGENCY[before.action] or went_live:
            return self._open(current, score)
        if action != before.action:
            return self._downgrade(current, score)
        if _has_new_next_step(before, score.assessment):
            return self._open(current, score)
        if (score.assessment, score.admission_id) == (before.assessment, before.admission_id):
            return None
        event = _event(score.id, current, "updated", score.received_at, detail="New results.")
        return Change(_revise(current, event, **_scored(score)))

    def merge(self, current: AlertState, score: AdmissionScored, into: str) -> Change:
        detail = f"A late result joined two admissions. Alert {into} carries on."
        event = _event(score.id, current, "retracted", score.received_at, detail=detail)
        after = _revise(current, event, action="none", next_step=MERGED_STEP, **_withdrawn(current))
        return self._notify(after, current.told, "merged", current.alert.action, merged_into=into)

    def escalate(self, current: AlertState, now: datetime) -> Change:
        before = current.alert
        detail = "Nobody has acknowledged."
        event = _event(str(before.escalates_at), current, "escalated", now, detail=detail)
        due = self.policy.deadline(before.action, now)
        after = _revise(current, event, escalations=before.escalations + 1, escalates_at=due)
        audience = self.policy.audience(before.action, escalated=True)
        return self._notify(after, audience, "escalated", before.action)

    def acknowledge(self, current: AlertState, seen: Acknowledgement) -> Change:
        is_open = current.alert.status == "open"
        outdated = is_open and seen.seen_revision < current.urgent_since
        detail = seen.comment
        if outdated:
            detail = f"It has become more urgent since, so it stays open. {detail}".strip()
        event = _event(
            seen.id,
            current,
            "acknowledged",
            seen.at,
            by=seen.by,
            detail=detail,
            outcome=seen.outcome,
        )
        current = _with_handled(current, seen.id)
        if is_open and not outdated:
            return Change(_revise(current, event, status="acknowledged", escalates_at=None))
        return Change(_revise(current, event))

    def record(self, current: AlertState, receipt: DeliveryAttempted) -> Change:
        unsent = "superseded" if receipt.superseded else "undelivered"
        what = unsent if receipt.failure else "delivered"
        detail = f"Notice “{receipt.reason}”, attempt {receipt.attempt}. {receipt.failure or ''}"
        event = _event(
            receipt.id, current, what, receipt.at, by=receipt.channel, detail=detail.strip()
        )
        return Change(_revise(_with_handled(current, receipt.id), event))

    def _open(self, current: AlertState, score: AdmissionScored) -> Change:
        """Raise it, or re-open it because it asks for more than anyone has seen."""
        before, action, now = current.alert, score.assessment.action, score.received_at
        is_new = before.status == "retracted" or before.audience != audience_of(action)
        what = "raised" if is_new else "updated"
        due = before.escalates_at
        if not score.historical:
            due = min(filter(None, [due, self.policy.deadline(action, now)]), default=None)
        after = _revise(
            current,
            _event(score.id, current, what, now, detail=f"{TITLES[action]}."),
            status="open",
            escalates_at=due,
            historical=score.historical and due is None,
            raised_at=now if is_new else before.raised_at,
            withdrawn=None,
            **_scored(score),
        )
        after = after.model_copy(update={"urgent_since": after.alert.revision})
        if score.historical:
            return Change(after)
        audience = self.policy.audience(action) | current.told
        return self._notify(after, audience, "raised", action, formerly=current.urgent_since)

    def _downgrade(self, current: AlertState, score: AdmissionScored) -> Change:
        before, action, now = current.alert, score.assessment.action, score.received_at
        event = _event(score.id, current, "updated", now, detail=f"Less urgent: {TITLES[action]}.")
        due = before.escalates_at
        for_bench = audience_of(action) == "bench"
        eased = self.policy.is_urgent(before.action) and not self.policy.is_urgent(action)
        if due and (eased or for_bench):
            due = self.policy.deadline(action, now)
        after = _revise(current, event, escalates_at=due, **_scored(score))
        audience = self.policy.audience(action) if before.escalates_at else set()
        change = self._notify(after, audience | current.told, "updated", action)
        if not for_bench:
            return change
        # This is the last that the doctors hear of it, unless it becomes urgent again.
        told = change.current.told & self.policy.audience(action)
        return change._replace(current=change.current.model_copy(update={"told": told}))

    def _retract(self, current: AlertState, score: AdmissionScored) -> Change:
        detail = "The results no longer call for action."
        event = _event(score.id, current, "retracted", score.received_at, detail=detail)
        after = _revise(current, event, **_scored(score), **_withdrawn(current))
        return self._notify(after, current.told, "retracted", current.alert.action)

    def _notify(
        self,
        current: AlertState,
        channels: Set[str],
        reason: NotificationReason,
        action: Action,
        merged_into: str | None = None,
        formerly: int | None = None,
    ) -> Change:
        alert = current.alert
        detailed = self.policy.settings.include_patient_details
        notifications = tuple(
            Notification(
                id=content_id("notification", alert.id, channel),
                alert_id=alert.alert_id,
                patient=alert.patient,
                channel=channel,
                reason=reason,
                revision=alert.revision,
                action=action,
                urgent=self.policy.is_urgent(alert.action),
                escalations=alert.escalations,
                next_step=alert.next_step,
                at=alert.events[-1].at,
                merged_into=merged_into,
                values=alert.assessment.values if detailed else None,
                raised_in=current.urgent_since,
                formerly_raised_in=formerly if channel in current.told else None,
            )
            for channel in sorted(channels)
        )
        told = frozenset() if alert.status == "retracted" else current.told | channels
        return Change(current.model_copy(update={"told": told}), notifications)


def _has_new_next_step(alert: Alert, assessment: Assessment) -> bool:
    """Such as a new specimen, when the one that was ordered has clotted."""
    if alert.action == "apl_alert" or next_step_of(assessment) == alert.next_step:
        return False
    return bool(assessment.next_step) or alert.audience == "bench"


def _withdrawn(current: AlertState) -> dict[str, Any]:
    return {"status": "retracted", "escalates_at": None, "withdrawn": current.alert.action}


def _scored(score: AdmissionScored) -> dict[str, Any]:
    return {
        "admission_id": score.admission_id,
        "visit": score.visit,
        "assessment": score.assessment,
        "action": score.assessment.action,
        "next_step": next_step_of(score.assessment),
    }


def _event(cause: str, current: AlertState, what: str, at: datetime, **fields: Any) -> AlertEvent:
    event_id = content_id("event", current.alert.alert_id, cause)
    return AlertEvent.model_validate({"id": event_id, "what": what, "at": at, **fields})


def _revise(current: AlertState, event: AlertEvent, **changes: Any) -> AlertState:
    revision = current.alert.revision + 1
    changes |= {"id": content_id(event.id, revision), "revision": revision, "events": (event,)}
    return current.model_copy(update={"alert": current.alert.model_copy(update=changes)})


def _with_handled(current: AlertState, message_id: str) -> AlertState:
    return current.model_copy(update={"handled": (*current.handled, message_id)[-MAX_HANDLED_IDS:]})

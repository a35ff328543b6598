"""The life of one alert. Each function makes its next revision, and its notifications."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from hemastream.labs.rules.next_steps import next_step_of
from hemastream_schemas.alerts import (
    Acknowledgement,
    Alert,
    AlertEvent,
    Decision,
    DeliveryAttempted,
    Unpaged,
    audience_of,
)
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.scores import URGENCY, AdmissionScored
from hemastream_services.alert_feed.alerts import evidence
from hemastream_services.alert_feed.alerts.circumstances import Circumstances
from hemastream_services.alert_feed.alerts.history import TITLES as TITLES
from hemastream_services.alert_feed.alerts.history import new_evidence, what_changed
from hemastream_services.alert_feed.alerts.notifying import Change, handled_as, notify
from hemastream_services.alert_feed.alerts.state import AlertState
from hemastream_services.alert_feed.policy import Policy

MERGED_STEP = "Two admissions turned out to be one. Act on the alert that carries on."


@dataclass(frozen=True)
class Lifecycle:
    policy: Policy
    circumstances: Circumstances = field(default_factory=Circumstances)
    """Those of the patient in hand."""

    def rescore(self, current: AlertState, score: AdmissionScored) -> Change | None:
        before, action = current.alert, score.assessment.action
        if action == "none" and before.status != "retracted":
            return self._retract(current, score)
        signs = evidence.signs_of(score) - current.seen_signs().keys()
        news = new_evidence(signs) if before.status != "retracted" else ""
        current = current.with_signs(signs)
        if action != "none" and self._reopens(current, score, has_new_signs=bool(signs)):
            return self._open(current, score, news)
        if action != before.action:
            return self._downgrade(current, score, news)
        changes = _scored(before, score)
        if before.status == "retracted":
            del changes["next_step"]
        if all(getattr(before, name) == value for name, value in changes.items()):
            return None
        event = _event(score.id, "updated", score.received_at, detail=news)
        return Change(self._revise(current, event, **changes))

    def merge(self, current: AlertState, score: AdmissionScored, into: str) -> Change:
        detail = f"Two admissions turned out to be one. Alert {into} carries on."
        event = _event(score.id, "retracted", score.received_at, detail=detail)
        after = self._revise(
            current, event, action="none", next_step=MERGED_STEP, **_withdrawn(current)
        )
        return notify(self.policy, after, current.told, "merged", current.alert.action, into)

    def escalate(self, current: AlertState, now: datetime) -> Change:
        before, action = current.alert, handled_as(current.alert)
        cause = str(before.escalates_at)
        audience = self.policy.audience(action, before.details, now, escalated=True)
        # An alert that was raised while there was no channel belongs to a trial.
        if self.policy.silent or (audience and not current.told):
            event = _event(cause, "updated", now)
            return Change(self._revise(current, event, escalates_at=None, unpaged="silent_mode"))
        event = _event(cause, "escalated", now, detail="Nobody has acknowledged.")
        due = self.policy.deadline(action, now)
        after = self._revise(current, event, escalations=before.escalations + 1, escalates_at=due)
        return notify(self.policy, after, audience, "escalated", before.action)

    def acknowledge(self, current: AlertState, seen: Acknowledgement) -> Change:
        is_open = current.alert.status == "open"
        must_have_seen = max(
            current.urgent_since, current.alert.raised_in, *current.seen_signs().values()
        )
        outdated = is_open and seen.seen_revision < must_have_seen
        detail = seen.comment
        if outdated:
            detail = f"It has become more urgent since, so it stays open. {detail}".strip()
        event = _event(seen.id, "acknowledged", seen.at, by=seen.by, detail=detail)
        if outcome := current.outcome_from(seen):
            event = event.model_copy(update={"outcome": outcome})
            decision = Decision(outcome=outcome, by=seen.by, revision=current.alert.revision + 1)
            current = current.model_copy(update={"decision": decision})
        elif not seen.keeps_outcome:
            event = event.model_copy(update={"set_aside": seen.outcome})
        closed = (
            {"status": "acknowledged", "escalates_at": None} if is_open and not outdated else {}
        )
        return Change(self._revise(current.with_handled(seen.id), event, **closed))

    def record(self, current: AlertState, receipt: DeliveryAttempted) -> Change:
        unsent = "superseded" if receipt.superseded else "undelivered"
        what = unsent if receipt.failure else "delivered"
        detail = f"Notice “{receipt.reason}”, attempt {receipt.attempt}. {receipt.failure or ''}"
        event = _event(receipt.id, what, receipt.at, by=receipt.channel, detail=detail.strip())
        event = event.model_copy(update={"notice_revision": receipt.revision})
        return Change(self._revise(current.with_handled(receipt.id), event))

    def follow(
        self,
        current: AlertState,
        cause: str,
        now: datetime,
        *,
        details: PatientDetails | None = None,
        patient: Patient | None = None,
        by: str = "",
        detail: str = "",
    ) -> Change | None:
        """Bring it into line with what has become known of the patient."""
        before = current.alert
        changes: dict[str, Any] = {"patient": patient or before.patient}
        if details and before.status != "retracted":
            changes["details"] = (before.details or PatientDetails()).updated_by(details)
        event = _event(cause, "updated", now, by=by, detail=detail)
        if before.status == "open" and not before.historical:
            if self.circumstances.died and before.unpaged is None:
                changes |= {"unpaged": "died", "escalates_at": None}
            elif before.unpaged == "died" and not self.circumstances.died:
                unpaged = "silent_mode" if self.policy.silent else None
                return self._page(current, event, unpaged=unpaged, **changes)
        after = self._revise(current, event, **changes)
        followed = ("known", "whereabouts", *changes)
        same = all(getattr(before, name) == getattr(after.alert, name) for name in followed)
        return None if same else Change(after)

    def _reopens(self, current: AlertState, score: AdmissionScored, has_new_signs: bool) -> bool:
        before, action = current.alert, score.assessment.action
        if URGENCY[action] > URGENCY[before.action]:
            return True
        if has_new_signs and not current.is_reminding:
            return True
        if action == before.action and _has_new_next_step(before, score.assessment):
            return True
        results = ("assessment", "latest", "panels")
        same_results = all(getattr(before, name) == getattr(score, name) for name in results)
        if score.historical or (same_results and score.details != before.details):
            return False
        if before.historical:
            return True
        # What kept it from the pager may not hold for these results.
        if before.days_old and evidence.age_of(score) <= evidence.ROUTINE_AFTER:
            return True
        if before.unpaged == "silent_mode" and before.status == "open":
            return not self.policy.silent and evidence.shows_apl_again(before, score)
        excused = before.unpaged in ("known_leukaemia", "too_old")
        return excused and self._unpaged(current, score) != before.unpaged

    def _unpaged(self, current: AlertState, score: AdmissionScored) -> Unpaged | None:
        """A death comes last, so that undoing it pages only what it alone held back."""
        if not current.is_reminding:
            if evidence.age_of(score) > evidence.LISTED_ONLY_AFTER:
                return "too_old"
            if self._is_known(score):
                return "known_leukaemia"
        if self.policy.silent:
            return "silent_mode"
        return "died" if self.circumstances.died else None

    def _is_known(self, score: AdmissionScored) -> bool:
        if audience_of(score.assessment.action) == "bench" and score.assessment.next_step:
            return False  # A clotted specimen must be repeated, whatever the diagnosis.
        diagnosis = self.circumstances.diagnosis(score.received_at)
        if diagnosis is None:
            return False
        asks_for_coagulation = score.assessment.action == "order_coagulation"
        if asks_for_coagulation and self.circumstances.may_hide_apl(diagnosis):
            return False
        return diagnosis.explains(evidence.signs_of(score), score.received_at)

    def _open(self, current: AlertState, score: AdmissionScored, news: str) -> Change:
        """Raise it, or re-open it because it shows or asks for more than anyone has seen."""
        before, action, now = current.alert, score.assessment.action, score.received_at
        is_new = before.status == "retracted" or before.audience != audience_of(action)
        detail = f"{TITLES[action]}. {news}".strip()
        event = _event(score.id, "raised" if is_new else "updated", now, detail=detail)
        reopened_at = now if before.status == "acknowledged" else before.reopened_at
        changes = _scored(before, score) | {
            "status": "open",
            "reopened_at": None if is_new else reopened_at,
            "historical": score.historical and before.escalates_at is None,
            "raised_at": now if is_new else before.raised_at,
            "withdrawn": None,
        }
        if score.historical:
            return Change(self._revise(current, event, **changes).as_raised(paged=False))
        age = evidence.age_of(score)
        # An old result must not slow a page that nobody has answered.
        is_old = age > evidence.ROUTINE_AFTER and (before.days_old or not current.is_reminding)
        unpaged = self._unpaged(current, score)
        if unpaged == "known_leukaemia" and before.status == "acknowledged" and not is_new:
            changes |= {"status": "acknowledged", "reopened_at": before.reopened_at}
        days_old = age.days if is_old else None
        return self._page(current, event, unpaged=unpaged, days_old=days_old, **changes)

    def _page(self, current: AlertState, event: AlertEvent, **changes: Any) -> Change:
        alert = current.alert.model_copy(update=changes)
        if alert.unpaged:
            after = self._revise(current, event, escalates_at=None, **changes)
            return Change(after.as_raised(paged=False))
        action = handled_as(alert)
        deadlines = alert.escalates_at, self.policy.deadline(action, event.at)
        due = min(filter(None, deadlines), default=None)
        after = self._revise(current, event, escalates_at=due, **changes).as_raised(paged=True)
        audience = self.policy.audience(action, alert.details, event.at) | current.told
        formerly = current.urgent_since
        return notify(self.policy, after, audience, "raised", alert.action, formerly=formerly)

    def _downgrade(self, current: AlertState, score: AdmissionScored, news: str) -> Change:
        before, action, now = current.alert, score.assessment.action, score.received_at
        detail = f"Less urgent: {TITLES[action]}. {news}".strip()
        changes = _scored(before, score)
        alert = before.model_copy(update=changes)
        due, for_bench = before.escalates_at, audience_of(action) == "bench"
        was_urgent = self.policy.is_urgent(handled_as(before))
        if due and (for_bench or (was_urgent and not self.policy.is_urgent(action))):
            due = self.policy.deadline(action, now)
        event = _event(score.id, "updated", now, detail=detail)
        after = self._revise(current, event, escalates_at=due, **changes)
        group = self.policy.audience(handled_as(alert), alert.details, now)
        audience = set(current.told)
        if current.is_reminding:
            audience |= group
        elif self._is_known(score):
            audience = set()
        change = notify(self.policy, after, audience, "updated", action)
        if not for_bench:
            return change
        # This is the last that the doctors hear of it, unless it becomes urgent again.
        told = change.current.told & group
        return change._replace(current=change.current.model_copy(update={"told": told}))

    def _retract(self, current: AlertState, score: AdmissionScored) -> Change:
        detail = "The results no longer call for action."
        event = _event(score.id, "retracted", score.received_at, detail=detail)
        after = self._revise(current, event, **_scored(current.alert, score), **_withdrawn(current))
        after = after.model_copy(update={"signs": {}})
        return notify(self.policy, after, current.told, "retracted", current.alert.action)

    def _revise(self, current: AlertState, event: AlertEvent, **changes: Any) -> AlertState:
        before = current.alert
        alert = before.model_copy(update=changes)
        diagnosis = self.circumstances.diagnosis(event.at)
        known, whereabouts = diagnosis and diagnosis.known, self.circumstances.whereabouts(alert)
        alert = alert.model_copy(update={"known": known, "whereabouts": whereabouts})
        words = {"id": content_id("event", alert.alert_id, event.id)}
        if event.what in ("raised", "updated", "retracted"):
            words["detail"] = f"{event.detail} {what_changed(before, alert)}".strip()
        revision = before.revision + 1
        stamp = {"id": content_id(words["id"], revision), "revision": revision}
        alert = alert.model_copy(update=stamp | {"events": (event.model_copy(update=words),)})
        return current.model_copy(update={"alert": alert})


def _has_new_next_step(alert: Alert, assessment: Assessment) -> bool:
    """Such as a new specimen, when the one that was ordered has clotted."""
    if alert.action == "apl_alert" or next_step_of(assessment) == alert.next_step:
        return False
    return bool(assessment.next_step) or alert.audience == "bench"


def _withdrawn(current: AlertState) -> dict[str, Any]:
    quiet = {"escalates_at": None, "unpaged": None}
    return {"status": "retracted", "withdrawn": current.alert.action, **quiet}


def _scored(before: Alert, score: AdmissionScored) -> dict[str, Any]:
    copied = ("admission_id", "visit", "assessment", "collected_at", "panels", "latest")
    return {name: getattr(score, name) for name in copied} | {
        "details": score.details or before.details,
        "action": score.assessment.action,
        "next_step": next_step_of(score.assessment),
    }


def _event(cause: str, what: str, at: datetime, **fields: Any) -> AlertEvent:
    """Its id is that of its cause, until a revision makes it the alert's own."""
    return AlertEvent.model_validate({"id": cause, "what": what, "at": at, **fields})

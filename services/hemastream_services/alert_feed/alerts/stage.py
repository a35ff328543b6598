"""The alert-feed stage: takes each score, timer, acknowledgement and receipt to its alert."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from hemastream.errors import InputError
from hemastream.runtime.stages.stage import Outcome
from hemastream_schemas.alerts import Acknowledgement, DeliveryAttempted, EscalationDue
from hemastream_schemas.base import content_id
from hemastream_schemas.scores import URGENCY, AdmissionScored
from hemastream_services.alert_feed.alerts.lifecycle import Change, Lifecycle, blank
from hemastream_services.alert_feed.alerts.state import AlertState, PatientAlerts

FeedMessage = AdmissionScored | Acknowledgement | EscalationDue | DeliveryAttempted


@dataclass(frozen=True)
class AlertFeed:
    lifecycle: Lifecycle

    def handle(self, message: FeedMessage, state: PatientAlerts | None) -> Outcome[PatientAlerts]:
        if isinstance(message, AdmissionScored):
            return self._on_score(message, state)
        if isinstance(message, EscalationDue):
            return self._on_timer(message.fired_at, state) if state else Outcome()
        if not isinstance(message, Acknowledgement | DeliveryAttempted):
            return Outcome()
        current = state.alerts.get(message.alert_id) if state else None
        if isinstance(message, Acknowledgement):
            _check(message, current)
        if state is None or current is None or message.id in current.handled:
            return Outcome()
        if isinstance(message, Acknowledgement):
            return _outcome(state, [self.lifecycle.acknowledge(current, message)])
        return _outcome(state, [self.lifecycle.record(current, message)])

    def _on_score(
        self, score: AdmissionScored, state: PatientAlerts | None
    ) -> Outcome[PatientAlerts]:
        calls_for_action = score.assessment.action != "none"
        if state is None:
            # It is kept only if an earlier score that raises an alert may still arrive.
            if not calls_for_action and (score.never_alerted or score.revision == 1):
                return Outcome()
            state = PatientAlerts(patient=score.patient)
        if state.is_stale(score):
            return Outcome()
        alerts = _alerts_of(score, state)
        if calls_for_action and not alerts:
            alerts = [blank(_new_alert_id(score, state), score, state.forgotten_revision)]
        changes = [self.lifecycle.rescore(each, score) for each in alerts[:1]]
        for duplicate in alerts[1:]:
            if not calls_for_action:
                changes.append(self.lifecycle.rescore(duplicate, score))
            elif duplicate.alert.status != "retracted":
                changes.append(
                    self.lifecycle.merge(duplicate, score, into=alerts[0].alert.alert_id)
                )
        return _outcome(state.with_score(score), [change for change in changes if change])

    def _on_timer(self, now: datetime, state: PatientAlerts) -> Outcome[PatientAlerts]:
        """The state is written even if nothing is due, since that sets the timer again."""
        due = (
            t for t in state.alerts.values() if t.alert.escalates_at and t.alert.escalates_at <= now
        )
        return _outcome(state, [self.lifecycle.escalate(current, now) for current in due])


def escalation_due(state: PatientAlerts, now: datetime) -> EscalationDue:
    assert state.patient
    timer_id = content_id("escalation", state.patient.key, state.due_at)
    return EscalationDue(id=timer_id, patient=state.patient, fired_at=now)


def _alerts_of(score: AdmissionScored, state: PatientAlerts) -> list[AlertState]:
    """There are several after admissions were joined. The one that carries on comes first."""
    replaced = (name for name in score.replaces if state.revisions.get(name, 0) < score.revision)
    admissions = {score.admission_id, *replaced}
    return sorted(
        (each for each in state.alerts.values() if each.alert.admission_id in admissions),
        key=lambda each: (
            -URGENCY[each.alert.action],
            each.alert.escalates_at is None,
            each.alert.status != "open",
            each.alert.admission_id != score.admission_id,
            each.alert.raised_at,
        ),
    )


def _new_alert_id(score: AdmissionScored, state: PatientAlerts) -> str:
    plain = content_id("alert", score.admission_id)
    # It is taken if an alert of this admission has since moved to another.
    return content_id(plain, score.revision) if plain in state.alerts else plain


def _check(acknowledgement: Acknowledgement, current: AlertState | None) -> None:
    if not acknowledgement.by.strip():
        raise InputError("An acknowledgement must name the person who gives it.")
    if current is None:
        raise InputError(f"There is no alert {acknowledgement.alert_id} to acknowledge.")


def _outcome(state: PatientAlerts, changes: Sequence[Change]) -> Outcome[PatientAlerts]:
    return Outcome(
        state.with_alerts(change.current for change in changes),
        [sent for change in changes for sent in (change.current.alert, *change.notifications)],
    )

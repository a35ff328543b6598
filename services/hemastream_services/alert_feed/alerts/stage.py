"""The alert-feed stage: takes each message about a patient to their alerts."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from hemastream.errors import InputError
from hemastream.labs.admissions.merge_order import is_ended_by, newer_merge
from hemastream.runtime.stages.stage import Outcome
from hemastream_schemas.alerts import (
    Acknowledgement,
    AlertsMoved,
    DeliveryAttempted,
    EscalationDue,
    KnownLeukaemiaEnded,
)
from hemastream_schemas.base import content_id
from hemastream_schemas.merges import EventForwarded, Merge
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.scores import URGENCY, AdmissionScored
from hemastream_services.alert_feed.alerts import merges
from hemastream_services.alert_feed.alerts.circumstances import Circumstances
from hemastream_services.alert_feed.alerts.lifecycle import Lifecycle
from hemastream_services.alert_feed.alerts.notifying import Change
from hemastream_services.alert_feed.alerts.state import AlertState, PatientAlerts, blank

AboutAlert = Acknowledgement | DeliveryAttempted
AboutPatient = PatientEvent | EventForwarded | KnownLeukaemiaEnded | AlertsMoved
FeedMessage = AdmissionScored | EscalationDue | AboutAlert | AboutPatient
Result = Outcome[PatientAlerts]


@dataclass(frozen=True)
class AlertFeed:
    lifecycle: Lifecycle

    def handle(self, message: FeedMessage, state: PatientAlerts | None) -> Result:
        if isinstance(message, AdmissionScored):
            return self._on_score(message, state)
        if isinstance(message, EscalationDue):
            return self._on_timer(message.fired_at, state) if state else Outcome()
        if state is None:
            if isinstance(message, PatientEvent) and not _is_worth_keeping(message):
                return Outcome()
            state = PatientAlerts(patient=message.patient)
        if isinstance(message, AboutAlert):
            return self._on_alert_event(message, state)
        if message.id in state.handled:
            return Outcome()
        return self._on_news(message, state.with_handled(message.id))

    def _on_news(self, message: AboutPatient, state: PatientAlerts) -> Result:
        if isinstance(message, PatientEvent):
            return self._on_patient_event(message, state)
        if isinstance(message, EventForwarded):
            return self._on_patient_event(message.event, state, message.via)
        if isinstance(message, AlertsMoved):
            return self._on_arrival(message, state)
        if not message.by.strip():
            raise InputError("Ending a known leukaemia must name the person who does so.")
        state = _with(state, state.circumstances.without_leukaemia(message.at))
        said = {"by": message.by, "detail": message.comment}
        return _outcome(state, self._follow(state, message.id, message.at, **said))

    def _on_score(self, score: AdmissionScored, state: PatientAlerts | None) -> Result:
        if state is None:
            # It is kept only if an earlier score that raises an alert may still arrive.
            quiet = score.assessment.action == "none" and not (
                score.merged_into or score.merged_from
            )
            if quiet and (score.never_alerted or score.revision == 1):
                return Outcome()
            state = PatientAlerts(patient=score.patient)
        if state.is_stale(score):
            return Outcome()
        if survivor := score.merged_into:
            state = state.with_score(score)
            return merges.hand_over(state, survivor, score.id, score.received_at, with_alerts=True)
        if merges.must_wait(state, score):
            return _outcome(state.model_copy(update={"waiting": (*state.waiting, score)}), [])
        return self._rescore(score, state)

    def _rescore(self, score: AdmissionScored, state: PatientAlerts) -> Result:
        if is_alive := state.circumstances.death_is_disproved_by(score):
            state = _with(state, state.circumstances.model_copy(update={"died_at": None}))
        lifecycle, calls_for_action = self._lifecycle(state), score.assessment.action != "none"
        alerts = _alerts_of(score, state)
        if calls_for_action and not alerts:
            alerts = [blank(_new_alert_id(score, state), score, state.forgotten_revision)]
        for duplicate in alerts[1:]:
            if duplicate.alert.status == "acknowledged":
                alerts[0] = alerts[0].with_signs(duplicate.seen_signs().keys())
        changes = [lifecycle.rescore(each, score) for each in alerts[:1]]
        changes += [
            lifecycle.merge(duplicate, score, into=alerts[0].alert.alert_id)
            if calls_for_action
            else lifecycle.rescore(duplicate, score)
            for duplicate in alerts[1:]
            if duplicate.alert.status != "retracted"
        ]
        if is_alive:
            rescored = state.with_alerts(change.current for change in changes if change)
            detail = "Blood was collected after the recorded death."
            cause = content_id("alive", score.id)
            changes += self._follow(rescored, cause, score.received_at, detail=detail)
        return _outcome(state.with_score(score), changes)

    def _on_timer(self, now: datetime, state: PatientAlerts) -> Result:
        """The state is written even if nothing is due, since that sets the timer again."""
        if state.waiting and state.waiting_until is None:
            # The wait starts now, since after a backlog the score's own time is long past.
            state = state.model_copy(update={"waiting_until": now + merges.LONGEST_WAIT})
        due = (
            t for t in state.alerts.values() if t.alert.escalates_at and t.alert.escalates_at <= now
        )
        outcome = _outcome(state, [self._lifecycle(state).escalate(each, now) for each in due])
        waited = state.waiting_until and state.waiting_until <= now
        return self._release(outcome) if waited else outcome

    def _on_alert_event(self, message: AboutAlert, state: PatientAlerts) -> Result:
        if survivor := state.moved.get(message.alert_id):
            forwarded = {"id": content_id(message.id, survivor), "patient": survivor}
            return Outcome(messages=[message.model_copy(update=forwarded)])
        current = state.alerts.get(message.alert_id)
        if isinstance(message, Acknowledgement):
            _check(message, current)
        if current is None or message.id in current.handled:
            return Outcome()
        if isinstance(message, DeliveryAttempted):
            return _outcome(state, [self._lifecycle(state).record(current, message)])
        seen = {sign for sign, at in current.seen_signs().items() if at <= message.seen_revision}
        if current.outcome_from(message):
            state = _with(state, state.circumstances.with_outcome(message, seen, self._known_for))
        if URGENCY[current.alert.action] >= URGENCY["order_coagulation"]:
            considered = {"apl_considered_at": message.at}
            state = _with(state, state.circumstances.model_copy(update=considered))
        change = self._lifecycle(state).acknowledge(current, message)
        others = self._follow(state.with_alerts([change.current]), message.id, message.at)
        return _outcome(state, [change, *others])

    def _on_patient_event(
        self, event: PatientEvent, state: PatientAlerts, via: tuple[Merge, ...] = ()
    ) -> Result:
        now = event.received_at
        if event.merged_into and event.merged_into != event.patient:
            return self._on_merge(event, state)
        if event.unlinked_from:
            return self._on_unlinking(event, state)
        if onward := merges.forwarded(state, event, via):
            return Outcome(state, [onward])
        outdated = event.historical or state.circumstances.is_overtaken(event)
        state = _with(state, state.circumstances.with_event(event, self._known_for))
        details = None if outdated else event.details
        return _outcome(state, self._follow(state, event.id, now, details=details))

    def _on_merge(self, event: PatientEvent, state: PatientAlerts) -> Result:
        if (merge := newer_merge(event, state.merge)) is None:
            return Outcome()
        state = _with(state, state.circumstances.with_event(event, self._known_for))
        state = state.model_copy(update={"merge": merge, "is_merged": True})
        at = event.received_at
        return merges.hand_over(state, merge.survivor, event.id, at, with_alerts=False)

    def _on_unlinking(self, event: PatientEvent, state: PatientAlerts) -> Result:
        """A leukaemia or a death may be the other person's, so it must silence nothing more."""
        is_merged = state.is_merged and not is_ended_by(state.merge, event)
        state = state.model_copy(update={"is_merged": is_merged, "circumstances": Circumstances()})
        detail = "Two records turned out to be of different patients."
        return _outcome(state, self._follow(state, event.id, event.received_at, detail=detail))

    def _on_arrival(self, message: AlertsMoved, state: PatientAlerts) -> Result:
        theirs = PatientAlerts.model_validate_json(message.state)
        state = merges.take_over(state, message, theirs)
        lifecycle, detail = self._lifecycle(state), "Two records of the patient were merged."
        arriving = [
            lifecycle.follow(each, message.id, message.at, patient=message.patient, detail=detail)
            for each in theirs.alerts.values()
        ]
        outcome = _outcome(state, [*self._follow(state, message.id, message.at), *arriving])
        awaited = {score.merged_from.key for score in state.waiting if score.merged_from}
        return self._release(outcome) if awaited <= state.merged_from else outcome

    def _release(self, outcome: Result) -> Result:
        """Goes on to the scores that were waiting."""
        assert outcome.state
        waiting, messages = outcome.state.waiting, list(outcome.messages)
        awaited = {score.merged_from.key for score in waiting if score.merged_from}
        done = {"waiting": (), "waiting_until": None}
        state = outcome.state.model_copy(
            update=done | {"merged_from": outcome.state.merged_from | awaited}
        )
        for score in waiting:
            if not state.is_stale(score):
                rescored = self._rescore(score, state)
                state = rescored.state or state
                messages += rescored.messages
        return Outcome(state.with_alerts([]), messages)

    def _follow(
        self, state: PatientAlerts, cause: str, now: datetime, **news: Any
    ) -> list[Change | None]:
        lifecycle = self._lifecycle(state)
        return [lifecycle.follow(each, cause, now, **news) for each in state.alerts.values()]

    def _lifecycle(self, state: PatientAlerts) -> Lifecycle:
        return replace(self.lifecycle, circumstances=state.circumstances)

    @property
    def _known_for(self) -> timedelta:
        return timedelta(days=self.lifecycle.policy.settings.known_leukaemia_days)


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
    return (
        content_id(plain, score.revision)
        if plain in state.alerts or plain in state.moved
        else plain
    )


def _check(acknowledgement: Acknowledgement, current: AlertState | None) -> None:
    if not acknowledgement.by.strip():
        raise InputError("An acknowledgement must name the person who gives it.")
    if current is None:
        raise InputError(f"There is no alert {acknowledgement.alert_id} to acknowledge.")


def _is_worth_keeping(event: PatientEvent) -> bool:
    """For a patient without alerts. A result may still arrive after they have left."""
    return bool(event.diagnoses) or event.what in ("discharged", "died", "merged")


def _with(state: PatientAlerts, circumstances: Circumstances) -> PatientAlerts:
    return state.model_copy(update={"circumstances": circumstances})


def _outcome(state: PatientAlerts, changes: Iterable[Change | None]) -> Result:
    made = [change for change in changes if change]
    return Outcome(
        state.with_alerts(change.current for change in made),
        [sent for change in made for sent in (change.current.alert, *change.notifications)],
    )

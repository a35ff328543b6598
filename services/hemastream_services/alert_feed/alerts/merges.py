"""Moves alerts, and what is known, from a merged record to the one that survives.

The two records have different keys, so this takes a message. The survivor's new score may
overtake that message, and then waits for it, or it would page again for the same results.
"""

from datetime import datetime, timedelta

from hemastream.labs.admissions.merge_order import is_oldest_of_a_circle
from hemastream.runtime.stages.stage import Outcome
from hemastream_schemas.alerts import AlertsMoved
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.merges import EventForwarded, Merge
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.alert_feed.alerts.circumstances import Circumstances
from hemastream_services.alert_feed.alerts.state import MAX_ADMISSIONS, PatientAlerts

LONGEST_WAIT = timedelta(seconds=30)
"""After this, a second page is better than a late one."""


def hand_over(
    state: PatientAlerts, survivor: Patient, cause: str, at: datetime, *, with_alerts: bool
) -> Outcome[PatientAlerts]:
    """Alerts go only once the scorer has moved their results, since no score of theirs follows."""
    assert state.patient
    leaving = state.alerts if with_alerts else {}
    message = AlertsMoved(
        id=content_id("alerts moved", cause),
        patient=survivor,
        merged_from=state.patient,
        with_alerts=with_alerts,
        state=PatientAlerts(alerts=leaving, circumstances=state.circumstances).model_dump_json(),
        at=at,
    )
    moved = state.moved | dict.fromkeys(leaving, survivor)
    left = {
        "alerts": {} if with_alerts else state.alerts,
        "circumstances": Circumstances(),
        "moved": dict(list(moved.items())[-MAX_ADMISSIONS:]),
    }
    return Outcome(state.model_copy(update=left).with_alerts([]), [message])


def take_over(state: PatientAlerts, message: AlertsMoved, theirs: PatientAlerts) -> PatientAlerts:
    arrived = {message.merged_from.key} if message.with_alerts else set()
    return state.model_copy(
        update={
            "circumstances": state.circumstances.joined_with(theirs.circumstances),
            "merged_from": state.merged_from | arrived,
            "moved": {name: to for name, to in state.moved.items() if name not in theirs.alerts},
        }
    )


def forwarded(
    state: PatientAlerts, event: PatientEvent, via: tuple[Merge, ...]
) -> EventForwarded | None:
    """None if the event belongs here. Its details reach the survivor's alerts with the score."""
    if not (state.is_merged and state.merge) or is_oldest_of_a_circle(state.merge, via):
        return None
    via = (*via, state.merge)
    return EventForwarded(
        id=content_id("event forwarded", via, event.id),
        patient=state.merge.survivor,
        via=via,
        event=event.model_copy(update={"details": None}),
    )


def must_wait(state: PatientAlerts, score: AdmissionScored) -> bool:
    """Later scores wait behind the first, since they rest on the same results."""
    awaited = score.merged_from and score.merged_from.key not in state.merged_from
    return bool(awaited or state.waiting)

"""The notifications that go with a revision of an alert."""

from collections.abc import Set
from datetime import datetime, tzinfo
from typing import NamedTuple

from hemastream_schemas.alerts import Alert, Notification, NotificationReason
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import content_id
from hemastream_services.alert_feed.alerts import history
from hemastream_services.alert_feed.alerts.state import AlertState
from hemastream_services.alert_feed.policy import Policy


class Change(NamedTuple):
    current: AlertState
    notifications: tuple[Notification, ...] = ()


def handled_as(alert: Alert) -> Action:
    """The action whose people and timer apply. Old results are no more urgent than a review."""
    return "leukaemia_review" if alert.days_old and alert.audience == "doctors" else alert.action


def notify(
    policy: Policy,
    current: AlertState,
    channels: Set[str],
    reason: NotificationReason,
    action: Action,
    merged_into: str | None = None,
    formerly: int | None = None,
) -> Change:
    alert = current.alert
    if policy.silent or alert.whereabouts == "died":
        channels = set()
    detailed = policy.settings.include_patient_details
    notifications = tuple(
        Notification(
            id=content_id("notification", alert.id, channel),
            alert_id=alert.alert_id,
            patient=alert.patient,
            channel=channel,
            reason=reason,
            revision=alert.revision,
            action=action,
            urgent=alert.status != "retracted" and policy.is_urgent(handled_as(alert)),
            escalations=alert.escalations,
            next_step=_next_step(alert),
            at=alert.events[-1].at,
            merged_into=merged_into,
            details=alert.details if detailed else None,
            values=_values(alert) if detailed else None,
            collected_at=_collected_at(alert, policy.settings.timezone) if detailed else None,
            raised_in=current.urgent_since,
            formerly_raised_in=formerly if channel in current.told else None,
        )
        for channel in sorted(channels)
    )
    told = frozenset() if alert.status == "retracted" else current.told | channels
    return Change(current.model_copy(update={"told": told}), notifications)


def _values(alert: Alert) -> dict[str, float]:
    """The newest, unless they are milder than those that decided the action."""
    latest = alert.latest
    return latest.values if latest and latest.action == alert.action else alert.assessment.values


def _collected_at(alert: Alert, timezone: tzinfo | None) -> dict[str, datetime]:
    """The values may come from several specimens. Of equal ones, the newest counts."""
    values = _values(alert)
    return {
        name: panel.collected_at.astimezone(timezone)
        for panel in alert.panels
        for name, value in panel.values.items()
        if panel.collected_at and values.get(name) == value
    }


def _next_step(alert: Alert) -> str:
    if alert.status == "retracted":
        return alert.next_step
    age = history.age(alert.days_old) if alert.days_old else ""
    left = history.WHEREABOUTS[alert.whereabouts] if alert.whereabouts else ""
    return " ".join(filter(None, [age, left, alert.next_step]))

"""What a notification says, to a person and to a program."""

from collections.abc import Mapping
from datetime import datetime

from hemastream.labs.values import FINDINGS, QUANTITIES, describe
from hemastream_schemas.alerts import Notification, NotificationReason
from hemastream_schemas.patients import PatientDetails
from hemastream_services.alert_feed.alerts.lifecycle import TITLES
from hemastream_services.alert_feed.delivery.channels.base import Notice

_PREFIXES: dict[NotificationReason, str] = {
    "raised": "",
    "updated": "Now less urgent: ",
    "escalated": "Not acknowledged: ",
    "retracted": "Retracted: ",
    "merged": "Continued in another alert: ",
}


# Fields are named one by one, so that a new field of the message cannot leak out.
_PUBLIC = {"schema_version", "id", "alert_id", "revision", "reason", "action", "urgent"}
_PUBLIC |= {"escalations", "next_step", "at", "merged_into"}
_OF_THE_PATIENT = {"patient", "details", "values", "collected_at"}


def of_notification(notification: Notification, console_url: str) -> Notice:
    title, alert_id = _title(notification), notification.alert_id
    link = f"{console_url.rstrip('/')}/alerts/{notification.merged_into or alert_id}"
    fields = _PUBLIC if notification.values is None else _PUBLIC | _OF_THE_PATIENT
    payload = notification.model_dump(mode="json", include=fields)
    return Notice(
        id=notification.id,
        title=title,
        text="\n".join([notification.next_step, *_details(notification), link]),
        payload=payload | {"title": title, "link": link},
        urgent=notification.urgent,
        alert_id=alert_id,
        raised_in=notification.raised_in,
        ends_incident=notification.reason in ("retracted", "merged"),
        formerly_raised_in=notification.formerly_raised_in,
    )


def _title(notification: Notification) -> str:
    calls = notification.urgent and notification.reason in ("raised", "escalated")
    heading = _PREFIXES[notification.reason] + TITLES[notification.action]
    return f"Hemastream{' URGENT' if calls else ''}: {heading}"


def _details(notification: Notification) -> list[str]:
    if notification.values is None:
        return []
    patient = notification.patient
    return [
        f"Patient: {patient.id} {patient.authority}".rstrip(),
        *_whereabouts(notification.details or PatientDetails()),
        *_dated_values(notification.values, notification.collected_at or {}),
    ]


def _dated_values(values: Mapping[str, float], collected_at: Mapping[str, datetime]) -> list[str]:
    """A line for each specimen, with what a microscopist saw first."""
    lines: dict[str, list[str]] = {}
    named = [name for name in QUANTITIES if name in values]
    for name in sorted(named, key=lambda name: name not in FINDINGS):
        time = collected_at.get(name)
        label = f"Collected {time:%Y-%m-%d %H:%M %z}: " if time else ""
        lines.setdefault(label, []).append(describe(name, values[name]))
    return [label + ", ".join(described) for label, described in lines.items()]


def _whereabouts(details: PatientDetails) -> list[str]:
    lines = {
        "Name": (details.name, f"born {details.born}" if details.born else ""),
        "Where": (details.site, details.ward, details.bed and f"bed {details.bed}"),
        "Call": (details.requester, details.call_back),
    }
    stated = {label: ", ".join(filter(None, parts)) for label, parts in lines.items()}
    # On one line each, so that a name cannot pass for another line of the page.
    return [f"{label}: {' '.join(text.split())}" for label, text in stated.items() if text]

"""What a notification says, to a person and to a program."""

from typing import Any

from hemastream.labs.values import QUANTITIES, describe
from hemastream_schemas.alerts import Notification, NotificationReason
from hemastream_schemas.assessments import Action

TITLES: dict[Action, str] = {
    "apl_alert": "APL suspected",
    "order_coagulation": "Possible leukaemia, order coagulation",
    "leukaemia_review": "Possible leukaemia, review the smear",
    "review_smear": "Abnormal results, for the bench",
    "none": "No action",
}
MERGED_STEP = "A late result joined two admissions. Act on the alert that carries on."
_PREFIXES: dict[NotificationReason, str] = {
    "raised": "",
    "updated": "Now less urgent: ",
    "escalated": "Not acknowledged: ",
    "retracted": "Retracted: ",
    "merged": "Continued in another alert: ",
}


def title(notification: Notification) -> str:
    calls = notification.urgent and notification.reason in ("raised", "escalated")
    heading = _PREFIXES[notification.reason] + TITLES[notification.action]
    return f"Hemastream{' URGENT' if calls else ''}: {heading}"


def text(notification: Notification, console_url: str) -> str:
    lines = [notification.next_step]
    if (values := notification.values) is not None:
        patient = notification.patient
        lines.append(f"Patient: {patient.id} {patient.authority}".rstrip())
        lines.append(
            ", ".join(describe(name, values[name]) for name in QUANTITIES if name in values)
        )
    return "\n".join([*lines, _link(notification, console_url)])


def payload(notification: Notification, console_url: str) -> dict[str, Any]:
    """Fields are named one by one, so that a new field of the message cannot leak out."""
    fields = {"schema_version", "id", "alert_id", "revision", "reason", "action", "urgent"}
    fields |= {"escalations", "next_step", "at", "merged_into"}
    if notification.values is not None:
        fields |= {"patient", "values"}
    shown = {"title": title(notification), "link": _link(notification, console_url)}
    return notification.model_dump(mode="json", include=fields) | shown


def _link(notification: Notification, console_url: str) -> str:
    return f"{console_url.rstrip('/')}/alerts/{notification.merged_into or notification.alert_id}"

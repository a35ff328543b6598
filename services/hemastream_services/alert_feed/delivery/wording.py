"""What a notice says, to a person and to a program."""

from hemastream.labs.values import FINDINGS, QUANTITIES, describe
from hemastream_schemas.alerts import Notification, NotificationReason
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import content_id
from hemastream_services.alert_feed.delivery.channels.base import Notice
from hemastream_services.alert_feed.watchdog.outages import Bulletin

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


_OUTAGE_TITLES = {
    "raised": "Hemastream FAULT: results may not be paged",
    "escalated": "Hemastream FAULT: results may still not be paged",
    "retracted": "Hemastream: the fault is over",
}
_OUTAGE_STEP = "Do not take silence as reassurance, and call whoever looks after Hemastream."
_RECOVERY_STEP = "Results are paged again. See the status page for any that could not be used."
# Fields are named one by one, so that a new field of the message cannot leak out.
_PUBLIC = {"schema_version", "id", "alert_id", "revision", "reason", "action", "urgent"}
_PUBLIC |= {"escalations", "next_step", "at", "merged_into"}


def of_notification(notification: Notification, console_url: str) -> Notice:
    title, alert_id = _title(notification), notification.alert_id
    link = f"{console_url.rstrip('/')}/alerts/{notification.merged_into or alert_id}"
    fields = _PUBLIC if notification.values is None else _PUBLIC | {"patient", "values"}
    payload = notification.model_dump(mode="json", include=fields)
    return Notice(
        id=notification.id,
        title=title,
        text="\n".join([notification.next_step, *_details(notification), link]),
        payload=payload | {"title": title, "link": link},
        urgent=notification.urgent,
        incident=_incident(alert_id, notification.raised_in),
        ends_incident=notification.reason in ("retracted", "merged"),
        former_incident=_former_incident(alert_id, notification.formerly_raised_in),
    )


def of_bulletin(bulletin: Bulletin, console_url: str) -> Notice:
    """The payload has an alert's fields, so that a webhook that pages for those does for this."""
    title, link = _OUTAGE_TITLES[bulletin.reason], f"{console_url.rstrip('/')}/status"
    step = _RECOVERY_STEP if bulletin.is_over else _OUTAGE_STEP
    faults = [f"{name}: {fault}" for name, fault in bulletin.faults.items()]
    notice_id = content_id("bulletin", bulletin.outage_id, bulletin.revision)
    payload = bulletin.model_dump(mode="json", include={"reason", "revision", "at", "faults"}) | {
        "schema_version": 1,
        "id": notice_id,
        "alert_id": bulletin.outage_id,
        "action": "check_system",
        "urgent": not bulletin.is_over,
        "escalations": bulletin.reminders,
        "next_step": step,
        "merged_into": None,
    }
    return Notice(
        id=notice_id,
        title=title,
        text="\n".join([step, *faults, link]),
        payload=payload | {"title": title, "link": link},
        urgent=not bulletin.is_over,
        incident=_incident(bulletin.outage_id, bulletin.raised_in),
        ends_incident=bulletin.is_over,
        former_incident=_former_incident(bulletin.outage_id, bulletin.formerly_raised_in),
    )


def _title(notification: Notification) -> str:
    calls = notification.urgent and notification.reason in ("raised", "escalated")
    heading = _PREFIXES[notification.reason] + TITLES[notification.action]
    return f"Hemastream{' URGENT' if calls else ''}: {heading}"


def _details(notification: Notification) -> list[str]:
    if (values := notification.values) is None:
        return []
    patient = notification.patient
    named = [name for name in QUANTITIES if name in values]
    findings_first = sorted(named, key=lambda name: name not in FINDINGS)
    return [
        f"Patient: {patient.id} {patient.authority}".rstrip(),
        ", ".join(describe(name, values[name]) for name in findings_first),
    ]


def _incident(alert_id: str, raised_in: int) -> str:
    """On-call services page once for a key, so an alert that re-opens needs a new one."""
    return f"{alert_id}-{raised_in}"


def _former_incident(alert_id: str, raised_in: int | None) -> str | None:
    return None if raised_in is None else _incident(alert_id, raised_in)

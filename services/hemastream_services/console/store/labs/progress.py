"""How far an alert has got, read from its history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sqlalchemy import Connection, select

from hemastream_schemas.alerts import Alert, AlertEvent, AlertOutcome, Decision
from hemastream_services.console.store.ordering import is_only_listed
from hemastream_services.console.store.tables import alert_events, alerts

NotReached = Literal["not_yet", "failing"]
History = list[tuple[int, AlertEvent]]
"""Each event with the revision that added it, the oldest first."""


@dataclass(frozen=True)
class Progress:
    decision: Decision | None
    """The latest outcome that anyone gave."""
    outcome: AlertOutcome | None
    """The one that holds. What was said before an alert opened again may no longer be true."""
    not_reached: NotReached | None
    """Set while it waits for a doctor, and no channel has taken its page."""

    @property
    def is_decided(self) -> bool:
        return self.outcome not in (None, "under_review")


def progress_of(connection: Connection, raised: Sequence[Alert]) -> dict[str, Progress]:
    theirs = alert_events.c.alert_id.in_([alert.alert_id for alert in raised])
    query = select(alert_events).where(theirs).order_by(alert_events.c.revision)
    histories: dict[str, History] = defaultdict(list)
    for row in connection.execute(query):
        histories[row.alert_id].append((row.revision, AlertEvent.model_validate_json(row.value)))
    return {alert.alert_id: _progress(alert, histories[alert.alert_id]) for alert in raised}


def outcomes_of(connection: Connection, admission_ids: Sequence[str]) -> dict[str, AlertOutcome]:
    """By admission, where its alert has an outcome that holds."""
    standing = alerts.c.admission_id.in_(admission_ids), alerts.c.status != "retracted"
    values = connection.scalars(select(alerts.c.value).where(*standing))
    raised = [Alert.model_validate_json(value) for value in values]
    progress = progress_of(connection, raised)
    return {
        alert.admission_id: outcome
        for alert in raised
        if (outcome := progress[alert.alert_id].outcome)
    }


def _progress(alert: Alert, history: History) -> Progress:
    decisions = (
        Decision(outcome=event.outcome, by=event.by, revision=revision)
        for revision, event in reversed(history)
        if event.outcome
    )
    decision = next(decisions, None)
    outcome = decision.outcome if decision else None
    holds = alert.status != "open" or outcome == "apl_confirmed"
    return Progress(decision, outcome if holds else None, _not_reached(alert, history))


def _not_reached(alert: Alert, history: History) -> NotReached | None:
    if alert.status != "open" or alert.audience == "bench" or is_only_listed(alert):
        return None
    # A notice that was written before the alert was last raised does not count, however late it
    # is delivered. Events of release 0.1.0 tell only when they were recorded.
    since_raised = {
        event.what
        for recorded_in, event in history
        if (event.notice_revision or recorded_in) >= alert.raised_in
    }
    if "delivered" in since_raised:
        return None
    return "failing" if "undelivered" in since_raised else "not_yet"

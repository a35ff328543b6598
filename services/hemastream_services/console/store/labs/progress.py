"""How far an alert has got, read from its history."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, select

from hemastream_schemas.alerts import Alert, AlertEvent, AlertOutcome, Decision
from hemastream_services.console.store.tables import alert_events

History = list[tuple[int, AlertEvent]]
"""Each event with the revision that added it, the oldest first."""


@dataclass(frozen=True)
class Progress:
    decision: Decision | None
    """The latest outcome that anyone gave."""
    outcome: AlertOutcome | None
    """The one that holds. What was said before an alert opened again may no longer be true."""


def progress_of(connection: Connection, alerts: Sequence[Alert]) -> dict[str, Progress]:
    theirs = alert_events.c.alert_id.in_([alert.alert_id for alert in alerts])
    query = select(alert_events).where(theirs).order_by(alert_events.c.revision)
    histories: dict[str, History] = defaultdict(list)
    for row in connection.execute(query):
        histories[row.alert_id].append((row.revision, AlertEvent.model_validate_json(row.value)))
    return {alert.alert_id: _progress(alert, histories[alert.alert_id]) for alert in alerts}


def _progress(alert: Alert, history: History) -> Progress:
    decisions = (
        Decision(outcome=event.outcome, by=event.by, revision=revision)
        for revision, event in reversed(history)
        if event.outcome
    )
    decision = next(decisions, None)
    outcome = decision.outcome if decision else None
    holds = alert.status != "open" or outcome == "apl_confirmed"
    return Progress(decision, outcome if holds else None)

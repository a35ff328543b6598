"""What alert-feed remembers about a patient."""

from collections.abc import Iterable
from typing import Self

from pydantic import Field

from hemastream.runtime.stages.stage import State
from hemastream_schemas.alerts import Alert
from hemastream_schemas.base import Record
from hemastream_schemas.scores import AdmissionScored

STAGE = "alert-feed"
MAX_QUIET_ALERTS = 32
"""For each patient. A quiet alert is one with no escalation timer running."""
MAX_ADMISSIONS = 128


class AlertState(Record):
    """An alert, and what is needed to revise it."""

    alert: Alert
    """The latest revision."""
    urgent_since: int = 0
    """The revision that an acknowledgement must have seen."""
    told: frozenset[str] = frozenset()
    """The channels that were paged, and so must be notified when it changes."""
    handled: tuple[str, ...] = ()
    """The ids of the latest acknowledgements and receipts, so that a repeat is ignored."""


class PatientAlerts(State):
    alerts: dict[str, AlertState] = Field(default_factory=dict)
    """By alert id, in the order in which they last changed."""
    revisions: dict[str, int] = Field(default_factory=dict)
    """Each admission's latest score, since scores may arrive out of order."""
    forgotten_revision: int = 0
    """A new alert's revisions start after this, in case it was raised before and dropped."""

    def is_stale(self, score: AdmissionScored) -> bool:
        return score.revision <= self.revisions.get(score.admission_id, 0)

    def with_score(self, score: AdmissionScored) -> Self:
        revisions = dict(self.revisions)
        for admission_id in (score.admission_id, *score.replaces):
            revisions[admission_id] = max(score.revision, revisions.pop(admission_id, 0))
        return self.model_copy(
            update={"revisions": dict(list(revisions.items())[-MAX_ADMISSIONS:])}
        )

    def with_alerts(self, changed: Iterable[AlertState]) -> Self:
        """An alert whose timer is running is never forgotten."""
        latest = {each.alert.alert_id: each for each in changed}
        alerts = {name: each for name, each in self.alerts.items() if name not in latest} | latest
        quiet = [name for name, each in alerts.items() if each.alert.escalates_at is None]
        forgotten = [alerts.pop(name).alert.revision for name in quiet[:-MAX_QUIET_ALERTS]]
        timers = filter(None, (each.alert.escalates_at for each in alerts.values()))
        return self.model_copy(
            update={
                "alerts": alerts,
                "due_at": min(timers, default=None),
                "forgotten_revision": max([self.forgotten_revision, *forgotten]),
            }
        )

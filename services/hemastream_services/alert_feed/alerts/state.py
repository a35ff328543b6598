"""What alert-feed remembers about a patient."""

from collections.abc import Iterable, Set
from typing import Self

from pydantic import AwareDatetime, Field

from hemastream.runtime.stages.stage import State
from hemastream_schemas.alerts import Acknowledgement, Alert, AlertOutcome, Decision
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.merges import Merge
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.alert_feed.alerts.circumstances import Circumstances
from hemastream_services.alert_feed.alerts.evidence import Sign, signs_in_values

STAGE = "alert-feed"
MAX_QUIET_ALERTS = 32
"""For each patient. A quiet alert is one with no escalation timer running."""
MAX_ADMISSIONS = 128
MAX_HANDLED_IDS = 64


class AlertState(Record):
    """An alert, and what is needed to revise it."""

    alert: Alert
    """The latest revision."""
    urgent_since: int = 0
    """The revision with which the channels were last paged."""
    told: frozenset[str] = frozenset()
    """The channels that were paged, and so must be notified when it changes."""
    handled: tuple[str, ...] = ()
    """The ids of the latest acknowledgements and receipts, so that a repeat is ignored."""
    signs: dict[Sign, int] | None = None
    """The revision that first showed each. Release 0.1.0 stored none."""
    decision: Decision | None = None
    """The latest outcome."""

    @property
    def is_reminding(self) -> bool:
        """Somebody was paged, and has not answered."""
        return bool(self.alert.escalates_at and self.told)

    def outcome_from(self, seen: Acknowledgement) -> AlertOutcome | None:
        """None if the outcome stays. Of two given at once the first stands, unless APL is found."""
        is_blind = self.decision and self.decision.would_be_lost_to(
            seen.outcome, seen.by, seen.seen_revision
        )
        stays = seen.keeps_outcome or (is_blind and seen.outcome != "apl_confirmed")
        return None if stays else seen.outcome

    def seen_signs(self) -> dict[Sign, int]:
        if self.signs is None:
            return dict.fromkeys(signs_in_values(self.alert.assessment), self.urgent_since)
        return self.signs

    def with_signs(self, signs: Set[Sign]) -> Self:
        """For its next revision."""
        new = dict.fromkeys(sorted(signs), self.alert.revision + 1)
        return self.model_copy(update={"signs": new | self.seen_signs()})

    def as_raised(self, *, paged: bool) -> Self:
        """A channel's incident keeps its key until a page replaces it."""
        revision = self.alert.revision
        alert = self.alert.model_copy(update={"raised_in": revision})
        since = self.urgent_since if self.told and not paged else revision
        return self.model_copy(update={"alert": alert, "urgent_since": since})

    def with_handled(self, message_id: str) -> Self:
        return self.model_copy(update={"handled": (*self.handled, message_id)[-MAX_HANDLED_IDS:]})


def blank(alert_id: str, score: AdmissionScored, revision: int) -> AlertState:
    """An alert before it is raised."""
    alert = Alert(
        id=alert_id,
        alert_id=alert_id,
        admission_id=score.admission_id,
        patient=score.patient,
        revision=revision,
        action="none",
        status="retracted",
        assessment=score.assessment,
        next_step="",
        historical=score.historical,
        raised_at=score.received_at,
        events=(),
    )
    return AlertState(alert=alert, signs={})


class PatientAlerts(State):
    alerts: dict[str, AlertState] = Field(default_factory=dict)
    """By alert id, in the order in which they last changed."""
    revisions: dict[str, int] = Field(default_factory=dict)
    """Each admission's latest score, since scores may arrive out of order."""
    forgotten_revision: int = 0
    """A new alert's revisions start after this, in case it was raised before and dropped."""
    circumstances: Circumstances = Field(default_factory=Circumstances)
    handled: tuple[str, ...] = ()
    """The ids of the latest messages about the patient, so that a repeat is ignored."""
    moved: dict[str, Patient] = Field(default_factory=dict)
    """Where each alert went when this record was merged into another."""
    merge: Merge | None = None
    """The latest merge of this record into another."""
    is_merged: bool = False
    """Whether that merge stands. If so, the record's events are forwarded."""
    merged_from: frozenset[str] = frozenset()
    """The keys of the records whose alerts have arrived here."""
    waiting: tuple[AdmissionScored, ...] = ()
    """Scores that have overtaken the alerts of a merged record."""
    waiting_until: AwareDatetime | None = None

    def with_handled(self, message_id: str) -> Self:
        return self.model_copy(update={"handled": (*self.handled, message_id)[-MAX_HANDLED_IDS:]})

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
        timers = [each.alert.escalates_at for each in alerts.values()]
        if self.waiting:
            timers.append(self.waiting_until or self.waiting[0].received_at)
        return self.model_copy(
            update={
                "alerts": alerts,
                "due_at": min(filter(None, timers), default=None),
                "forgotten_revision": max([self.forgotten_revision, *forgotten]),
            }
        )

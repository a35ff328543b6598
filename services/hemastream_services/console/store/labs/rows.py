"""The rows that `--json` prints and the API returns."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from typing import Self, TypeVar

from sqlalchemy import Connection

from hemastream_schemas.alerts import Alert, AlertOutcome, AlertStatus, Unpaged
from hemastream_schemas.assessments import Action, AplStatus, Subtype
from hemastream_schemas.base import Record
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store.labs.progress import outcomes_of, progress_of

ROWS_PER_QUERY = 500
"""A command lists everything, and a database limits the values in one query."""

T = TypeVar("T")


class _Assessed(Record):
    id: str
    admission_id: str
    patient_id: str
    authority: str
    patient_key: str
    visit: str | None
    revision: int
    action: Action
    apl: AplStatus
    probabilities: dict[Subtype, float] | None
    outlier: bool
    values: dict[str, float]
    reasons: tuple[str, ...]
    notes: tuple[str, ...]
    model: str
    historical: bool
    context: tuple[str, ...]
    details: PatientDetails | None
    collected_at: datetime | None
    outcome: AlertOutcome | None
    """What a person found, as long as it holds. It outranks `action`."""

    @classmethod
    def _of(
        cls, message: Alert | AdmissionScored, row_id: str, outcome: AlertOutcome | None
    ) -> Self:
        names = {
            "id": row_id,
            "patient_id": message.patient.id,
            "authority": message.patient.authority,
            "patient_key": message.key,
            "outcome": outcome,
        }
        return cls.model_validate(vars(message.assessment) | vars(message) | names)


class AlertRow(_Assessed):
    """An alert. `id` is the alert's."""

    status: AlertStatus
    escalations: int
    next_step: str
    raised_at: datetime
    unpaged: Unpaged | None

    @classmethod
    def of_each(cls, connection: Connection, alerts: Iterable[Alert]) -> Iterator[Self]:
        for batch in _batches(alerts):
            progress = progress_of(connection, batch)
            for alert in batch:
                yield cls._of(alert, alert.alert_id, progress[alert.alert_id].outcome)


class ScoreRow(_Assessed):
    """An admission's latest score. `id` is the admission's."""

    received_at: datetime

    @classmethod
    def of_each(cls, connection: Connection, scores: Iterable[AdmissionScored]) -> Iterator[Self]:
        for batch in _batches(scores):
            outcomes = outcomes_of(connection, [score.admission_id for score in batch])
            for score in batch:
                yield cls._of(score, score.admission_id, outcomes.get(score.admission_id))


def _batches(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    while batch := list(islice(rest, ROWS_PER_QUERY)):
        yield batch

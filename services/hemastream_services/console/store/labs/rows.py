"""The rows that `--json` prints and the API returns."""

from datetime import datetime
from typing import Self

from hemastream_schemas.alerts import Alert, AlertStatus, Unpaged
from hemastream_schemas.assessments import Action, AplStatus, Subtype
from hemastream_schemas.base import Record
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.scores import AdmissionScored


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

    @classmethod
    def _of(cls, message: Alert | AdmissionScored, row_id: str) -> Self:
        names = {
            "id": row_id,
            "patient_id": message.patient.id,
            "authority": message.patient.authority,
            "patient_key": message.key,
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
    def of(cls, alert: Alert) -> Self:
        return cls._of(alert, alert.alert_id)


class ScoreRow(_Assessed):
    """An admission's latest score. `id` is the admission's."""

    received_at: datetime

    @classmethod
    def of(cls, score: AdmissionScored) -> Self:
        return cls._of(score, score.admission_id)

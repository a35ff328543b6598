"""An admission's score."""

from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, Field

from hemastream_schemas.assessments import Action, AplStatus, Assessment
from hemastream_schemas.base import Message, Patient, Record
from hemastream_schemas.patients import PatientDetails
from hemastream_schemas.results import ResultStatus

URGENCY: dict[Action, int] = {
    "none": 0,
    "review_smear": 1,
    "leukaemia_review": 2,
    "order_coagulation": 3,
    "apl_alert": 4,
}


class DatedPanel(Record):
    """What was measured on one specimen, as it stands now."""

    collected_at: AwareDatetime | None
    values: dict[str, float]
    comparators: dict[str, str] = Field(default_factory=dict)
    statuses: dict[str, ResultStatus] = Field(default_factory=dict)
    """Of the values that are not final. A cancelled one is named here, and has no value."""
    scored: tuple[str, ...] = ()
    """Those of its values that the admission's assessment rests on."""


class LatestView(Record):
    """What the admission's newest results say, when earlier ones decided its assessment."""

    collected_at: AwareDatetime | None
    values: dict[str, float]
    apl: AplStatus
    action: Action
    rules: tuple[str, ...] = ()
    alert_score: float = 0


class AdmissionScored(Message):
    kind: Literal["admission_scored"] = "admission_scored"
    admission_id: str
    patient: Patient
    visit: str | None = None
    revision: int
    """Rises with each change, across the patient's admissions. An admission's highest counts."""
    assessment: Assessment
    collected_at: AwareDatetime | None = None
    details: PatientDetails | None = None
    panels: tuple[DatedPanel, ...] = ()
    """The specimens behind the assessment and the latest few, oldest first."""
    latest: LatestView | None = None
    merged_into: Patient | None = None
    """This record was merged into another, whose admission carries on."""
    unmerged: bool = False
    """This record was once merged into another, and stands by itself again."""
    merged_from: Patient | None = None
    """The record whose results have just been moved here. Its admissions are in `replaces`."""
    historical: bool = False
    received_at: AwareDatetime
    """When the result, or the news of the patient, that made this revision arrived."""
    result_received_at: AwareDatetime | None = None
    """When the admission's last result arrived, if that was earlier."""
    replaces: tuple[str, ...] = ()
    """Former admissions that a late result has made part of this one. Their scores are void."""
    never_alerted: bool = False
    """No score of this patient has called for action so far, this one included."""

    @property
    def last_result_at(self) -> datetime:
        return self.result_received_at or self.received_at

    @property
    def key(self) -> str:
        return self.patient.key

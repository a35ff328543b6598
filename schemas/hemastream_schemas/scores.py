"""An admission's score."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.assessments import Action, Assessment
from hemastream_schemas.base import Message, Patient

URGENCY: dict[Action, int] = {
    "none": 0,
    "review_smear": 1,
    "leukaemia_review": 2,
    "order_coagulation": 3,
    "apl_alert": 4,
}


class AdmissionScored(Message):
    kind: Literal["admission_scored"] = "admission_scored"
    admission_id: str
    patient: Patient
    visit: str | None = None
    revision: int
    """Rises with each change, across the patient's admissions. An admission's highest counts."""
    assessment: Assessment
    collected_at: AwareDatetime | None = None
    historical: bool = False
    received_at: AwareDatetime
    """When the result that made this revision arrived."""
    replaces: tuple[str, ...] = ()
    """Former admissions that a late result has made part of this one. Their scores are void."""
    never_alerted: bool = False
    """No score of this patient has called for action so far, this one included."""

    @property
    def key(self) -> str:
        return self.patient.key

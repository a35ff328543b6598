"""An admission's score."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.assessments import Assessment
from hemastream_schemas.base import Message, Patient


class AdmissionScored(Message):
    kind: Literal["admission_scored"] = "admission_scored"
    admission_id: str
    patient: Patient
    visit: str | None = None
    revision: int
    """Rises with each change. The highest is the admission's score."""
    assessment: Assessment
    collected_at: AwareDatetime | None = None
    historical: bool = False
    received_at: AwareDatetime
    """When the result that made this revision arrived."""

    @property
    def key(self) -> str:
        return self.patient.key

"""Blood results as they arrive, in canonical units."""

from typing import Literal

from pydantic import AwareDatetime

from hemastream_schemas.base import Message, Patient, Record
from hemastream_schemas.patients import PatientDetails

Analyte = Literal[
    "WBC_G_L",
    "Hb_g_L",
    "MCV_fL",
    "MCHC_g_L",
    "Platelets_G_L",
    "ANC_G_L",
    "ANC_percent",
    "Lymphocytes_G_L",
    "Lymphocytes_percent",
    "Monocytes_G_L",
    "Monocytes_percent",
    "Blasts_percent",
    "PT_percent",
    "PT_s",
    "INR",
    "Fibrinogen_g_L",
    "LDH_UI_L",
    "Promyelocytes_percent",
    "Blasts_G_L",
    "Promyelocytes_G_L",
]
"""Each name ends in its unit. `G_L` is 10^9/L."""

Finding = Literal["Auer_rods", "No_clot", "Specimen_rejected", "Count_unusable", "Count_cancelled"]
"""A yes (1) or no (0) about a specimen, which is corrected and cancelled as an analyte is."""

ResultStatus = Literal["preliminary", "final", "corrected", "cancelled"]


class Observation(Record):
    analyte: Analyte | Finding
    value: float | None
    """None when cancelled. With a comparator, the bound."""
    comparator: Literal["<", "<=", ">", ">="] | None = None
    status: ResultStatus = "final"
    specimen: str = ""
    """With `analyte`, what a correction or cancellation refers to."""
    source_id: str = ""
    """The sender's own id for this one result, which each of its versions repeats."""
    collected_at: AwareDatetime | None = None
    issued_at: AwareDatetime | None = None
    sent_at: AwareDatetime | None = None
    """When its message was made. A resend changes this, and not `issued_at`."""
    note: str = ""
    """How the value was converted, if the reader should know."""


class LabResult(Message):
    """One HL7 message, FHIR delivery or table row, for one patient."""

    kind: Literal["lab_result"] = "lab_result"
    patient: Patient
    visit: str | None = None
    age: float | None = None
    details: PatientDetails | None = None
    observations: tuple[Observation, ...]
    left_out: tuple[str, ...] = ()
    """A sentence for each value that could not be used."""
    historical: bool = False
    """Imported from the past: scored and listed, but nobody is paged."""
    received_at: AwareDatetime

    @property
    def key(self) -> str:
        return self.patient.key

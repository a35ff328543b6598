"""What report-composer remembers about a case."""

from pydantic import AwareDatetime

from hemastream.runtime.stages.stage import State
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.orders import OrderedCase
from hemastream_schemas.reports import Report


class LastSigned(Record):
    number: int
    revision: int


class ReportState(State):
    report: Report | None = None
    """The latest revision. An order may come before the first."""
    ordered: OrderedCase | None = None
    joined_revision: int = 0
    """tile-qc's number for the tubes in it. Reviews take the report's own number beyond that."""
    signed: LastSigned | None = None
    reviewed_at: AwareDatetime | None = None
    """Of the last review that was handled."""
    reviewed_patient_key: str | None = None
    """Whom that review was about. A withdrawn tube can make the case another patient's."""

    @classmethod
    def around(cls, report: Report, earlier: "ReportState | None" = None) -> "ReportState":
        """For a report that was made with no state, as by release 0.1.0."""
        signed = report.sign_out
        return cls(
            report=report,
            ordered=earlier and earlier.ordered,
            patient=report.patient,
            joined_revision=report.basis,
            signed=signed and LastSigned(number=signed.number, revision=report.revision),
            reviewed_at=signed and signed.at,
        )

    def is_about(self, patient: Patient | None) -> bool:
        """Whether the last review may be of this patient."""
        return patient is None or self.reviewed_patient_key in (None, patient.key)

"""What report-composer remembers about a case."""

from pydantic import AwareDatetime

from hemastream.runtime.stages.stage import State
from hemastream_schemas.orders import OrderedCase
from hemastream_schemas.reports import Report


class ReportState(State):
    report: Report | None = None
    """The latest revision. An order may come before the first."""
    ordered: OrderedCase | None = None
    joined_revision: int = 0
    """tile-qc's number for the tubes in it. Reviews take the report's own number beyond that."""
    signed: Report | None = None
    """The revision that the next signature amends."""
    signatures: int = 0
    reviewed_at: AwareDatetime | None = None
    """Of the last review that was handled."""

    @classmethod
    def around(cls, report: Report, earlier: "ReportState | None" = None) -> "ReportState":
        """For a report that was made with no state, as by release 0.1.0."""
        return cls(
            ordered=earlier and earlier.ordered,
            joined_revision=report.basis,
            reviewed_at=report.sign_out and report.sign_out.at,
        ).after(report)

    def after(self, report: Report) -> "ReportState":
        changes: dict[str, object] = {"report": report, "patient": report.patient or self.patient}
        if report.sign_out:
            changes["signed"] = None if report.sign_out.misfiled else report
            changes["signatures"] = report.sign_out.number
        return self.model_copy(update=changes)

    def is_other_patients(self, report: Report) -> bool:
        """Whether it names another patient than the case last did."""
        new, known = report.filed_under, (self.patient, self.signed and self.signed.filed_under)
        return new is not None and any(each and not each.may_be(new) for each in known)

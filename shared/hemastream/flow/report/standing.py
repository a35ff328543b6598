"""How a review stands to a report: it confirms it, overrules it, or was of an earlier one."""

from dataclasses import dataclass

from hemastream.flow.committee.labels import NC, class_of
from hemastream.flow.report.wording import label_of
from hemastream_schemas.diagnoses import Diagnosis
from hemastream_schemas.reports import Report


@dataclass(frozen=True)
class Standing:
    label: str | None
    """The model's, in the report."""
    diagnosis: str | None
    """The latest reviewer's. None if they rejected the sample."""
    reopened: bool
    """The report came after the review."""
    misfiled: bool = False

    @classmethod
    def of(cls, report: Report) -> "Standing | None":
        if report.review is None:
            return None
        called = report.unreviewed().diagnosis
        label = called.label if called else None
        misfiled = report.sign_out is not None and report.sign_out.misfiled
        return cls(label, report.review.diagnosis, report.review.revision < report.basis, misfiled)

    @property
    def confirmed(self) -> bool:
        if self.reopened or self.label is None or self.diagnosis is None:
            return False
        return class_of(self.diagnosis) == class_of(self.label)

    @property
    def rejected(self) -> bool:
        return not self.reopened and self.diagnosis is None

    @property
    def finding(self) -> str:
        if self.reopened:
            said = f"found {self.diagnosis}" if self.diagnosis else "rejected the sample"
            return f"Needs review again: the review of an earlier report {said}"
        if self.misfiled:
            return "Cancelled: the sample may not belong to this patient or order"
        if self.diagnosis is None:
            return "Sample rejected on review: no result"
        verb = "Confirmed" if self.confirmed else "Corrected" if self.label else "Diagnosed"
        return f"{verb} on review: {self.diagnosis}"

    @property
    def introduction(self) -> str:
        """Leads from the `finding` to the report's own words."""
        return "The new report, not yet reviewed, says" if self.reopened else "The report said"


def label_for(typed: str, called: Diagnosis | None) -> str:
    """A diagnosis that is spelt out gets its label, so that training sees one class."""
    if called and called.normal and class_of(label_of(typed)) == NC:
        return called.label
    return label_of(typed)

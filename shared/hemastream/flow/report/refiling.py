"""A case that becomes another patient's: its new report, and cancelling the signed one."""

from datetime import datetime

from hemastream.flow.report.sign_out import with_review
from hemastream_schemas.base import content_id
from hemastream_schemas.reports import Report
from hemastream_schemas.reviews import SignOut

OTHER_PATIENT_BEFORE = "This case was first filed under another patient. Check whose sample it is."


def with_patient_since(report: Report, revision: int) -> Report:
    """For an unreviewed report."""
    changes: dict[str, object] = {"patient_since": revision}
    if revision > 1 and OTHER_PATIENT_BEFORE not in report.cautions:
        changes["cautions"] = (OTHER_PATIENT_BEFORE, *report.cautions)
        changes["review_reasons"] = (*report.review_reasons, "other_patient_before")
    return report.model_copy(update=changes)


def is_filed_with(report: Report, signed: Report) -> bool:
    """Whether a receiver would know `report` for an amendment of the same patient's `signed`."""
    return bool((report.patient or not signed.patient) and (report.order or not signed.order))


def cancellation(signed: Report, after: int, at: datetime) -> Report:
    """It follows revision `after`, and keeps the patient and order by which `signed` was filed."""
    assert signed.sign_out
    sign_out = SignOut(
        revision=signed.revision,
        signatory="Hemastream",
        at=max(at, signed.sign_out.at),
        diagnosis=None,
        status="cancelled",
        number=signed.sign_out.number + 1,
        replaces=signed.revision,
        misfiled=True,
    )
    numbered = {
        "id": content_id("cancellation", signed.id),
        "revision": after + 1,
        "replaces": after,
        "based_on": signed.basis,
    }
    return with_review(signed.model_copy(update=numbered), sign_out)

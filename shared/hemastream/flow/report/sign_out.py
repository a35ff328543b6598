"""Puts a review into a report, and words where a revision stands: signed, unsigned, superseded."""

from datetime import UTC, datetime

from hemastream.flow.committee.labels import CLL_LIKE, NC, class_of
from hemastream.flow.report import overview_wording, wording
from hemastream.flow.report.clone_count import without_threshold
from hemastream.flow.report.diagnosis_list import spelt_out
from hemastream.flow.report.ordering import order_cautions
from hemastream.flow.report.standing import Standing
from hemastream_schemas.reports import AutomaticReading, Report
from hemastream_schemas.reviews import Review, SignOut

_NOTHING_MEASURED = {
    "overview": None,
    "phenotype": (),
    "light_chains": None,
    "matutes": (),
    "clone_count": None,
}


def with_review(report: Report, review: Review) -> Report:
    """The review becomes the result. What it replaces moves to `automatic`, out of harm's way."""
    reading = report.unreviewed()
    kept = AutomaticReading(
        **{name: getattr(reading, name) for name in AutomaticReading.model_fields}
    )
    field = "sign_out" if isinstance(review, SignOut) else "unsigned_review"
    reviewed = reading.model_copy(update={field: review, "automatic": kept})
    standing = Standing.of(reviewed)
    assert standing
    result = _reopened(reading) if standing.reopened else _settled(reading, standing)
    details = _details(reading, standing)
    words = {
        "headline": standing.finding,
        "summary_details": details,
        "summary": f"{standing.finding}. {details}".rstrip(),
    }
    notices = {"superseded_by": report.superseded_by, "pending_review": report.pending_review}
    return reviewed.model_copy(update=result | words | notices)


def _reopened(reading: Report) -> dict[str, object]:
    return {"review_reasons": (*reading.review_reasons, "reviewed_before")}


def _settled(reading: Report, standing: Standing) -> dict[str, object]:
    result: dict[str, object] = {
        "diagnosis": reading.diagnosis if standing.confirmed else None,
        "cautions": (*order_cautions(reading), *reading.problems),
        "review_reasons": (),
    }
    if standing.diagnosis is None:
        return result | _NOTHING_MEASURED
    if reading.overview:
        result["overview"] = reading.overview.model_copy(update={"differential": ()})
    if class_of(standing.diagnosis) == NC:
        result["clone_count"] = None
    elif reading.clone_count and class_of(standing.diagnosis) != CLL_LIKE:
        result["clone_count"] = without_threshold(reading.clone_count)
    return result


def _details(reading: Report, standing: Standing) -> str:
    if standing.reopened:
        return f"{standing.introduction}: {reading.summary}"
    if standing.diagnosis is None:
        return ""
    name = spelt_out(standing.diagnosis)
    sentences = [f"{name}."] if name != standing.diagnosis else []
    if standing.confirmed:
        sentences.append(wording.details_of(reading))
    elif class_of(standing.diagnosis) == NC and reading.overview:
        sentences.append(f"{overview_wording.limits(reading.overview)}.")
    return " ".join(filter(None, sentences))


def advice(report: Report) -> str:
    """Who answers for the result; or, until somebody does, how far it can be trusted."""
    review = report.review
    if review is None:
        return wording.trust_and_advice(report)
    if report.sign_out and report.sign_out.misfiled:
        return f"Cancelled automatically, {moment(review.at)}. Do not use the earlier result."
    if report.sign_out:
        return f"Signed out by {review.signatory}, {moment(review.at)}."
    if review.revision < report.basis:
        return "A haematologist must review this case again."
    return f"Reviewed by {review.signatory}, {moment(review.at)}, but not signed out."


def status(report: Report) -> str:
    signed = report.sign_out
    if signed is None:
        return "Preliminary, not signed out"
    earlier = f", in place of signed revision {signed.replaces}" if signed.replaces else ""
    return f"{signed.status.capitalize()} report{earlier}"


def revision(report: Report) -> str:
    if report.replaces is not None:
        return f"Revision {report.revision}, replacing revision {report.replaces}"
    return f"Revision {report.revision}{', replacing earlier ones' if report.revision > 1 else ''}"


def warning(report: Report) -> str:
    """Why this revision must no longer be used, or nothing."""
    if report.superseded_by is not None:
        return f"Superseded by revision {report.superseded_by}. Do not use this revision."
    if review := report.pending_review:
        said = f"found {review.diagnosis}" if review.diagnosis else "rejected the sample"
        return (
            f"About to be superseded: {review.signatory} has reviewed this case and {said}. "
            "That review is not signed out yet."
        )
    return ""


def moment(at: datetime) -> str:
    return f"{at.astimezone(UTC):%Y-%m-%d %H:%M} UTC"

"""Puts a case's order on its report, unless it may be another patient's."""

from hemastream.flow.report.clone_count import clone_count
from hemastream_schemas.base import Patient
from hemastream_schemas.orders import Order, OrderedCase
from hemastream_schemas.reports import Report

OTHER_PATIENT = (
    "The order with this case’s number is for another patient than its tubes. "
    "It was not used. Check whose sample this is."
)
CANCELLED = "The laboratory system has cancelled this case’s order."
CHANGED = "The order or its blood count has changed since this case was reviewed."


def is_for(order: Order, patient: Patient | None) -> bool:
    """Whether it can be for the tubes' patient."""
    return order.patient is not None and (patient is None or patient.may_be(order.patient))


def with_order(
    report: Report, ordered: OrderedCase | None, *, after_review: bool = False
) -> Report:
    """An unreviewed report with this order in place of any other. Its id and page stay."""
    if ordered is None or report.status == "conflict":
        return report
    report = _without_order(report)
    order, conflict = ordered.order, ordered.conflict
    # A tube that names the patient may get here before the matcher has seen it.
    if order and not is_for(order, report.patient):
        order, conflict = None, OTHER_PATIENT
    counted = order and clone_count(report.overview, order)
    if order and not counted:
        order = order.model_copy(update={"count": None, "no_count": ""})
    changes: dict[str, object] = {
        "order": order,
        "order_conflict": conflict,
        "clone_count": counted,
    }
    if order and report.patient is None:
        changes |= {"patient": order.patient, "patient_from_order": True}
    report = report.model_copy(update=changes)
    if cautions := order_cautions(report) + ((CHANGED,) if after_review else ()):
        reasons = (*report.review_reasons, "order")
        doubts = {"cautions": (*cautions, *report.cautions), "review_reasons": reasons}
        return report.model_copy(update=doubts)
    return report


def order_cautions(report: Report) -> tuple[str, ...]:
    """These stay in a report that is signed all the same."""
    if report.order and report.order.cancelled:
        return (CANCELLED,)
    return (report.order_conflict,) if report.order_conflict else ()


def _without_order(report: Report) -> Report:
    own = {*order_cautions(report), CHANGED}
    changes = {
        "patient": None if report.patient_from_order else report.patient,
        "patient_from_order": False,
        "cautions": tuple(each for each in report.cautions if each not in own),
        "review_reasons": tuple(each for each in report.review_reasons if each != "order"),
    }
    return report.model_copy(update=changes)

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


def is_for(order: Order, patient: Patient | None) -> bool:
    """Whether it can be for the tubes' patient. A cytometer seldom knows the id's authority."""
    if order.patient is None or patient is None:
        return order.patient is not None
    authorities = {order.patient.authority, patient.authority} - {""}
    return order.patient.id == patient.id and len(authorities) < 2


def with_order(report: Report, ordered: OrderedCase | None) -> Report:
    """`report` is as the tubes alone make it. Its id and page are left to the caller."""
    if ordered is None or report.status == "conflict":
        return report
    order, conflict = ordered.order, ordered.conflict
    # A tube that names the patient may get here before the matcher has seen it.
    if order and not is_for(order, report.patient):
        order, conflict = None, OTHER_PATIENT
    counted = order and clone_count(report.overview, order)
    if order and not counted:  # Or a blood count that it has no use for would make a revision.
        order = order.model_copy(update={"count": None, "no_count": ""})
    caution = CANCELLED if order and order.cancelled else conflict
    changes = {
        "order": order,
        "order_conflict": conflict,
        "clone_count": counted,
        "patient": report.patient or (order and order.patient),
        "cautions": (caution, *report.cautions) if caution else report.cautions,
        "review_reasons": (*report.review_reasons, "order") if caution else report.review_reasons,
    }
    return report.model_copy(update=changes)

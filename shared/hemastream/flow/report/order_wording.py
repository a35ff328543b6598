"""An order as the report's page and the console show it."""

from hemastream.flow.report.clone_count import clone_share
from hemastream_schemas.reports import Report


def order_lines(report: Report) -> list[tuple[str, str]]:
    """A label and a text for each thing that the order states."""
    order = report.order
    if order is None:
        return []
    numbers = {
        "accession": order.accession_number,
        "filler": order.filler_number,
        "placer": order.placer_number,
        "specimen": order.specimen_number,
    }
    listed = ", ".join(f"{kind} {number}" for kind, number in numbers.items() if number)
    lines = {
        "Name": order.name,
        "Born": f"{order.born:%Y-%m-%d}" if order.born else "",
        "Sex": order.sex or "",
        "Specimen": order.specimen_type or "not stated",
        "Collected": f"{order.collected_at:%Y-%m-%d %H:%M %Z}" if order.collected_at else "",
        "Requester": order.requester,
        "Test": order.test_name or order.test_code,
        "Cancelled order" if order.cancelled else "Order": listed or ", ".join(order.numbers),
    }
    return [(label, text) for label, text in lines.items() if text]


def clone_count_statement(report: Report) -> str:
    """Blank if there is no clone of B cells."""
    if report.clone_count:
        return report.clone_count.statement
    # A signatory who calls the case normal takes the count out, and needs no excuse for it.
    is_wanting = clone_share(report.overview) and not (report.order or report.review)
    return "Not given: no order has been matched to this case." if is_wanting else ""


def as_shown(report: Report) -> tuple[object, ...]:
    """All that a reader sees of the order. Any other change is worth no revision."""
    return report.patient, order_lines(report), report.order_conflict, report.clone_count

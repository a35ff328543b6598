"""A stored report in other forms."""

from collections.abc import Sequence
from pathlib import Path

from hemastream.errors import InputError
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report.exports.fhir import Json, to_fhir
from hemastream.flow.report.exports.pdf import to_pdf
from hemastream.flow.report.page.frame import reissued_page
from hemastream.flow.report.sign_out import warning, with_review
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources


def as_read(report: Report) -> Report:
    """A review of release 0.1.0 is in no stored report, but a reader must still meet it first."""
    if report.unsigned_review and not report.automatic:
        return with_review(report, report.unsigned_review)
    return report


def page_of(resources: Resources, report: Report) -> str:
    """As it was stored, unless there is more to say of it since."""
    page, read = resources.event_store.get(report.html).decode(), as_read(report)
    return page if read is report and not warning(report) else reissued_page(page, read)


def fhir_of(resources: Resources, report: Report) -> Json:
    return to_fhir(as_read(report), page_of(resources, report))


def pdf_of(resources: Resources, report: Report, fonts: Sequence[Path]) -> bytes:
    return to_pdf(report, page_of(resources, report), fonts)


def prepare_tube(resources: Resources, report: Report, tube: str) -> tuple[FlowModel, PreparedCase]:
    """One tube, as the model that scored the case saw it."""
    if report.model is None:
        raise InputError("No model scored this case, so it has no populations to show.")
    model = resources.models.flow_model(report.model)
    named = {model.panel.recognise(stored.description): stored for stored in report.tubes}
    if tube not in named:
        raise InputError(f"The case has no tube {tube}, only {', '.join(filter(None, named))}.")
    return model, model.prepare([resources.load_tube(named[tube])])

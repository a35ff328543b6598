"""A stored report in other forms."""

from hemastream.errors import InputError
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report.exports.fhir import Json, to_fhir
from hemastream.flow.report.page.layout import below_review
from hemastream.flow.report.standing import Standing
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.console.store.flow.reviews import standing_of


def page_of(resources: Resources, report: Report) -> str:
    """A review goes above the report, so that no printout lacks it."""
    return _page(resources, report, _reviewed(resources, report))


def fhir_of(resources: Resources, report: Report) -> Json:
    reviewed = _reviewed(resources, report)
    return to_fhir(report, _page(resources, report, reviewed), reviewed)


def _page(resources: Resources, report: Report, reviewed: Standing | None) -> str:
    page = resources.event_store.get(report.html).decode()
    return below_review(page, report, reviewed) if reviewed else page


def _reviewed(resources: Resources, report: Report) -> Standing | None:
    with resources.database.read() as connection:
        return standing_of(connection, report)


def prepare_tube(resources: Resources, report: Report, tube: str) -> tuple[FlowModel, PreparedCase]:
    """One tube, as the model that scored the case saw it."""
    if report.model is None:
        raise InputError("No model scored this case, so it has no populations to show.")
    model = resources.models.flow_model(report.model)
    named = {model.panel.recognise(stored.description): stored for stored in report.tubes}
    if tube not in named:
        raise InputError(f"The case has no tube {tube}, only {', '.join(filter(None, named))}.")
    return model, model.prepare([resources.load_tube(named[tube])])

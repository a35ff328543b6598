"""A stored report in other forms, and reviewed cases as a cohort to train on."""

import io
from collections.abc import Iterator

from hemastream.errors import InputError
from hemastream.flow.fcs import tube_to_fcs
from hemastream.flow.model import FlowModel
from hemastream.flow.preparation.levels import PreparedCase
from hemastream.flow.report.exports.fcs import as_linear
from hemastream.flow.report.exports.fhir import Json, to_fhir
from hemastream.flow.report.page.layout import below_review
from hemastream.flow.report.standing import Standing
from hemastream.tables import write_csv
from hemastream_schemas.reports import Report
from hemastream_services.common.resources import Resources
from hemastream_services.console.store.flow.cases import find_report
from hemastream_services.console.store.flow.reviews import accepted_cases, standing_of

File = tuple[str, bytes]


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


def training_files(resources: Resources) -> Iterator[File]:
    """Each accepted case's tubes, then `manifest.csv`, and `left-out.csv` if any case was."""
    with resources.database.read() as connection:
        accepted = accepted_cases(connection)
    listed: list[tuple[str, ...]] = []
    left_out: list[tuple[str, ...]] = []
    for key, revision, diagnosis in accepted:
        with resources.database.read() as connection:
            report = find_report(connection, key, revision)
        if report is None:
            continue  # It was erased meanwhile.
        try:
            files = _tube_files(resources, report)
        except InputError as error:
            left_out.append((report.case_id, str(error)))
            continue
        yield from files.values()
        listed += [(report.case_id, tube, name, diagnosis) for tube, (name, _) in files.items()]
    yield "manifest.csv", _csv(("case_id", "tube", "file", "diagnosis"), listed)
    if left_out:
        yield "left-out.csv", _csv(("case_id", "reason"), left_out)


def _tube_files(resources: Resources, report: Report) -> dict[str, File]:
    """By tube name. A case that no model knew is kept: that is how a first model is trained."""
    if report.status not in ("complete", "no_model"):
        raise InputError(" ".join(report.problems) or "The case is not complete.")
    panel = resources.models.flow_model(report.model).panel if report.model else None
    files = {}
    for number, stored in enumerate(report.tubes, start=1):
        name = (panel and panel.recognise(stored.description)) or str(number)
        content = tube_to_fcs(as_linear(resources.load_tube(stored)))
        files[name] = (f"tubes/{report.key}-{number}.fcs", content)
    return files


def _csv(headings: tuple[str, ...], rows: list[tuple[str, ...]]) -> bytes:
    text = io.StringIO(newline="")
    write_csv(text, headings, rows)
    return text.getvalue().encode()

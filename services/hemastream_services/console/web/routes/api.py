"""The JSON API: what the pages show and do, for programs."""

from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Annotated, TypeVar

from fastapi import Form, Header, Query, Response, UploadFile
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, FiniteFloat

from hemastream.errors import InputError
from hemastream.flow.report import dot_plot, to_fcs
from hemastream.flow.report.page.gate_plots import gate_plot
from hemastream.labs.alert_statistics import AlertStatistics
from hemastream.labs.rules.next_steps import next_step_of
from hemastream_schemas.alerts import Alert, AlertOutcome, AlertStatus, Audience
from hemastream_schemas.assessments import Assessment
from hemastream_schemas.reports import Report
from hemastream_services.console import exports, gating
from hemastream_services.console.rescoring import withdraw_tube
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.access.users import holder_of
from hemastream_services.console.store.flow import reviews
from hemastream_services.console.store.flow.cases import CaseSummary
from hemastream_services.console.store.flow.review_log import LoggedReview, reviews_of
from hemastream_services.console.store.flow.reviews import Verdict
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.store.labs.period import statistics_between
from hemastream_services.console.store.labs.rows import AlertRow, ScoreRow
from hemastream_services.console.store.patient_record import PatientRecord
from hemastream_services.console.training_export import training_files
from hemastream_services.console.web.context import Caller, CurrentCaller
from hemastream_services.console.web.responses.downloads import attachment, sandboxed, zipped
from hemastream_services.console.web.routes import lookups
from hemastream_services.console.web.routes.lookups import (
    FoundAlert,
    FoundPatient,
    FoundReport,
    Page,
    Paging,
)
from hemastream_services.console.web.routes.status import Status, read_status
from hemastream_services.console.web.security import router_for
from hemastream_services.console.web.typed_values import read_typed
from hemastream_services.console.web.uploaded import report_on

_api = partial(router_for, prefix="/api")
reading, reviewing, administering = _api("reader"), _api("reviewer"), _api("admin")

T = TypeVar("T")


class Seen(BaseModel):
    revision: int
    """Of the alert as it was seen. If it has become more urgent since, it stays open."""
    outcome: AlertOutcome | None = None
    """Without one, the alert keeps the outcome that it has, or is `under_review`."""
    comment: str = ""


class Measurement(BaseModel):
    value: FiniteFloat
    unit: str
    confirmed: bool = False
    """The value is right, although it looks like a slip."""


@reading.get("/alerts")
def list_alerts(
    caller: CurrentCaller,
    pager: Paging,
    response: Response,
    status: AlertStatus | None = None,
    audience: Audience | None = None,
) -> list[AlertRow]:
    """Open alerts first, by urgency, the bench last. A `Link` header gives the next page."""
    page = lookups.page_of_alerts(caller, pager, status, audience)
    with caller.console.read() as connection:
        return list(AlertRow.of_each(connection, _linked(page, response)))


@reading.get("/alerts/{alert_id}")
def get_alert(caller: CurrentCaller, alert: FoundAlert) -> Alert:
    """The latest revision. Here `events` is the whole history."""
    with caller.console.read() as connection:
        history = alerts.history_of(connection, alert.alert_id)
    return alert.model_copy(update={"events": tuple(history)})


@reviewing.post("/alerts/{alert_id}/acknowledge", status_code=202)
def acknowledge_alert(caller: CurrentCaller, alert: FoundAlert, seen: Seen) -> None:
    """The acknowledgement is durable on return. The alert changes a moment later."""
    outbox = caller.console.resources.outbox
    alerts.acknowledge(outbox, alert, seen.revision, caller.user.name, seen.outcome, seen.comment)


@reading.get("/admissions")
def list_admissions(caller: CurrentCaller, pager: Paging, response: Response) -> list[ScoreRow]:
    """Every admission's latest score, the newest first."""
    page = lookups.page_of_scores(caller, pager)
    with caller.console.read() as connection:
        return list(ScoreRow.of_each(connection, _linked(page, response)))


@reading.get("/patients/{patient_key}")
def get_patient(record: FoundPatient) -> PatientRecord:
    return record


@reviewing.post("/patients/{patient_key}/end-known-leukaemia", status_code=202)
def end_known_leukaemia(caller: CurrentCaller, record: FoundPatient) -> None:
    """From now on, the patient's results page as anyone's would."""
    alerts.end_known_leukaemia(caller.console.resources.outbox, record.patient, caller.user.name)


@reading.get("/statistics")
def get_statistics(
    caller: CurrentCaller, first_day: date | None = None, last_day: date | None = None
) -> AlertStatistics:
    """What alerts asked of people, by default in the last 30 days. Days are the server's."""
    now = datetime.now().astimezone()
    last_day = min(last_day or now.date(), now.date())
    earliest = date(2000, 1, 1)
    first_day = first_day or max(last_day, earliest) - timedelta(days=29)
    if not earliest <= first_day <= last_day:
        raise InputError("The first day must lie between the year 2000 and the last day.")
    start, last = (datetime.combine(day, time()).astimezone() for day in (first_day, last_day))
    threshold = caller.console.lab_model().thresholds.alert
    with caller.console.read() as connection:
        return statistics_between(connection, start, min(last + timedelta(days=1), now), threshold)


@reading.get("/reports")
def list_reports(
    caller: CurrentCaller, pager: Paging, response: Response, reviewed: bool | None = None
) -> list[CaseSummary]:
    """Each case's latest report, those that most need a person first."""
    return _linked(lookups.page_of_cases(caller, pager, reviewed), response)


@reading.get("/reports/{case}")
def get_report(report: FoundReport) -> Report:
    """`case` is the case's id or key."""
    return report


@reading.get("/reports/{case}/html", response_class=Response)
def get_report_page(caller: CurrentCaller, report: FoundReport) -> Response:
    return sandboxed(exports.page_of(caller.console.resources, report))


@reading.get("/reports/{case}/pdf", response_class=Response)
def get_report_as_pdf(caller: CurrentCaller, report: FoundReport) -> Response:
    console = caller.console
    pdf = exports.pdf_of(console.resources, report, console.laboratory.pdf_fonts)
    return Response(pdf, media_type="application/pdf", headers=attachment("report.pdf"))


@reading.get("/reports/{case}/fhir")
def get_report_as_fhir(caller: CurrentCaller, report: FoundReport) -> Response:
    """A FHIR R4 DiagnosticReport."""
    resource = exports.fhir_of(caller.console.resources, report)
    return JSONResponse(resource, media_type="application/fhir+json")


@reading.get("/reports/{case}/plot", response_class=Response)
def plot_two_markers(
    caller: CurrentCaller, report: FoundReport, tube: str, x: str, y: str
) -> Response:
    """SVG, with the model's populations in colour or, without a model, the lineages."""
    if report.unreviewed().diagnosis is None:
        whole = gating.open_tube(caller.console.resources, report, tube)
        return sandboxed(gate_plot(whole, x, y), "image/svg+xml")
    model, prepared = exports.prepare_tube(caller.console.resources, report, tube)
    diagnosis = report.unreviewed().diagnosis
    return sandboxed(dot_plot(model.panel, prepared, diagnosis, tube, x, y), "image/svg+xml")


@reading.get("/reports/{case}/fcs", response_class=Response)
def get_tube_as_fcs(caller: CurrentCaller, report: FoundReport, tube: str) -> Response:
    """With the report's populations as an extra channel."""
    _, prepared = exports.prepare_tube(caller.console.resources, report, tube)
    content = to_fcs(report, prepared, tube)
    return Response(content, 200, attachment("tube.fcs"), "application/vnd.isac.fcs")


@reading.get("/reports/{case}/reviews")
def list_reviews(caller: CurrentCaller, report: FoundReport) -> list[LoggedReview]:
    with caller.console.read() as connection:
        return reviews_of(connection, report)


@reviewing.post("/reports/{case}/reviews", status_code=201)
def review_case(caller: CurrentCaller, report: FoundReport, verdict: Verdict) -> None:
    """The review is durable on return. Its signed revision follows a moment later."""
    resources = caller.console.resources
    gates = gating.gates_of_verdict(resources, report.key, verdict)
    reviews.add_review(resources.outbox, report.key, verdict, caller.user.name, gates)


@reviewing.post("/reports/{case}/tubes/{tube_id}/withdraw", status_code=202)
def withdraw(caller: CurrentCaller, report: FoundReport, tube_id: str) -> None:
    """The case gets a new revision without the tube, a moment later."""
    withdraw_tube(caller.console.resources.outbox, report, tube_id, caller.user.name)


@administering.get("/reviews.zip", response_class=Response)
def export_reviews(caller: CurrentCaller) -> Response:
    """The accepted cases' tubes, with a manifest for `hemastream flow train`."""
    resources = caller.console.resources
    with resources.database.write() as connection:
        audit.record(connection, caller.user.name, "export reviews")
    archive = zipped(training_files(resources))
    return StreamingResponse(archive, 200, attachment("reviews.zip"), "application/zip")


@reading.post("/calculator")
def calculate(caller: CurrentCaller, tests: dict[str, Measurement]) -> Assessment:
    """Score one patient, such as `{"Fibrinogen": {"value": 80, "unit": "mg/dL"}}`."""
    # With this many decimals, no number can be mistaken for one with a thousands mark.
    entries = {test: (f"{each.value:.9f}", each.unit) for test, each in tests.items()}
    typed = read_typed(entries, caller.console.laboratory.prothrombin)
    doubts = typed.unconfirmed({test for test, each in tests.items() if each.confirmed})
    named = [f"{test}: {fault}" for test, fault in (typed.faults | doubts).items()]
    assessment = caller.console.lab_model().assess(typed.values, [*named, *typed.notes])
    # A program cannot be asked, so a doubt goes along with an alert and stops any calmer answer.
    if typed.faults or (doubts and assessment.action != "apl_alert"):
        raise InputError(" ".join(named))
    return assessment.model_copy(update={"next_step": next_step_of(assessment)})


@reviewing.post("/upload")
def report_on_files(
    caller: CurrentCaller,
    files: list[UploadFile],
    case_id: Annotated[str, Form(max_length=100)] = "",
) -> Report:
    """The report on one case's files. Nothing is kept."""
    return report_on(caller, files, case_id).report


@reading.get("/status")
def get_status(caller: CurrentCaller) -> Status:
    return read_status(caller)


@reading.get("/events", response_class=Response)
def stream_events(
    caller: CurrentCaller,
    after: Annotated[int | None, Query(ge=0)] = None,
    last_event_id: Annotated[int | None, Header(ge=0)] = None,
) -> Response:
    """Server-sent events `alert`, `report` and `dead_letter`, each with the id of what changed.

    Resume with the last event's id. `after=0` starts from the beginning, and neither from now.
    """
    position = after if last_event_id is None else last_event_id
    events = caller.console.watch.events(position, partial(_is_still_allowed, caller))
    return StreamingResponse(events, 200, {"x-accel-buffering": "no"}, "text/event-stream")


def _is_still_allowed(caller: Caller) -> bool:
    with caller.console.read() as connection:
        return holder_of(connection, caller.kind, caller.secret) is not None


def _linked(page: Page[T], response: Response) -> list[T]:
    if page.next:
        response.headers["link"] = f'<{page.next}>; rel="next"'
    return page.items

"""The flow worklist, one case, and the report on uploaded files."""

from typing import Annotated, Literal

from fastapi import Form, Response, UploadFile
from fastapi.responses import RedirectResponse

from hemastream.errors import InputError
from hemastream.flow.report.diagnosis_list import choices
from hemastream.flow.report.review_rules import is_atypical, may_be_suggested
from hemastream_schemas.reports import Report
from hemastream_services.console.store import dead_letters
from hemastream_services.console.store.dead_letters import HAS_NO_REPORT, IS_FLOW, IS_OPEN
from hemastream_services.console.store.flow import cases
from hemastream_services.console.store.flow.deliveries import deliveries_of
from hemastream_services.console.store.flow.review_log import reviews_of
from hemastream_services.console.store.flow.reviews import Verdict
from hemastream_services.console.web.context import Caller, CurrentCaller
from hemastream_services.console.web.explorer import explorer_of
from hemastream_services.console.web.form_gates import OfferedGates, offered_gates, read_gates
from hemastream_services.console.web.responses.downloads import sandboxed
from hemastream_services.console.web.responses.rendering import render
from hemastream_services.console.web.routes.api import review_case, withdraw
from hemastream_services.console.web.routes.lookups import FoundReport, Paging, page_of_cases
from hemastream_services.console.web.security import router_for
from hemastream_services.console.web.uploaded import report_on

reading, reviewing = router_for("reader"), router_for("reviewer")

UNREPORTED_SHOWN = 10
UNSIGNED_SHOWN = 10


class ReviewForm(Verdict):
    other_diagnosis: str = ""
    """Free text, for what the list lacks."""
    gates_json: str = "[]"

    def verdict(self) -> Verdict:
        typed = self.other_diagnosis.strip()
        if typed and self.diagnosis and self.sample_accepted:
            raise InputError("Choose a diagnosis from the list or type another, but not both.")
        gates = read_gates(self.gates_json)
        return self.model_copy(update={"diagnosis": typed or self.diagnosis, "gates": gates})


@reading.get("/cases")
def worklist(
    caller: CurrentCaller,
    pager: Paging,
    show: Literal["to_review", "reviewed", "all"] = "to_review",
) -> Response:
    reviewed = None if show == "all" else show == "reviewed"
    unreported = (IS_OPEN, IS_FLOW, HAS_NO_REPORT, dead_letters.mentions(pager.search))
    page = page_of_cases(caller, pager, reviewed)
    keys = [case.case_key for case in page.items]
    with caller.console.read() as connection:
        failures = dead_letters.open_letters_about(connection, *keys)
        unsigned = cases.waiting_for_sign_out(connection, UNSIGNED_SHOWN)
        letters, count = [], 0
        if page.number == 1 and not reviewed:
            letters = dead_letters.list_letters(connection, *unreported, limit=UNREPORTED_SHOWN)
            count = dead_letters.count_letters(connection, *unreported)
    caller.audit_view("list", *(letter.subject or letter.id for letter in letters))
    caller.audit_view("list", *(case.case_key for case in unsigned))
    return render(
        caller,
        "cases.html",
        page=page,
        show=show,
        with_failed_tube={each.subject for each in failures if not each.is_about_sending},
        undelivered={each.subject for each in failures if each.is_about_sending},
        unsigned=unsigned,
        unreported=letters,
        more_unreported=count - len(letters),
    )


@reading.get("/cases/{case}")
def show(
    caller: CurrentCaller,
    report: FoundReport,
    tube: str = "",
    x: str = "",
    y: str = "",
    withdrawn: bool = False,
    follow: bool = False,
) -> Response:
    """With `follow`, the page moves on to the last revision that only adds a review."""
    if follow:
        with caller.console.read() as connection:
            history = cases.history_of(connection, report.key)
            last = next((each for each in history if each.basis == report.basis), report)
            report = cases.find_report(connection, report.key, last.revision) or report
    return _case_page(caller, report, (tube, x, y), withdrawn=withdrawn)


def _case_page(
    caller: Caller,
    report: Report,
    axes: tuple[str, str, str] = ("", "", ""),
    refused: ReviewForm | None = None,
    problem: str = "",
    withdrawn: bool = False,
) -> Response:
    with caller.console.read() as connection:
        revisions = cases.history_of(connection, report.key) or [report]
        given = reviews_of(connection, report)
        letters = dead_letters.open_letters_about(connection, report.key)
        deliveries = deliveries_of(connection, report, caller.console.laboratory.receivers)
    standing = given[0] if given and given[0].revision >= report.basis else None
    suggested = (standing and standing.diagnosis) or ("" if given else _suggested(report))
    local = (*caller.console.settings.diagnoses, *filter(None, [suggested]))
    return render(
        caller,
        "case.html",
        422 if refused else 200,
        refused=refused,
        problem=problem,
        withdrawn=withdrawn,
        report=report,
        revisions=revisions,
        reviews=given,
        letters=letters,
        deliveries=deliveries,
        has_receivers=bool(caller.console.laboratory.receivers),
        atypical=is_atypical(report),
        current=report.basis == revisions[0].basis,
        amended=standing if standing and standing.progress != "unsigned" else None,
        suggested=suggested,
        diagnoses=choices(report, local),
        gates=OfferedGates(refused.gates_json) if refused else offered_gates(report, given),
        explorer=explorer_of(caller.console.resources, report, *axes),
    )


def _suggested(report: Report) -> str:
    """A doubted normal result, or half of the findings, must not be confirmed by a careless tap."""
    return report.diagnosis.label if report.diagnosis and may_be_suggested(report) else ""


@reviewing.post("/cases/{case}/review")
def review(
    caller: CurrentCaller, report: FoundReport, form: Annotated[ReviewForm, Form()]
) -> Response:
    try:
        review_case(caller, report, form.verdict())
    except InputError as error:
        return _case_page(caller, report, refused=form, problem=str(error))
    return RedirectResponse(f"/cases/{report.key}#review", 303)


@reviewing.post("/cases/{case}/tubes/{tube_id}/withdraw")
def withdraw_from_page(caller: CurrentCaller, report: FoundReport, tube_id: str) -> Response:
    withdraw(caller, report, tube_id)
    return RedirectResponse(f"/cases/{report.key}?revision={report.revision}&withdrawn=true", 303)


@reviewing.get("/upload")
def upload_form(caller: CurrentCaller) -> Response:
    return render(caller, "upload.html", problem="", case_id="")


@reviewing.post("/upload")
def upload(
    caller: CurrentCaller,
    files: list[UploadFile],
    case_id: Annotated[str, Form(max_length=100)] = "",
) -> Response:
    try:
        return sandboxed(report_on(caller, files, case_id).page)
    except InputError as error:
        return render(caller, "upload.html", 422, problem=str(error), case_id=case_id)

"""The pages about blood results: the feeds of alerts, and patients' timelines."""

from datetime import date, timedelta
from operator import itemgetter
from typing import Annotated
from urllib.parse import quote

from fastapi import Form, Response
from fastapi.responses import RedirectResponse

from hemastream.errors import InputError
from hemastream_schemas.alerts import Alert, AlertOutcome, AlertStatus, Audience
from hemastream_schemas.scores import AdmissionScored
from hemastream_services.console.store.dead_letters import open_letters_about
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.store.labs.progress import Progress, outcomes_of, progress_of
from hemastream_services.console.web.context import Caller, CurrentCaller
from hemastream_services.console.web.responses.rendering import render
from hemastream_services.console.web.routes import lookups
from hemastream_services.console.web.routes.api import (
    Seen,
    acknowledge_alert,
    end_known_leukaemia,
    get_statistics,
)
from hemastream_services.console.web.routes.lookups import FoundAlert, FoundPatient, Pager, Paging
from hemastream_services.console.web.security import router_for

reading, reviewing = router_for("reader"), router_for("reviewer")


@reading.get("/")
def home() -> Response:
    return RedirectResponse("/alerts", 303)


@reading.get("/alerts")
def feed(caller: CurrentCaller, pager: Paging, status: AlertStatus = "open") -> Response:
    return _list_page(caller, pager, status, "doctors")


@reading.get("/bench")
def bench(caller: CurrentCaller, pager: Paging, status: AlertStatus = "open") -> Response:
    return _list_page(caller, pager, status, "bench")


def _list_page(caller: Caller, pager: Pager, status: AlertStatus, audience: Audience) -> Response:
    page = lookups.page_of_alerts(caller, pager, status, audience)
    with caller.console.read() as connection:
        progress = progress_of(connection, page.items)
    return render(
        caller, "alerts.html", page=page, status=status, audience=audience, progress=progress
    )


@reading.get("/alerts/{alert_id}")
def show_alert(caller: CurrentCaller, alert: FoundAlert, sent: bool = False) -> Response:
    return _alert_page(caller, alert, 200, Seen(revision=alert.revision), sent=sent)


def _alert_page(
    caller: Caller, alert: Alert, status: int, form: Seen, **notices: object
) -> Response:
    with caller.console.read() as connection:
        history = alerts.history_of(connection, alert.alert_id)
        letters = open_letters_about(connection, alert.key)
    shown = {"history": history, "letters": letters, "progress": _progress(caller, alert)}
    return render(caller, "alert.html", status, alert=alert, form=form, **shown, **notices)


def _progress(caller: Caller, alert: Alert) -> Progress:
    with caller.console.read() as connection:
        return progress_of(connection, [alert])[alert.alert_id]


@reviewing.post("/alerts/{alert_id}/acknowledge")
def acknowledge(
    caller: CurrentCaller,
    alert: FoundAlert,
    revision: Annotated[int, Form()],
    outcome: Annotated[AlertOutcome | None, Form()] = None,
    comment: Annotated[str, Form()] = "",
) -> Response:
    seen = Seen(revision=revision, outcome=outcome, comment=comment)
    decision = _progress(caller, alert).decision
    if outcome and decision and decision.would_be_lost_to(outcome, caller.user.name, revision):
        # The page now shows the colleague's outcome, so saving again replaces it knowingly.
        again = seen.model_copy(update={"revision": alert.revision})
        return _alert_page(caller, alert, 409, again, unseen=decision)
    try:
        acknowledge_alert(caller, alert, seen)
    except InputError as error:
        return _alert_page(caller, alert, 422, seen, fault=str(error))
    return RedirectResponse(f"/alerts/{quote(alert.alert_id)}?sent=1", 303)


@reading.get("/patients")
def admissions(caller: CurrentCaller, pager: Paging) -> Response:
    page = lookups.page_of_scores(caller, pager)
    return render(caller, "patients.html", page=page, outcomes=_outcomes(caller, page.items))


def _outcomes(caller: Caller, scores: list[AdmissionScored]) -> dict[str, AlertOutcome]:
    with caller.console.read() as connection:
        return outcomes_of(connection, [score.admission_id for score in scores])


@reading.get("/patients/{patient_key}")
def show_patient(caller: CurrentCaller, record: FoundPatient) -> Response:
    entries = [(each.collected_at or each.received_at, each, None) for each in record.scores]
    reports = [(case.received_at, None, case) for case in record.cases]
    timeline = sorted([*entries, *reports], key=itemgetter(0), reverse=True)
    outcomes = _outcomes(caller, record.scores)
    return render(caller, "patient.html", record=record, timeline=timeline, outcomes=outcomes)


@reviewing.post("/patients/{patient_key}/end-known-leukaemia")
def end_known(caller: CurrentCaller, record: FoundPatient) -> Response:
    end_known_leukaemia(caller, record)
    return RedirectResponse(f"/patients/{record.patient.key}", 303)


@reading.get("/statistics")
def statistics(caller: CurrentCaller, first_day: str = "", last_day: str = "") -> Response:
    try:
        report = get_statistics(caller, _day(first_day), _day(last_day))
    except InputError as error:
        typed = {"first_day": first_day, "last_day": last_day}
        return render(caller, "statistics.html", 422, period=typed, fault=str(error))
    last = (report.end - timedelta.resolution).date()
    period = {"first_day": report.start.date(), "last_day": last}
    return render(caller, "statistics.html", period=period, report=report)


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError("Give each day as a date, such as 2026-01-31.") from None

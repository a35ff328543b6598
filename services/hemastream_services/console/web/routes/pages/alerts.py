"""The doctors' feed, the bench's, and one alert."""

from typing import Annotated, get_args
from urllib.parse import quote

from fastapi import Form, Response
from fastapi.responses import RedirectResponse

from hemastream_schemas.alerts import AlertOutcome, AlertStatus, Audience
from hemastream_services.console.store.dead_letters import open_letters_about
from hemastream_services.console.store.labs import alerts
from hemastream_services.console.web.context import Caller, CurrentCaller
from hemastream_services.console.web.responses.rendering import Pager, Paging, render
from hemastream_services.console.web.routes.lookups import FoundAlert
from hemastream_services.console.web.security.roles import router_for

reading, reviewing = router_for("reader"), router_for("reviewer")


@reading.get("/")
def home() -> Response:
    return RedirectResponse("/alerts", 303)


@reading.get("/alerts")
def feed(caller: CurrentCaller, pager: Paging, status: AlertStatus = "open") -> Response:
    return _feed(caller, pager, status, "doctors")


@reading.get("/bench")
def bench(caller: CurrentCaller, pager: Paging, status: AlertStatus = "open") -> Response:
    return _feed(caller, pager, status, "bench")


def _feed(caller: Caller, pager: Pager, status: AlertStatus, audience: Audience) -> Response:
    with caller.console.read() as connection:
        page = pager.cut(alerts.list_alerts(connection, status, pager.window, audience))
    caller.audit_view("list", *(alert.key for alert in page.items))
    return render(caller, "alerts.html", page=page, status=status, audience=audience)


@reading.get("/alerts/{alert_id}")
def show(caller: CurrentCaller, alert: FoundAlert, sent: bool = False) -> Response:
    with caller.console.read() as connection:
        history = alerts.history_of(connection, alert.alert_id)
        letters = open_letters_about(connection, alert.key)
    return render(
        caller,
        "alert.html",
        alert=alert,
        history=history,
        letters=letters,
        sent=sent,
        last_outcome=next((event.outcome for event in reversed(history) if event.outcome), None),
        outcomes=get_args(AlertOutcome),
    )


@reviewing.post("/alerts/{alert_id}/acknowledge")
def acknowledge(
    caller: CurrentCaller,
    alert: FoundAlert,
    revision: Annotated[int, Form()],
    outcome: Annotated[AlertOutcome, Form()] = "under_review",
    comment: Annotated[str, Form()] = "",
) -> Response:
    outbox = caller.console.resources.outbox
    alerts.acknowledge(outbox, alert, revision, caller.user.name, outcome, comment)
    return RedirectResponse(f"/alerts/{quote(alert.alert_id)}?sent=1", 303)

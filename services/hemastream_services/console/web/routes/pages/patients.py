"""Every scored admission, and one patient's timeline."""

from operator import itemgetter

from fastapi import Response

from hemastream_services.console.store.labs.alerts import list_scores
from hemastream_services.console.web.context import CurrentCaller
from hemastream_services.console.web.responses.rendering import Paging, render
from hemastream_services.console.web.routes.lookups import FoundPatient
from hemastream_services.console.web.security.roles import router_for

reading = router_for("reader")


@reading.get("/patients")
def admissions(caller: CurrentCaller, pager: Paging) -> Response:
    with caller.console.read() as connection:
        page = pager.cut(list_scores(connection, pager.window))
    caller.audit_view("list", *(score.key for score in page.items))
    return render(caller, "patients.html", page=page)


@reading.get("/patients/{patient_key}")
def timeline(caller: CurrentCaller, record: FoundPatient) -> Response:
    entries = [(each.collected_at or each.received_at, each, None) for each in record.scores]
    reports = [(case.received_at, None, case) for case in record.cases]
    return render(
        caller,
        "patient.html",
        record=record,
        timeline=sorted([*entries, *reports], key=itemgetter(0), reverse=True),
    )

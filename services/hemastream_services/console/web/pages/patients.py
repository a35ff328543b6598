"""Every scored admission, and one patient's timeline."""

from operator import itemgetter

from fastapi import Response

from hemastream_services.console.store.labs.alerts import list_scores
from hemastream_services.console.web.access import router_for
from hemastream_services.console.web.context import Visiting
from hemastream_services.console.web.lookups import FoundPatient
from hemastream_services.console.web.rendering import Paging, render

reading = router_for("reader")


@reading.get("/patients")
def admissions(visit: Visiting, pager: Paging) -> Response:
    with visit.console.read() as connection:
        page = pager.cut(list_scores(connection, pager.window))
    visit.saw("list", *(score.key for score in page.items))
    return render(visit, "patients.html", page=page)


@reading.get("/patients/{patient_key}")
def timeline(visit: Visiting, record: FoundPatient) -> Response:
    entries = [(each.collected_at or each.received_at, each, None) for each in record.scores]
    reports = [(case.received_at, None, case) for case in record.cases]
    return render(
        visit,
        "patient.html",
        record=record,
        timeline=sorted([*entries, *reports], key=itemgetter(0), reverse=True),
    )

"""The audit log, for administrators."""

from fastapi import Response

from hemastream_services.console.store.access import audit
from hemastream_services.console.store.audit_subjects import subjects_of_case, subjects_of_patient
from hemastream_services.console.web.context import CurrentCaller
from hemastream_services.console.web.responses.rendering import render
from hemastream_services.console.web.routes.lookups import Paging
from hemastream_services.console.web.security import router_for

administering = router_for("admin")


@administering.get("/audit")
def show(caller: CurrentCaller, pager: Paging) -> Response:
    sought, window, subjects = pager.search.strip(), pager.window, None
    with caller.console.read() as connection:
        if sought:
            subjects = subjects_of_patient(connection, sought, None) | subjects_of_case(sought)
        page = pager.cut(audit.entries(connection, subjects, window.limit, window.offset))
    if sought:
        caller.audit_view("view audit", *(entry["subject"] for entry in page.items))
    return render(caller, "audit.html", page=page, subjects=subjects or {})

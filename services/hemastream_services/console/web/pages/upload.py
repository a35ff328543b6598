"""Upload a case's files and get its report."""

from typing import Annotated

from fastapi import Form, Response, UploadFile

from hemastream.errors import InputError
from hemastream_services.console.web.access import router_for
from hemastream_services.console.web.context import Visiting
from hemastream_services.console.web.documents import inert
from hemastream_services.console.web.rendering import render
from hemastream_services.console.web.uploaded import report_on

reviewing = router_for("reviewer")


@reviewing.get("/upload")
def form(visit: Visiting) -> Response:
    return _form(visit)


@reviewing.post("/upload")
def upload(
    visit: Visiting, files: list[UploadFile], case_id: Annotated[str, Form(max_length=100)] = ""
) -> Response:
    try:
        return inert(report_on(visit, files, case_id).page)
    except InputError as error:
        return _form(visit, str(error))


def _form(visit: Visiting, problem: str = "") -> Response:
    megabytes = visit.console.settings.max_upload_megabytes
    return render(
        visit, "upload.html", 422 if problem else 200, problem=problem, megabytes=megabytes
    )

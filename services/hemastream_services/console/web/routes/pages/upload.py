"""Upload a case's files and get its report."""

from typing import Annotated

from fastapi import Form, Response, UploadFile

from hemastream.errors import InputError
from hemastream_services.console.web.context import CurrentCaller
from hemastream_services.console.web.responses.downloads import sandboxed
from hemastream_services.console.web.responses.rendering import render
from hemastream_services.console.web.security.roles import router_for
from hemastream_services.console.web.uploaded import report_on

reviewing = router_for("reviewer")


@reviewing.get("/upload")
def form(caller: CurrentCaller) -> Response:
    return _form(caller)


@reviewing.post("/upload")
def upload(
    caller: CurrentCaller,
    files: list[UploadFile],
    case_id: Annotated[str, Form(max_length=100)] = "",
) -> Response:
    try:
        return sandboxed(report_on(caller, files, case_id).page)
    except InputError as error:
        return _form(caller, str(error))


def _form(caller: CurrentCaller, problem: str = "") -> Response:
    megabytes = caller.console.settings.max_upload_megabytes
    return render(
        caller, "upload.html", 422 if problem else 200, problem=problem, megabytes=megabytes
    )

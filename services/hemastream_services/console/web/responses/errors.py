"""Turns any error into an answer: a page for people, JSON for programs."""

from collections.abc import Mapping

import structlog
from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from hemastream.errors import InputError
from hemastream.runtime.process.logs import describe_safely
from hemastream.runtime.storage.faults import is_transient
from hemastream_services.console.web.context import referring_path
from hemastream_services.console.web.responses.templating import html_page

log = structlog.get_logger()


def wants_json(request: Request) -> bool:
    return bool(request.scope["path"].split("/")[:2] == ["", "api"])


def error_response(request: Request, error: Exception) -> Response:
    status, detail, headers = _explain(error)
    if wants_json(request):
        return JSONResponse({"detail": detail}, status, headers)
    page = html_page(
        "error.html",
        status,
        title=_title(request, status),
        detail=detail,
        typed=getattr(request.state, "typed", {}),
        back=referring_path(request),
    )
    page.headers.update(headers or {})
    return page


async def keep_typed_text(request: Request) -> None:
    """So that an error's page can give it back."""
    fields = (await request.form()).items()
    request.state.typed = {
        name: text for name, text in fields if text and isinstance(text, str) and name != "csrf"
    }


def _title(request: Request, status: int) -> str:
    if status >= 500:
        return "Something went wrong"
    return "Not saved" if request.method == "POST" else "This cannot be shown"


def _explain(error: Exception) -> tuple[int, str, Mapping[str, str] | None]:
    if isinstance(error, HTTPException):
        return error.status_code, error.detail, error.headers
    if isinstance(error, InputError):
        return 422, str(error), None
    if isinstance(error, RequestValidationError):
        faults = (f"{each['loc'][-1]}: {each['msg']}." for each in error.errors()[:5])
        return 422, " ".join(faults).encode(errors="replace").decode(), None
    log.error("request failed", error=describe_safely(error))
    if is_transient(error):
        return 503, "The database or event store cannot be used just now. Try again.", None
    return 500, "The console failed, and has logged where.", None

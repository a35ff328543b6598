"""Puts the application together."""

from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from hemastream.runtime.serving.health import read_heartbeats
from hemastream_services.console.web.context import Console
from hemastream_services.console.web.responses.errors import error_response
from hemastream_services.console.web.responses.rendering import failing_services
from hemastream_services.console.web.routes import (
    api,
    audit_log,
    calculator,
    cases,
    gates,
    labs,
    login,
    status,
)
from hemastream_services.console.web.security import RequestChecks

probes = APIRouter()


@probes.get("/healthz")
async def health() -> Response:
    return JSONResponse({"ok": True})


@probes.get("/readyz")
def readiness(request: Request) -> Response:
    with request.app.state.console.read() as connection:
        ok = "console" not in failing_services(read_heartbeats(connection), ["console"])
    return JSONResponse({"ok": ok}, 200 if ok else 503)


PAGES = (
    probes,
    login.public,
    login.reading,
    labs.reading,
    labs.reviewing,
    calculator.reading,
    cases.reading,
    cases.reviewing,
    status.reading,
    status.administering,
    audit_log.administering,
)
API = (api.reading, gates.reading, api.reviewing, api.administering)


def create_app(console: Console) -> FastAPI:
    # FastAPI's own documentation pages load scripts from other hosts.
    app = FastAPI(
        title="Hemastream",
        version="1",
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.console = console
    for router in (*PAGES, *API):
        app.include_router(router, include_in_schema=router in API)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (HTTPException, RequestValidationError):
        app.add_exception_handler(kind, error_response)
    app.add_middleware(RequestChecks, console=console)
    return app

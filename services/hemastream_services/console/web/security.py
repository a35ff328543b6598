"""Who may ask.

Every request passes checks of host, origin, login, rate and size before its body is read. Then its
router checks the role that it names, and the CSRF token.
"""

import hmac
import re
import time
from collections import Counter
from dataclasses import dataclass
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from fastapi.security import HTTPBearer
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hemastream_services.console.settings import LOOPBACK_NAMES
from hemastream_services.console.store.access.users import CredentialKind, Role, User, holder_of
from hemastream_services.console.web.context import (
    Caller,
    Console,
    CurrentCaller,
    csrf_token,
    referring_path,
)
from hemastream_services.console.web.responses.errors import (
    error_response,
    keep_typed_text,
    wants_json,
)

SAFE_METHODS = ("GET", "HEAD")
_DESCRIBES_THE_TOKEN = HTTPBearer(auto_error=False)  # For OpenAPI. The middleware checks.
MAX_BODY_BYTES = 64_000
UPLOAD_PATHS = ("/upload", "/api/upload")
HEALTH_PATHS = ("/healthz", "/readyz")
HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; frame-src 'self'; form-action 'self'; frame-ancestors 'none'; "
        "base-uri 'none'"
    ),
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
}

Credentials = tuple[User, CredentialKind, str]


class RequestChecks:
    def __init__(self, app: ASGIApp, console: Console) -> None:
        self._app, self._console = app, console
        public = console.settings.public_url
        self._hosts = {*LOOPBACK_NAMES, public and public.host}
        self._minute = 0
        self._requests: Counter[str] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request, reply = Request(scope), _Reply(send, self._headers_for(scope["path"]))
        try:
            answer = await self._admit(request) or self._app
            await answer(scope, _limited(request, receive, self._body_limit(request)), reply)
        except Exception as error:
            # Nothing reaches the server's own log, where an error's text could name a patient.
            answer = error_response(request, error)
            if not reply.started:
                await answer(scope, receive, reply)

    async def _admit(self, request: Request) -> Response | None:
        """Returns the answer for somebody who must log in first."""
        path = request.scope["path"]
        if path in HEALTH_PATHS:
            return None
        self._check_host_and_origin(request)
        if path.startswith("/static/"):
            return None
        credentials = None if path == "/login" else await run_in_threadpool(self._identify, request)
        self._count(
            f"user {credentials[0].name}" if credentials else f"address {address_of(request)}"
        )
        request.state.credentials = credentials
        if credentials or path == "/login":
            return None
        if wants_json(request):
            raise HTTPException(401, "Log in or send an API token.", {"www-authenticate": "Bearer"})
        if request.method in SAFE_METHODS:
            return RedirectResponse(f"/login?next={quote(path)}", 303)
        if path == "/logout":
            return RedirectResponse("/login", 303)
        return RedirectResponse(f"/login?next={quote(referring_path(request))}&unsent=1", 303)

    def _check_host_and_origin(self, request: Request) -> None:
        """A page elsewhere can neither rebind its name to this address nor post a form here."""
        host = request.headers.get("host", "").lower()
        if re.sub(r":\d+$", "", host) not in self._hosts:
            raise HTTPException(
                400, "The console does not answer to this name. Set console.public_url to it."
            )
        ours = (None, f"http://{host}", f"https://{host}", self._console.settings.url)
        if request.method not in SAFE_METHODS and request.headers.get("origin") not in ours:
            raise HTTPException(403, "The request came from another site.")

    def _identify(self, request: Request) -> Credentials | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        kind: CredentialKind = "token" if scheme.lower() == "bearer" else "session"
        secret = (
            token.strip() if kind == "token" else request.cookies.get(self._console.cookie_name)
        )
        if not secret:
            return None
        with self._console.read() as connection:
            user = holder_of(connection, kind, secret)
        return (user, kind, secret) if user else None

    def _count(self, caller: str) -> None:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, self._requests = minute, Counter()
        self._requests[caller] += 1
        if self._requests[caller] > (limit := self._console.settings.requests_per_minute):
            raise HTTPException(
                429, f"The limit is {limit:,} requests a minute.", {"retry-after": "60"}
            )

    def _body_limit(self, request: Request) -> int:
        credentials = getattr(request.state, "credentials", None)
        if request.scope["path"] in UPLOAD_PATHS and credentials and credentials[0].may("reviewer"):
            return self._console.settings.max_upload_megabytes * 1_000_000
        return MAX_BODY_BYTES

    def _headers_for(self, path: str) -> dict[str, str]:
        caching = "no-cache" if path.startswith("/static/") else "no-store"
        headers = HEADERS | {"cache-control": caching}
        if self._console.settings.public_url and self._console.is_https:
            headers["strict-transport-security"] = "max-age=31536000"
        return headers


@dataclass
class _Reply:
    """Adds the headers that the answer has not set itself."""

    send: Send
    headers: dict[str, str]
    started: bool = False

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.started, present = True, MutableHeaders(scope=message)
            for name, value in self.headers.items():
                present.setdefault(name, value)
        await self.send(message)


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def _limited(request: Request, receive: Receive, limit: int) -> Receive:
    """Refuses by the declared length at once, and counts what arrives without one."""
    too_large = HTTPException(413, f"The request is larger than the limit of {limit:,} bytes.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    received = 0

    async def receiving() -> Message:
        nonlocal received
        message = await receive()
        received += len(message.get("body", b""))
        if received > limit:
            raise too_large
        return message

    return receiving


def router_for(role: Role, prefix: str = "") -> APIRouter:
    async def admit(caller: CurrentCaller) -> None:
        is_form = caller.kind == "session" and caller.request.method not in SAFE_METHODS
        if is_form:
            await keep_typed_text(caller.request)
        if not caller.user.may(role):
            raise HTTPException(403, f"This needs the {role} role.")
        if is_form:
            await _check_csrf_token(caller)

    return APIRouter(dependencies=[Depends(_DESCRIBES_THE_TOKEN), Depends(admit)], prefix=prefix)


async def _check_csrf_token(caller: Caller) -> None:
    given = caller.request.headers.get("x-csrf-token") or (await caller.request.form()).get("csrf")
    if not isinstance(given, str) or not hmac.compare_digest(
        given.encode(), csrf_token(caller.secret).encode()
    ):
        raise HTTPException(403, "The form is out of date. Reload the page and try again.")

"""Roles and the CSRF token. Every router names the role that it needs."""

import hmac

from fastapi import APIRouter, Depends, HTTPException
from fastapi.security import HTTPBearer

from hemastream_services.console.store.access.users import Role
from hemastream_services.console.web.context import Caller, CurrentCaller, csrf_token

SAFE_METHODS = ("GET", "HEAD")
_DESCRIBES_THE_TOKEN = HTTPBearer(auto_error=False)  # For OpenAPI. The middleware checks.


def router_for(role: Role, prefix: str = "") -> APIRouter:
    async def admit(caller: CurrentCaller) -> None:
        if not caller.user.may(role):
            raise HTTPException(403, f"This needs the {role} role.")
        if caller.kind == "session" and caller.request.method not in SAFE_METHODS:
            await _check_csrf_token(caller)

    return APIRouter(dependencies=[Depends(_DESCRIBES_THE_TOKEN), Depends(admit)], prefix=prefix)


async def _check_csrf_token(caller: Caller) -> None:
    given = caller.request.headers.get("x-csrf-token") or (await caller.request.form()).get("csrf")
    if not isinstance(given, str) or not hmac.compare_digest(
        given.encode(), csrf_token(caller.secret).encode()
    ):
        raise HTTPException(403, "The form is out of date. Reload the page and try again.")

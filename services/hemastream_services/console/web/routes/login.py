"""Logging in and out."""

import re
from datetime import timedelta
from threading import Semaphore
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse

from hemastream_services.console.store.access import audit, throttle, users
from hemastream_services.console.store.access.users import User
from hemastream_services.console.web.context import PAGE_PATH, Console, CurrentCaller, csrf_token
from hemastream_services.console.web.responses.templating import html_page
from hemastream_services.console.web.security import address_of, router_for

public = APIRouter()
reading = router_for("reader")

UNSENT = "Your session had ended, so what you sent was not saved. Log in and enter it again."

Field = Annotated[str, Form()]
_hashing = Semaphore(2)  # Each check of a password takes 64 MB.


@public.get("/login")
def login_form(request: Request, next: str = "/", link: str = "", unsent: bool = False) -> Response:
    if not link:
        return _form(next, problem=UNSENT if unsent else "")
    console: Console = request.app.state.console
    with console.resources.database.write() as connection:
        user = users.holder_of(connection, "link", link)
        is_first_use = user is not None and users.withdraw(connection, link)
    if user and is_first_use:
        return _start_session(console, user, next)
    return _form(next, problem="This link has been used or has expired.", status=401)


@public.post("/login")
def log_in(
    request: Request, username: Field = "", password: Field = "", next: Field = "/"
) -> Response:
    console: Console = request.app.state.console
    database, address = console.resources.database, address_of(request)
    with database.write() as connection:
        allowed = throttle.may_try(connection, username, address)
    if not allowed:
        problem = f"Too many failed attempts. Try again in {throttle.WINDOW.seconds // 60} minutes."
        return _form(next, username, problem, 429)
    with _hashing:
        user = users.check_password(database, username, password)
    if user is None:
        with database.write() as connection:
            audit.record(connection, address, "fail to log in")
        return _form(next, username, "The name or the password is wrong.", 401)
    with database.write() as connection:
        throttle.forget(connection, username, address)
    return _start_session(console, user, next)


@reading.get("/api/session")
def current_session(caller: CurrentCaller) -> dict[str, str]:
    """For an open page, which asks before it sends a form."""
    return {"name": caller.user.name, "csrf": csrf_token(caller.secret)}


@reading.post("/logout")
def log_out(caller: CurrentCaller) -> Response:
    console = caller.console
    if caller.kind == "session":
        with console.resources.database.write() as connection:
            users.withdraw(connection, caller.secret)
            audit.record(connection, caller.user.name, "log out")
    response = RedirectResponse("/login", 303)
    response.delete_cookie(console.cookie_name, secure=console.is_https)
    return response


def _start_session(console: Console, user: User, back_to: str) -> Response:
    lifetime = timedelta(hours=console.settings.session_hours)
    with console.resources.database.write() as connection:
        secret = users.issue(connection, user, "session", lifetime)
        audit.record(connection, user.name, "log in")
    is_our_page = re.fullmatch(PAGE_PATH, back_to)
    response = RedirectResponse(back_to if is_our_page else "/alerts", 303)
    # Lax, so that the link in a page or mail opens the alert without a second login.
    response.set_cookie(
        console.cookie_name,
        secret,
        max_age=int(lifetime.total_seconds()),
        secure=console.is_https,
        httponly=True,
        samesite="lax",
    )
    return response


def _form(back_to: str, username: str = "", problem: str = "", status: int = 200) -> Response:
    return html_page("login.html", status, next=back_to, username=username, problem=problem)

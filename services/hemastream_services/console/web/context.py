"""What every request can reach: the console itself, and who is asking."""

import hmac
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated

from fastapi import Depends, Request
from sqlalchemy import Connection

from hemastream.labs.model import LabModel
from hemastream_services.common.resources import Resources
from hemastream_services.console.laboratory import Laboratory
from hemastream_services.console.settings import ConsoleSettings
from hemastream_services.console.store.access import audit
from hemastream_services.console.store.access.users import CredentialKind, User
from hemastream_services.console.web.live_updates import ChangeWatch

REPEAT_VIEW_SECONDS = 300
PAGE_PATH = r"(?:/[A-Za-z0-9_-]+)+"
"""What can only lead to a page of this site."""


@dataclass
class Console:
    settings: ConsoleSettings
    resources: Resources
    laboratory: Laboratory
    _viewed: set[tuple[str, str, str]] = field(default_factory=set)
    _viewed_since: float = 0.0

    @cached_property
    def watch(self) -> ChangeWatch:
        return ChangeWatch(self.resources.database)

    @property
    def is_https(self) -> bool:
        return self.settings.url.startswith("https:")

    @property
    def cookie_name(self) -> str:
        """The prefix stops a neighbouring host from planting one."""
        return "__Host-hemastream" if self.is_https else "hemastream"

    def read(self) -> Connection:
        return self.resources.database.read()

    def lab_model(self) -> LabModel:
        return self.laboratory.with_scoring_settings(self.resources.models.lab_model())

    def audit_view(self, user: User, action: str, subjects: Iterable[str | None]) -> None:
        """Pages refresh themselves, so a repeat within a few minutes is written only once."""
        if time.monotonic() - self._viewed_since > REPEAT_VIEW_SECONDS:
            self._viewed, self._viewed_since = set(), time.monotonic()
        views = {(user.name, action, subject) for subject in subjects if subject} - self._viewed
        if views:
            with self.resources.database.write() as connection:
                audit.record(connection, user.name, action, *(view[2] for view in views))
            self._viewed |= views


@dataclass(frozen=True)
class Caller:
    """A request by somebody who has proved who they are."""

    request: Request
    console: Console
    user: User
    kind: CredentialKind
    secret: str = field(repr=False)

    def audit_view(self, action: str, *subjects: str | None) -> None:
        self.console.audit_view(self.user, action, subjects)


def csrf_token(session: str) -> str:
    """Derived from the session, so any instance can check it and none need store it."""
    return hmac.new(session.encode(), b"csrf", "sha256").hexdigest()


def referring_path(request: Request) -> str:
    """The page from which a form was sent, or the home page."""
    found = re.match(rf"https?://[^/]+({PAGE_PATH})(\?|$)", request.headers.get("referer", ""))
    return found[1] if found else "/"


async def _caller(request: Request) -> Caller:
    return Caller(request, request.app.state.console, *request.state.credentials)


CurrentCaller = Annotated[Caller, Depends(_caller)]

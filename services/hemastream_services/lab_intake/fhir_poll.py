"""Asks a FHIR server for the Observations that changed since the last search."""

import ssl
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import httpx
import orjson
from pydantic import AwareDatetime

from hemastream.errors import InputError, UnavailableError
from hemastream.labs.intake.fhir_bundle import (
    MAX_DOCUMENT_BYTES,
    Json,
    child,
    children,
    parse_json,
    string,
)
from hemastream.labs.intake.site import DEFAULT_SITE
from hemastream.labs.intake.times import first_time
from hemastream.runtime.faults import is_passing, reason_for
from hemastream.runtime.loops import Loop
from hemastream.runtime.stage import State
from hemastream_schemas.base import content_id
from hemastream_services.lab_intake.desk import Desk
from hemastream_services.lab_intake.memory import Memory
from hemastream_services.lab_intake.settings import IntakeSettings

OVERLAP = timedelta(minutes=5)
"""A server stamps a change before it commits it, so changes become visible out of order."""
PAGE_SIZE = 200
TRIES = 4
_SOURCE = "poll"


class Cursor(State):
    changed_at: AwareDatetime
    """All that changed up to this time, by the server's clock, is stored."""


class FhirPoller:
    def __init__(self, desk: Desk, settings: IntakeSettings) -> None:
        self._desk, self._settings = desk, settings
        self._search = httpx.URL(f"{str(settings.poll_url).rstrip('/')}/Observation")
        self._cursors = Memory(desk.outbox.database, "fhir-poll", Cursor)
        self._key = content_id(str(self._search), settings.poll_filter)
        self._stored: set[str] = set()
        """What the overlap will bring again."""

    def run(self, loop: Loop) -> None:
        token, authority = self._settings.poll_token, self._settings.poll_ca
        headers = {"Accept": "application/fhir+json", "Cache-Control": "no-cache"}
        if token:
            headers["Authorization"] = f"Bearer {token.get_secret_value()}"
        verify = ssl.create_default_context(cafile=authority)
        with httpx.Client(headers=headers, verify=verify, timeout=20) as client:
            while loop.running():
                self._search_once(client, loop)
                loop.sleep(self._settings.poll_seconds)

    def _search_once(self, client: httpx.Client, loop: Loop) -> None:
        """The cursor moves only after the last page, as not every server can sort."""
        started = datetime.now(UTC)
        newest = self._cursor(started)
        found: set[str] = set()
        for page in self._pages(client, loop, since=newest - OVERLAP):
            found |= self._store(page)
            newest = max([newest, *_change_times(page, latest=started)])
        if loop.running():
            self._stored = found
            self._cursors.keep(self._key, Cursor(changed_at=newest))

    def _cursor(self, now: datetime) -> datetime:
        cursor = self._cursors.recall(self._key)
        if cursor is None:
            # Kept at once, so that an outage from the first moment skips nothing.
            cursor = Cursor(changed_at=now - timedelta(hours=self._settings.poll_first_hours))
            self._cursors.keep(self._key, cursor)
        return cursor.changed_at

    def _pages(self, client: httpx.Client, loop: Loop, since: datetime) -> Iterator[Json]:
        query: dict[str, str | int | list[str]] = {
            **self._settings.poll_filter,
            "_lastUpdated": f"ge{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "_count": PAGE_SIZE,
            "_include": ["Observation:patient", "Observation:specimen"],
        }
        url: httpx.URL | None = self._search.copy_merge_params(query)
        visited = set()
        while url and loop.running():
            if url in visited:
                raise UnavailableError("The FHIR server's pages go round in a circle.")
            visited.add(url)
            page = _as_page(_fetch(client, loop, url))
            yield page
            url = self._next_url(url, page)

    def _next_url(self, url: httpx.URL, page: Json) -> httpx.URL | None:
        for link in children(page, "link"):
            if link.get("relation") == "next":
                # Only the path and query are taken, so the token never goes to another origin.
                # Servers behind a proxy often give their inner address.
                return self._search.copy_with(raw_path=url.join(string(link, "url")).raw_path)
        return None

    def _store(self, page: Json) -> set[str]:
        """Publish what is new on the page, and return the ids of all that is on it."""
        resources = (child(entry, "resource") for entry in children(page, "entry"))
        by_id = {content_id(resource): resource for resource in resources}
        wanted = [
            {"resource": resource}
            for key, resource in by_id.items()
            if key not in self._stored or resource.get("resourceType") != "Observation"
        ]
        payload = orjson.dumps(page)
        try:
            outcomes = self._desk.read_fhir({"resourceType": "Bundle", "entry": wanted}, _SOURCE)
            self._desk.outbox.publish(*self._desk.messages(outcomes, payload, _SOURCE))
        except Exception as error:
            if is_passing(error):
                raise
            self._desk.outbox.publish(self._desk.dead_letter(payload, _SOURCE, reason_for(error)))
        self._stored |= by_id.keys()
        return set(by_id)


def _fetch(client: httpx.Client, loop: Loop, url: httpx.URL) -> bytes:
    """Redirects are not followed. After the last try the search starts again from the cursor."""
    for attempt in range(TRIES):
        pause = 0.25 * 2**attempt
        try:
            with client.stream("GET", url) as response:
                if response.status_code == httpx.codes.OK:
                    return _limited_body(response)
                problem = f"The FHIR server answered {response.status_code}."
                if response.status_code != 429 and not response.is_server_error:
                    break
                with suppress(ValueError):
                    pause = min(int(response.headers.get("retry-after", "")), 300)
        except httpx.HTTPError as error:
            problem = f"The FHIR server cannot be reached ({type(error).__name__})."
        loop.sleep(pause)
        if not loop.running():
            break
    raise UnavailableError(problem)


def _limited_body(response: httpx.Response) -> bytes:
    body = bytearray()
    for chunk in response.iter_bytes():
        body += chunk
        if len(body) > MAX_DOCUMENT_BYTES:
            raise UnavailableError("A page from the FHIR server is too large.")
    return bytes(body)


def _as_page(body: bytes) -> Json:
    with suppress(InputError):
        page = parse_json(body)
        if isinstance(page, dict) and page.get("resourceType") == "Bundle":
            return page
    raise UnavailableError("The FHIR server answered with something other than a Bundle.")


def _change_times(page: Json, latest: datetime) -> Iterator[datetime]:
    """Never past `latest`: one wrong stamp must not move the cursor into the future."""
    for entry in children(page, "entry"):
        resource = child(entry, "resource")
        stamp = string(child(resource, "meta"), "lastUpdated")
        changed = first_time([stamp], DEFAULT_SITE, [])
        if changed and resource.get("resourceType") == "Observation":
            yield min(changed, latest)

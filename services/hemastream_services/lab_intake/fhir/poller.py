"""Asks a FHIR server for the Observations that changed since the last search."""

import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from threading import Event

import httpx
import orjson
import structlog
from pydantic import AwareDatetime

from hemastream.errors import UnavailableError
from hemastream.labs.intake.fhir.bundle import (
    Json,
    child,
    children,
    string,
)
from hemastream.labs.intake.fhir.lineage import effective_times
from hemastream.labs.intake.fhir.reader import read_fhir
from hemastream.labs.intake.results.times import first_time
from hemastream.labs.intake.vocabulary.site import DEFAULT_SITE, site_for
from hemastream.runtime.process.loops import Loop
from hemastream.runtime.stages.stage import State
from hemastream_schemas.base import content_id
from hemastream_services.lab_intake.fhir.client import (
    FhirServer,
    as_resource,
    is_worth_retrying,
    limited_body,
    unreachable,
)
from hemastream_services.lab_intake.publisher import IntakePublisher
from hemastream_services.lab_intake.settings import IntakeSettings
from hemastream_services.lab_intake.store.fhir_state import Memory

OVERLAP = timedelta(minutes=5)
"""A server stamps a change before it commits it, so changes become visible out of order."""
PAGE_SIZE = 200
TRIES = 4
LONGEST_TURNAROUND = timedelta(days=7)
"""How long after it was taken a result with no time of change may still be news."""
LENIENT = (
    "The FHIR server ignores _lastUpdated. Its old results are passed over, but every search "
    "fetches them all, so new ones may come late. Have it support that parameter."
)
_SOURCE = "poll"

log = structlog.get_logger()


class Cursor(State):
    changed_at: AwareDatetime
    """All that changed up to this time, by the server's clock, is stored."""


class FhirPoller:
    def __init__(self, publisher: IntakePublisher, settings: IntakeSettings) -> None:
        self._publisher, self._settings = publisher, settings
        self.server = FhirServer(settings)
        self._search = httpx.URL(f"{self.server.base}/Observation")
        self._woken = Event()
        self._cursors = Memory(publisher.outbox.database, "fhir-poll", Cursor)
        self._key = content_id(str(self._search), settings.poll_filter)
        self._stored: set[str] = set()
        """What the overlap will bring again."""

    def run(self, loop: Loop) -> None:
        with closing(self.server):
            while loop.running():
                self._woken.clear()
                self._search_once(self.server.client, loop)
                due = time.monotonic() + self._settings.poll_seconds
                while time.monotonic() < due and loop.running() and not self._woken.is_set():
                    loop.sleep(min(0.25, self._settings.poll_seconds))

    def wake(self) -> None:
        """Search now, since the server says that something has changed."""
        self._woken.set()

    def _search_once(self, client: httpx.Client, loop: Loop) -> None:
        """The cursor moves only after the last page, as not every server can sort."""
        started = datetime.now(UTC)
        newest = self._cursor(started)
        found: set[str] = set()
        since, unasked = newest - OVERLAP, 0
        is_lenient = None
        for page in self._pages(client, loop, since):
            if is_lenient is None:
                is_lenient = _omits_the_filter(page)
            entries = children(page, "entry")
            asked = [each for each in entries if not _is_older(each, since, is_lenient)]
            unasked += len(entries) - len(asked)
            found |= self._store(asked, page)
            newest = max([newest, *_change_times(page, latest=started)])
        if loop.running():
            self._stored = found
            self._cursors.keep(self._key, Cursor(changed_at=newest))
            _report_leniency(loop, unasked)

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
            "_include": ["Observation:patient", "Observation:specimen", "Observation:encounter"],
        }
        url: httpx.URL | None = self._search.copy_merge_params(query)
        visited = set()
        while url and loop.running():
            if url in visited:
                raise UnavailableError("The FHIR server's pages go round in a circle.")
            visited.add(url)
            page = as_resource(_fetch(client, loop, url), "Bundle")
            yield page
            url = self._next_url(url, page)

    def _next_url(self, url: httpx.URL, page: Json) -> httpx.URL | None:
        for link in children(page, "link"):
            if link.get("relation") == "next":
                # Only the path and query are taken, so the token never goes to another origin.
                # Servers behind a proxy often give their inner address.
                return self._search.copy_with(raw_path=url.join(string(link, "url")).raw_path)
        return None

    def _store(self, entries: list[Json], page: Json) -> set[str]:
        """Publish what is new among the entries, and return the ids of them all."""
        by_id = {content_id(child(entry, "resource")): entry for entry in entries}
        wanted = [
            entry
            for key, entry in by_id.items()
            if key not in self._stored or not _is_observation(entry)
        ]
        if any(map(_is_observation, wanted)):
            document = {"resourceType": "Bundle", "entry": wanted}
            site = site_for(self._publisher.sites, _SOURCE)
            read = partial(read_fhir, document, site, sender=_SOURCE)
            self._publisher.take(_SOURCE, orjson.dumps(page | document), read)
        self._stored |= by_id.keys()
        return set(by_id)


def _fetch(client: httpx.Client, loop: Loop, url: httpx.URL) -> bytes:
    """Redirects are not followed. After the last try the search starts again from the cursor."""
    for attempt in range(TRIES):
        pause = 0.25 * 2**attempt
        try:
            with client.stream("GET", url) as response:
                if response.status_code == httpx.codes.OK:
                    return limited_body(response)
                problem = f"The FHIR server answered {response.status_code}."
                if not is_worth_retrying(response):
                    break
                with suppress(ValueError):
                    pause = min(int(response.headers.get("retry-after", "")), 300)
        except httpx.HTTPError as error:
            problem = unreachable(error)
        loop.sleep(pause)
        if not loop.running():
            break
    raise UnavailableError(problem)


def _is_observation(entry: Json) -> bool:
    return child(entry, "resource").get("resourceType") == "Observation"


def _omits_the_filter(page: Json) -> bool:
    """A server that ignores a parameter leaves it out of the first page's link to itself."""
    links = [
        string(each, "url") for each in children(page, "link") if each.get("relation") == "self"
    ]
    return any("_lastUpdated" not in link for link in links)


def _is_older(entry: Json, since: datetime, is_lenient: bool) -> bool:
    """Whether it is an Observation that the search did not ask for."""
    resource = child(entry, "resource")
    stamps = [string(child(resource, "meta"), "lastUpdated")]
    if not stamps[0] and is_lenient:
        stamps = [string(resource, "issued"), *effective_times(resource)]
        since -= LONGEST_TURNAROUND
    changed = first_time(stamps, DEFAULT_SITE, [])
    return _is_observation(entry) and changed is not None and changed < since - OVERLAP


def _report_leniency(loop: Loop, unasked: int) -> None:
    if unasked:
        if loop.problem != LENIENT:
            log.error("the FHIR server ignores _lastUpdated", passed_over=unasked)
        loop.problem = LENIENT
    elif loop.problem == LENIENT:
        loop.problem = ""


def _change_times(page: Json, latest: datetime) -> Iterator[datetime]:
    """Never past `latest`: one wrong stamp must not move the cursor into the future."""
    for entry in children(page, "entry"):
        resource = child(entry, "resource")
        stamp = string(child(resource, "meta"), "lastUpdated")
        changed = first_time([stamp], DEFAULT_SITE, [])
        if changed and resource.get("resourceType") == "Observation":
            yield min(changed, latest)

"""Asks a FHIR server for the resources of one type that changed since the last search."""

import time
from collections.abc import Iterable, Iterator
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
from hemastream_services.lab_intake.fhir.client import FhirClient, RequestError, as_resource
from hemastream_services.lab_intake.fhir.reports import worth_reading
from hemastream_services.lab_intake.publisher import IntakePublisher
from hemastream_services.lab_intake.settings import IntakeSettings
from hemastream_services.lab_intake.store.fhir_state import StateStore

OVERLAP = timedelta(minutes=5)
"""A server stamps a change before it commits it, so changes become visible out of order."""
PAGE_SIZE = 200
TRIES = 4
LONGEST_TURNAROUND = timedelta(days=7)
"""How long after it was taken a result with no time of change may still be news."""
IGNORES_FILTER = (
    "The FHIR server ignores _lastUpdated. Its old results are passed over, but every search "
    "fetches them all, so new ones may come late. Have it support that parameter."
)
_SOURCE = "poll"
_INCLUDED = {
    "Observation": ("patient", "specimen", "encounter"),
    "ServiceRequest": ("patient", "specimen", "requester"),
    "DiagnosticReport": (),
    "Patient": ("link",),
    "Encounter": ("patient", "location"),
    "Condition": ("patient",),
}
EVENT_KINDS = ("Patient", "Encounter", "Condition")

log = structlog.get_logger()


class Cursor(State):
    changed_at: AwareDatetime
    """All that changed up to this time, by the server's clock, is stored."""


class FhirPoller:
    def __init__(
        self, publisher: IntakePublisher, settings: IntakeSettings, kind: str = "Observation"
    ) -> None:
        self._publisher, self._settings, self._kind = publisher, settings, kind
        self._filter = settings.poll_filter if kind == "Observation" else {}
        self.client = FhirClient(settings)
        self._search = httpx.URL(f"{self.client.base}/{kind}")
        self._woken = Event()
        self._cursors = StateStore(publisher.outbox.database, "fhir-poll", Cursor)
        self._key = content_id(str(self._search), self._filter)
        self._stored: set[str] = set()
        """What the overlap will bring again."""
        self._found_old_results = self._was_refused = False

    def run(self, loop: Loop) -> None:
        with closing(self.client):
            while loop.running():
                self._woken.clear()
                self._search_if_allowed(loop)
                due = time.monotonic() + self._settings.poll_seconds
                while time.monotonic() < due and loop.running() and not self._woken.is_set():
                    loop.sleep(min(0.25, self._settings.poll_seconds))

    def wake(self) -> None:
        """Search now, since the server says that something has changed."""
        self._woken.set()

    def _search_if_allowed(self, loop: Loop) -> None:
        """Reports are asked for by default, so a server that has none for us is not at fault."""
        try:
            self._search_once(loop)
        except RequestError as error:
            if error.is_transient or self._kind != "DiagnosticReport":
                raise
            if not self._was_refused:
                log.warning("the FHIR server refuses to search reports", status=error.status)
            self._was_refused = True

    def _search_once(self, loop: Loop) -> None:
        """The cursor moves only after the last page, as not every server can sort."""
        started = datetime.now(UTC)
        newest = self._cursor(started)
        found: set[str] = set()
        since, too_old = newest - OVERLAP, 0
        ignores_filter = None
        for page in self._pages(loop, since):
            if ignores_filter is None:
                ignores_filter = _omits_the_filter(page)
            entries = children(page, "entry")
            wanted = [
                each
                for each in entries
                if not (self._is_match(each) and _is_older(each, since, ignores_filter))
            ]
            too_old += len(entries) - len(wanted)
            found |= self._store(wanted, page)
            newest = max([newest, *_change_times(filter(self._is_match, entries), started)])
        if loop.running():
            self._stored = found
            self._cursors.put(self._key, Cursor(changed_at=newest))
            if too_old and not self._found_old_results:
                log.error("the FHIR server ignores _lastUpdated", passed_over=too_old)
            if too_old or self._found_old_results:
                loop.problem = IGNORES_FILTER if too_old else ""
            self._found_old_results = bool(too_old)

    def _cursor(self, now: datetime) -> datetime:
        cursor = self._cursors.get(self._key)
        if cursor is None:
            # Kept at once, so that an outage from the first moment skips nothing.
            cursor = Cursor(changed_at=now - timedelta(hours=self._settings.poll_first_hours))
            self._cursors.put(self._key, cursor)
        return cursor.changed_at

    def _pages(self, loop: Loop, since: datetime) -> Iterator[Json]:
        query: dict[str, str | int | list[str]] = {
            **self._filter,
            "_lastUpdated": f"ge{since.astimezone(UTC):%Y-%m-%dT%H:%M:%SZ}",
            "_count": PAGE_SIZE,
            "_include": [f"{self._kind}:{name}" for name in _INCLUDED[self._kind]],
        }
        url: httpx.URL | None = self._search.copy_merge_params(query)
        visited = set()
        while url and loop.running():
            if url in visited:
                raise UnavailableError("The FHIR server's pages go round in a circle.")
            visited.add(url)
            page = as_resource(_fetch(self.client, loop, url), "Bundle")
            yield page
            url = self._next_url(url, page)

    def _next_url(self, url: httpx.URL, page: Json) -> httpx.URL | None:
        if not (links := _links(page, "next")):
            return None
        # Only the path and query are taken, so the token never goes to another origin.
        # Servers behind a proxy often give their inner address.
        return self._search.copy_with(raw_path=url.join(links[0]).raw_path)

    def _store(self, entries: list[Json], page: Json) -> set[str]:
        """Publish what is new among the entries, and return the ids of them all."""
        by_id = {content_id(child(entry, "resource")): entry for entry in entries}
        wanted = [
            entry
            for key, entry in by_id.items()
            if key not in self._stored or not self._is_match(entry)
        ]
        fetch = self.client.fetch if self._kind == "DiagnosticReport" else None
        if fetch:
            wanted = worth_reading(wanted, fetch)
        if any(map(self._is_match, wanted)):
            document = {"resourceType": "Bundle", "entry": wanted}
            site = site_for(self._publisher.sites, _SOURCE)
            read = partial(read_fhir, document, site, sender=_SOURCE, fetch=fetch)
            self._publisher.publish(_SOURCE, orjson.dumps(page | document), read)
        self._stored |= by_id.keys()
        return set(by_id)

    def _is_match(self, entry: Json) -> bool:
        """Rather than included with one."""
        is_included = string(child(entry, "search"), "mode") == "include"
        return string(child(entry, "resource"), "resourceType") == self._kind and not is_included


def _fetch(client: FhirClient, loop: Loop, url: httpx.URL) -> bytes:
    """After the last try, the search starts again from the cursor."""
    for attempt in range(TRIES):
        try:
            return client.get(url)
        except RequestError as error:
            if not error.is_transient:
                raise
            failure, pause = error, 0.25 * 2**attempt
        with suppress(ValueError):
            pause = min(int(failure.retry_after), 300)
        loop.sleep(pause)
        if not loop.running():
            break
    raise failure


def _omits_the_filter(page: Json) -> bool:
    """A server that ignores a parameter leaves it out of the first page's link to itself."""
    return any("_lastUpdated" not in link for link in _links(page, "self"))


def _is_older(entry: Json, since: datetime, ignores_filter: bool) -> bool:
    """Whether the search did not ask for this match."""
    resource = child(entry, "resource")
    stamps = [_last_updated(entry)]
    if not stamps[0] and ignores_filter:
        stamps = [string(resource, "issued"), *effective_times(resource)]
        since -= LONGEST_TURNAROUND
    changed = first_time(stamps, DEFAULT_SITE, [])
    return changed is not None and changed < since - OVERLAP


def _change_times(matches: Iterable[Json], latest: datetime) -> Iterator[datetime]:
    """Never past `latest`: one wrong stamp must not move the cursor into the future."""
    for entry in matches:
        if changed := first_time([_last_updated(entry)], DEFAULT_SITE, []):
            yield min(changed, latest)


def _last_updated(entry: Json) -> str:
    return string(child(child(entry, "resource"), "meta"), "lastUpdated")


def _links(page: Json, relation: str) -> list[str]:
    links = children(page, "link")
    return [string(link, "url") for link in links if link.get("relation") == relation]

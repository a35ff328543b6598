"""Finds what would stop a result from being paged."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import httpx
from sqlalchemy.exc import SQLAlchemyError

from hemastream.runtime.serving.health import Heartbeat, read_heartbeats
from hemastream.runtime.storage.database import Database

LAB_PATH = ("lab-intake", "aipal-scorer", "alert-feed")
STALLED = "It has stalled or died, or cannot write to the database."


class CheckResult(NamedTuple):
    faults: dict[str, str]
    """What is wrong, by the name of the loop, service or part."""
    unseen: Collection[str] = ()
    """Services of which nothing can be known from here."""


@dataclass(frozen=True)
class LabPath:
    database: Database
    shares_database: bool
    """Then a service that has left no heartbeat there is not running."""
    probe_urls: Mapping[str, str]
    client: httpx.Client

    def check(self) -> CheckResult:
        faults: dict[str, str] = {}
        for service in self.probe_urls:
            faults |= self._probe(service)
        watched = [name for name in LAB_PATH if name not in self.probe_urls]
        try:
            with self.database.read() as connection:
                beats = [beat for beat in read_heartbeats(connection) if beat.service in watched]
        except (SQLAlchemyError, OSError):
            return CheckResult(faults | {"database": "It cannot be reached or read."})
        faults |= _failing_loops(beats)
        unseen = sorted(set(watched) - {beat.service for beat in beats})
        if self.shares_database:
            return CheckResult(faults | dict.fromkeys(unseen, "It is not running."))
        return CheckResult(faults, unseen)

    def _probe(self, service: str) -> dict[str, str]:
        try:
            return dict(self.client.get(self.probe_urls[service]).json()["problems"])
        except (httpx.HTTPError, ValueError, LookupError, TypeError):
            return {service: "Its /readyz does not answer."}


def _failing_loops(beats: Sequence[Heartbeat]) -> dict[str, str]:
    """Those that no instance is running well."""
    working = {beat.loop for beat in beats if beat.moving and not beat.problem}
    faults: dict[str, str] = {}
    for beat in beats:
        if beat.loop not in working:
            stalled = {} if beat.moving else {beat.loop: STALLED}
            faults |= stalled | beat.problems
    return faults

"""Requests to remove data. Each service that stores any has a module named `removal`.

That module offers `erase(request: Erasure)`, `expire(request: Expiry)` or both. Housekeeping
passes one request from service to service inside one transaction, first to those that add to it.
Files are deleted before it commits, so that a crash leaves no file without its row.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from sqlalchemy import Connection

from hemastream.runtime.storage.event_store import EventStore
from hemastream_schemas.base import Patient, case_key

_KEYS_PER_QUERY = 500


@dataclass(kw_only=True)
class Removal:
    connection: Connection
    event_store: EventStore
    reports_folder: Path
    console_in_use: Callable[[Connection, Collection[str]], set[str]]
    case_ids: set[str] = field(default_factory=set)
    """The cases removed so far. Each service adds its own, and the later ones follow."""
    admissions: int = 0
    """How many have been removed."""

    def in_use(self, keys: Iterable[str]) -> set[str]:
        """Those of these patient keys, case keys and event hashes that the console still holds."""
        listed = list(keys)
        return {
            key
            for start in range(0, len(listed), _KEYS_PER_QUERY)
            for key in self.console_in_use(self.connection, listed[start : start + _KEYS_PER_QUERY])
        }


@dataclass(kw_only=True)
class Erasure(Removal):
    whom: Patient | str
    """A patient, or the id of a case."""
    by: str
    keys: set[str] = field(default_factory=set)
    """`key`, and those of the records that were merged with it, as far as they are found."""
    records: set[Patient] = field(default_factory=set)
    """Those of them that aipal-scorer knows by their ids."""
    shared_case_ids: set[str] = field(default_factory=set)
    """Cases that lost this patient's tubes or revisions, and stay for another patient."""
    letters_to_check: list[str] = field(default_factory=list)
    """Dead letters that contain the id. They may hold other patients too, so they were kept."""
    scrubbed: bool = False
    """No old copy of the rows is left in the database's files."""

    @property
    def key(self) -> str:
        return self.whom.key if isinstance(self.whom, Patient) else case_key(self.whom)


@dataclass(kw_only=True)
class Expiry(Removal):
    """What is older than these moments goes. None keeps it. For events, only files are deleted."""

    events_before: datetime | None
    results_before: datetime | None

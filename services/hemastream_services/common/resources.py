"""What a service is given to work with, opened when first used."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.tube import Tube
from hemastream.model_store import ModelStore
from hemastream.runtime.stages.bulk import Room
from hemastream.runtime.storage import tables
from hemastream.runtime.storage.database import Database
from hemastream.runtime.storage.event_store import EventStore
from hemastream.runtime.storage.outbox import Outbox
from hemastream.runtime.storage.recent import RecentContent
from hemastream.runtime.storage.schema import migrate
from hemastream_schemas.cases import StoredTube

DATABASE_FILE = "hemastream.db"


@dataclass(frozen=True)
class Resources:
    service: str
    data_dir: Path
    database: Database
    event_store_url: str
    embedded: bool = False
    """Every service runs on this machine, and so shares the event store."""
    recent_events: RecentContent = field(default_factory=RecentContent)
    """Shared by the services of one process."""

    @classmethod
    def open(
        cls,
        service: str,
        data_dir: Path,
        database_url: str | None = None,
        event_store_url: str | None = None,
    ) -> "Resources":
        data_dir = data_dir.resolve()
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        database = Database(database_url or f"sqlite:///{data_dir / DATABASE_FILE}")
        migrate(database, "runtime", tables.MIGRATIONS)
        return cls(service, data_dir, database, event_store_url or str(data_dir / "events"))

    @cached_property
    def outbox(self) -> Outbox:
        return Outbox(self.database, self.service)

    @cached_property
    def bulk_room(self) -> Room:
        return Room()

    @cached_property
    def event_store(self) -> EventStore:
        return EventStore(self.event_store_url, self.recent_events)

    @cached_property
    def models(self) -> ModelStore:
        return ModelStore(self.data_dir / "models")

    def migrate(self, revisions: Path) -> None:
        """Bring the service's own tables up to date, from its folder of Alembic scripts."""
        migrate(self.database, self.service, revisions)

    def load_tube(self, stored: StoredTube) -> Tube:
        content = self.event_store.get_joined(stored.chunks)
        shape = (stored.description.events, len(stored.description.channels))
        if len(content) != 4 * shape[0] * shape[1]:
            raise InputError("The tube's events do not match its description.")
        return Tube(stored.description, np.frombuffer(content, "<f4").reshape(shape))

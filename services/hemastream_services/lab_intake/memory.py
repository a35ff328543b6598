"""The little that intake remembers, kept as keyed state so that erasure reaches it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from hemastream.runtime.database import Database, upsert
from hemastream.runtime.stage import State
from hemastream.runtime.states import read_states, state_rows
from hemastream.runtime.tables import states
from hemastream_schemas.base import Patient

S = TypeVar("S", bound=State)


@dataclass(frozen=True)
class Memory(Generic[S]):
    database: Database
    name: str
    kind: type[S]

    def recall(self, key: str) -> S | None:
        with self.database.read() as connection:
            stored = read_states(connection, self.name, [key])
        return self.kind.model_validate_json(stored[key]) if stored else None

    def keep(self, key: str, state: S) -> None:
        with self.database.write() as connection:
            connection.execute(upsert(connection, states), state_rows(self.name, {key: state}))


class KnownPatients:
    """Who `Patient/123` is, for the deliveries that come without the Patient resource."""

    def __init__(self, database: Database) -> None:
        self._memory = Memory(database, "fhir-patients", State)

    def __call__(self, reference: Patient, identified: Patient | None) -> Patient:
        known = self._memory.recall(reference.key)
        remembered = known.patient if known else None
        if identified and identified != remembered:
            self._memory.keep(reference.key, State(patient=identified))
        return identified or remembered or reference

"""What is kept between FHIR deliveries. It is stored as keyed state, so erasure reaches it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Generic

from sqlalchemy import bindparam, select

from hemastream.labs.intake.results.arrival import FhirMemory, Placement
from hemastream.runtime.stages.stage import S, State
from hemastream.runtime.stages.states import read_states, state_rows
from hemastream.runtime.storage.database import Database, upsert
from hemastream.runtime.storage.tables import states
from hemastream_schemas.base import Patient, content_id

_PLACEMENTS = "fhir-placements"
_PLACED = (
    select(states.c.value)
    .where(
        states.c.stage == _PLACEMENTS, states.c.key.between(bindparam("first"), bindparam("last"))
    )
    .order_by(states.c.key)
)


@dataclass(frozen=True)
class StateStore(Generic[S]):
    database: Database
    name: str
    kind: type[S]

    def get(self, key: str) -> S | None:
        with self.database.read() as connection:
            stored = read_states(connection, self.name, [key])
        return self.kind.model_validate_json(stored[key]) if stored else None

    def put(self, key: str, state: S) -> None:
        with self.database.write() as connection:
            connection.execute(upsert(connection, states), state_rows(self.name, {key: state}))


class _Visit(State):
    number: str


class _Placed(State):
    placement: Placement


class StoredFhirMemory(FhirMemory):
    """Each row is about one patient, and goes when they are erased."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._people = StateStore(database, "fhir-patients", State)
        self._encounters = StateStore(database, "fhir-visits", _Visit)

    def patient(self, reference: Patient, identified: Patient | None) -> Patient:
        known = self._people.get(reference.key)
        remembered = known.patient if known else None
        if identified and identified != remembered:
            self._people.put(reference.key, State(patient=identified))
        return identified or remembered or reference

    def visit(self, patient: Patient, encounter_id: str, number: str) -> str:
        key = content_id(patient, encounter_id)
        known = self._encounters.get(key)
        remembered = known.number if known else ""
        if number and number != remembered:
            self._encounters.put(key, _Visit(patient=patient, number=number))
        return number or remembered or encounter_id

    def placements(self, name: str) -> list[Placement]:
        # The 0 between a key's two hashes puts it in this range under any collation.
        prefix = content_id(name)
        with self._database.read() as connection:
            rows = connection.scalars(_PLACED, {"first": prefix, "last": f"{prefix}1"})
            return [_Placed.model_validate_json(row).placement for row in rows]

    def keep(self, placements: Mapping[str, list[Placement]]) -> None:
        changed = {
            f"{content_id(name)}0{content_id(each.server, each.patient)}": _Placed(
                patient=each.patient, placement=each
            )
            for name, placed in placements.items()
            for each in placed
        }
        if changed:
            # The results are published next, which flushes this too.
            with self._database.write(redoable=True) as connection:
                connection.execute(upsert(connection, states), state_rows(_PLACEMENTS, changed))

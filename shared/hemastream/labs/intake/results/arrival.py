"""What a reader is told of a delivery: when it came, and what earlier ones said."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from typing import Any

from pydantic import AwareDatetime

from hemastream.faults import Fault
from hemastream.labs.intake.accounting.ledger import Ledger
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.orders import OrderReceived
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult, Observation

Outcome = LabResult | PatientEvent | OrderReceived | Fault
Outcomes = Iterator[Outcome]


class Placement(Record):
    """What was sent on for one patient under one resource's id."""

    patient: Patient
    visit: str | None
    server: str
    codes: tuple[str, ...]
    issued_at: AwareDatetime | None
    observations: tuple[Observation, ...]
    moved_here: bool = False
    """It came from another patient. Otherwise a second placement shows that ids are reused."""


class FhirMemory:
    """What a FHIR delivery must know of earlier ones, since it may refer to them by id alone.

    This one lasts for one file. The intake service keeps one in its database.
    """

    def __init__(self) -> None:
        self._patients: dict[Patient, Patient] = {}
        self._visits: dict[tuple[Patient, str], str] = {}

    def patient(self, reference: Patient, identified: Patient | None) -> Patient:
        """Who `Patient/123` is, given its identifier if the delivery holds it."""
        if identified:
            self._patients[reference] = identified
        return self._patients.get(reference, reference)

    def visit(self, patient: Patient, encounter_id: str, number: str) -> str:
        """Likewise the visit number of `Encounter/123`."""
        if number:
            self._visits[patient, encounter_id] = number
        return self._visits.get((patient, encounter_id), encounter_id)

    def placements(self, name: str) -> list[Placement]:
        """Where earlier deliveries put the resource of this `Type/id`."""
        return []

    def keep(self, placements: Mapping[str, list[Placement]]) -> None:
        """Remember these for later deliveries, of which a lone file has none."""


def _in_turn(read: Callable[[Any], Outcomes], parts: Sequence[Any]) -> Outcomes:
    return chain.from_iterable(map(read, parts))


@dataclass(frozen=True)
class Arrival:
    received_at: datetime
    historical: bool = False
    file_name: str = ""
    """Goes into the name of a row that names no patient, so that a reader can find it."""
    memory: FhirMemory = field(default_factory=FhirMemory)
    ledger: Ledger = field(default_factory=Ledger)
    """Complete once the outcomes have been read, or reading has failed."""
    store_names: bool = True
    split_by_ward: bool = False
    """A table then gives a result for each spell on a ward, and not one with the latest ward."""
    read_each: Callable[[Callable[[Any], Outcomes], Sequence[Any]], Outcomes] = _in_turn
    """How a reader goes through parts that owe nothing to each other. A replay uses every core."""

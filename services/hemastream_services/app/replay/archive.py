"""An archive's messages, gathered by patient."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from hemastream.errors import InputError
from hemastream.faults import Fault
from hemastream.labs.intake.files import stream_results
from hemastream.labs.intake.results.arrival import Arrival
from hemastream.labs.intake.vocabulary.site import Sites
from hemastream_schemas.base import Patient
from hemastream_schemas.orders import OrderReceived
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult
from hemastream_services.app.replay.timeline import Incoming, time_of


class Packed(NamedTuple):
    """A message as JSON, which takes a fraction of the memory and is quick to hand to a process."""

    number: int
    """In the order of reading."""
    kind: type[Incoming]
    content: bytes

    def unpack(self) -> Incoming:
        return self.kind.model_validate_json(self.content)


@dataclass
class Archive:
    period: tuple[datetime, datetime] | None = None
    """From the first result to the last. None if no result has a time."""
    values: int = 0
    undated_values: int = 0
    faults: list[str] = field(default_factory=list)
    _messages: int = 0
    _records: dict[Patient, list[Packed]] = field(default_factory=lambda: defaultdict(list))
    _merged_into: dict[Patient, Patient] = field(default_factory=dict)

    def add(self, message: Incoming) -> None:
        self._messages += 1
        content = message.model_dump_json(exclude_defaults=True).encode()
        self._records[message.patient].append(Packed(self._messages, type(message), content))
        if isinstance(message, LabResult):
            self._count(message)
        elif isinstance(message, PatientEvent) and message.merged_into:
            old, new = self._survivor(message.patient), self._survivor(message.merged_into)
            if old != new:
                self._merged_into[old] = new

    def patients(self) -> list[list[Packed]]:
        """Records that are ever merged stay together. No other patient bears on them."""
        joined: dict[Patient, list[Packed]] = defaultdict(list)
        for patient, messages in self._records.items():
            joined[self._survivor(patient)] += messages
        return [sorted(messages) for messages in joined.values()]

    def _count(self, result: LabResult) -> None:
        times = list(filter(None, map(time_of, result.observations)))
        self.values += len(result.observations)
        self.undated_values += len(result.observations) - len(times)
        if times:
            times += self.period or ()
            self.period = min(times), max(times)

    def _survivor(self, patient: Patient) -> Patient:
        while patient in self._merged_into:
            patient = self._merged_into[patient]
        return patient


def read_archive(paths: Iterable[Path], sites: Sites, site: str = "") -> Archive:
    """A file that cannot be read is named among the faults, and spares the others."""
    archive, now = Archive(), datetime.now(UTC)
    for file in _files_in(paths):
        arrival, is_empty = Arrival(now, file_name=str(file), split_by_ward=True), True
        try:
            for outcome in stream_results(file, sites, arrival, site):
                is_empty = False
                if isinstance(outcome, Fault):
                    archive.faults.append(f"{file}: {outcome}")
                elif not isinstance(outcome, OrderReceived):
                    archive.add(outcome)
        except (InputError, OSError) as error:
            archive.faults.append(f"{file}: {error}")
        else:
            archive.faults += [f"{file}: It holds no results that we score."] if is_empty else []
    return archive


def _files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for found in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.is_file() and not is_hidden:
                yield found

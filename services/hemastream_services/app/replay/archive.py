"""An archive's messages, gathered by patient."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from hemastream.errors import InputError
from hemastream.faults import Fault
from hemastream.labs.intake.files import stream_results
from hemastream.labs.intake.results.arrival import Arrival, Outcome, Outcomes
from hemastream.labs.intake.vocabulary.site import Sites
from hemastream.parallel import forked_map
from hemastream_schemas.orders import OrderReceived
from hemastream_schemas.patients import PatientEvent
from hemastream_schemas.results import LabResult
from hemastream_services.app.replay.timeline import Incoming, time_of

T = TypeVar("T")

_PARTS_PER_PROCESS = 500
"""Rows, admissions or messages at a time. Fewer than this are not worth a process."""


class Packed(NamedTuple):
    """A message as JSON, which takes a fraction of the memory and is quick to hand to a process."""

    record: str
    """Its patient's key."""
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
    outcomes: int = 0
    _messages: list[Packed] = field(default_factory=list)
    _merges: list[tuple[str, str]] = field(default_factory=list)

    def add(self, outcomes: Iterable[Outcome], file: Path) -> None:
        for outcome in outcomes:
            self.outcomes += 1
            if isinstance(outcome, Fault):
                self.faults.append(f"{file}: {outcome}")
            elif not isinstance(outcome, OrderReceived):
                self._add_message(outcome)

    def extend(self, later: "Archive") -> None:
        self._cover(later.period or ())
        self.values += later.values
        self.undated_values += later.undated_values
        self.faults += later.faults
        self.outcomes += later.outcomes
        self._messages += later._messages
        self._merges += later._merges

    def patients(self) -> list[list[Packed]]:
        """Records that are ever merged stay together. No other patient bears on them."""
        merged_into: dict[str, str] = {}

        def survivor(record: str) -> str:
            while record in merged_into:
                record = merged_into[record]
            return record

        for records in self._merges:
            old, new = map(survivor, records)
            if old != new:
                merged_into[old] = new
        joined = defaultdict(list)
        for message in self._messages:
            joined[survivor(message.record)].append(message)
        return list(joined.values())

    def _add_message(self, message: Incoming) -> None:
        content = message.model_dump_json(exclude_defaults=True).encode()
        self._messages.append(Packed(message.key, type(message), content))
        if isinstance(message, LabResult):
            times = list(filter(None, map(time_of, message.observations)))
            self.values += len(message.observations)
            self.undated_values += len(message.observations) - len(times)
            self._cover(times)
        elif isinstance(message, PatientEvent) and message.merged_into:
            self._merges.append((message.key, message.merged_into.key))

    def _cover(self, times: Sequence[datetime]) -> None:
        if times := [*times, *(self.period or ())]:
            self.period = min(times), max(times)


def read_archive(paths: Iterable[Path], sites: Sites, site: str = "") -> Archive:
    """A file that cannot be read is named among the faults, and spares the others."""
    archive, now = Archive(), datetime.now(UTC)
    for file in _files_in(paths):
        read_each = partial(_read_on_every_core, archive, file)
        arrival = Arrival(now, file_name=str(file), split_by_ward=True, read_each=read_each)
        before = archive.outcomes
        try:
            archive.add(stream_results(file, sites, arrival, site), file)
        except (InputError, OSError) as error:
            archive.faults.append(f"{file}: {error}")
        else:
            if archive.outcomes == before:
                archive.faults.append(f"{file}: It holds no results that we score.")
    return archive


def _read_on_every_core(
    archive: Archive, file: Path, read: Callable[[T], Outcomes], parts: Sequence[T]
) -> Outcomes:
    """The outcomes go straight into the archive. The ledger misses them, and a replay has none."""

    def read_from(start: int) -> Archive:
        own = Archive()
        for part in parts[start : start + _PARTS_PER_PROCESS]:
            own.add(read(part), file)
        return own

    for each in forked_map(read_from, range(0, len(parts), _PARTS_PER_PROCESS)):
        archive.extend(each)
    return iter(())


def _files_in(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for found in sorted(path.rglob("*")):
            is_hidden = any(part.startswith(".") for part in found.relative_to(path).parts)
            if found.is_file() and not is_hidden:
                yield found

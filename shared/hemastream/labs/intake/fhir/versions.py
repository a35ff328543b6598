"""Withdraws what an earlier version of a resource said, where the new version cannot.

A new value replaces the old one within its patient by `source_id`. That leaves a resource that has
moved to another patient, names nobody, or no longer holds a test. Hand-made files reuse ids, so
nothing is withdrawn on the id alone.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hemastream.labs.intake.results.arrival import Arrival, Placement
from hemastream.labs.intake.results.lab_value import Context
from hemastream.labs.intake.results.times import is_future
from hemastream_schemas.base import Patient, content_id
from hemastream_schemas.results import LabResult, Observation

MAX_PLACEMENTS = 8
"""An id that so many patients share is plainly reused, and is followed no further."""


class Version(NamedTuple):
    name: str
    """`Type/id`."""
    server: str
    patient: Patient | None
    visit: str | None
    codes: tuple[str, ...]
    context: Context
    stamped_by_server: bool = False


class Versions:
    """Those of one delivery. Reading it again gives the same withdrawals, so a crash loses none."""

    def __init__(self, arrival: Arrival) -> None:
        self._arrival = arrival
        self._placements: dict[str, list[Placement]] = {}
        self._servers: dict[str, list[str]] = defaultdict(list)
        self._changed: dict[str, list[Placement]] = defaultdict(list)
        self._sent: dict[tuple[Patient | None, str], list[Observation]] = defaultdict(list)

    def server_of(self, name: str, stated: str) -> str:
        """A server gives its address in a Bundle but not with a lone resource. Both are one."""
        seen = self._servers[name]
        for server in (*(each.server for each in self._placed(name)), *seen):
            if server == stated or not (server and stated):
                return server
        seen.append(stated)
        return stated

    def note(self, result: LabResult) -> None:
        for observation in result.observations:
            self._sent[result.patient, observation.source_id].append(observation)

    def apply(self, version: Version) -> list[LabResult]:
        """Call for each version in order, once the delivery's results have been noted."""
        context = version.context
        if is_future(context.issued_at, self._arrival.received_at):
            version = version._replace(context=(context := context._replace(issued_at=None)))
        sent = self._sent[version.patient, context.source_id]
        stated = [each for each in sent if each.issued_at == context.issued_at]
        placed = [each for each in self._placed(version.name) if each.server == version.server]
        own = next((each for each in placed if each.patient == version.patient), None)
        is_reused = sum(not each.moved_here for each in placed) > 1
        left = [
            each
            for each in placed
            if each is not own and not is_reused and _has_left(version, stated, each)
        ]
        gone = [(each, each.observations) for each in left]
        if own:
            gone.append((own, tuple(_dropped(version, stated, own))))
        self._place(version, stated, own, moved=bool(left))
        return [self._withdrawal(version, *each) for each in gone if each[1]]

    def keep(self) -> None:
        self._arrival.memory.keep(self._changed)

    def _placed(self, name: str) -> list[Placement]:
        if name not in self._placements:
            self._placements[name] = self._arrival.memory.placements(name)
        return self._placements[name]

    def _place(
        self, version: Version, stated: list[Observation], own: Placement | None, *, moved: bool
    ) -> None:
        placed, issued_at = self._placed(version.name), version.context.issued_at
        values = {each.analyte: each for each in stated if each.value is not None}
        if not (version.patient and values):
            return
        if _is_older(version, own) if own else len(placed) >= MAX_PLACEMENTS:
            return
        earlier = {each.analyte: each for each in own.observations} if own else {}
        new = Placement(
            patient=version.patient,
            visit=version.visit,
            server=version.server,
            codes=version.codes,
            issued_at=issued_at,
            observations=tuple((earlier | values).values()),
            moved_here=own.moved_here if own else moved,
        )
        if new != own:
            placed[:] = [*(each for each in placed if each is not own), new]
            self._changed[version.name].append(new)

    def _withdrawal(
        self, version: Version, former: Placement, observations: Iterable[Observation]
    ) -> LabResult:
        issued_at = version.context.issued_at or former.issued_at
        change = {"value": None, "comparator": None, "status": "cancelled", "note": ""}
        gone = [each.model_copy(update=change | {"issued_at": issued_at}) for each in observations]
        historical = self._arrival.historical
        return LabResult(
            id=content_id("withdrawal", former.patient, former.visit, gone, historical),
            patient=former.patient,
            visit=former.visit,
            observations=gone,
            historical=historical,
            received_at=self._arrival.received_at,
        )


def _is_older(version: Version, former: Placement) -> bool:
    issued_at = version.context.issued_at
    return bool(issued_at and former.issued_at and issued_at < former.issued_at)


def _is_newer(version: Version, former: Placement) -> bool:
    issued_at = version.context.issued_at
    return bool(issued_at and former.issued_at and issued_at > former.issued_at)


def _is_same_test(version: Version, former: Placement) -> bool:
    return not version.codes or not set(version.codes).isdisjoint(former.codes)


def _has_left(version: Version, stated: list[Observation], former: Placement) -> bool:
    """Whether this is a later version of the result that another patient was given."""
    status = version.context.status
    if _is_older(version, former) or not _is_same_test(version, former):
        return False
    if version.patient is None:
        times = {None, *(old.collected_at for old in former.observations)}
        return status == "cancelled" and version.context.collected_at in times
    is_later = status in ("corrected", "cancelled") or (
        version.stamped_by_server and _is_newer(version, former)
    )
    return is_later and any(
        new.analyte == old.analyte
        and (new.value == old.value or new.collected_at == old.collected_at)
        for new in stated
        for old in former.observations
    )


def _dropped(version: Version, stated: list[Observation], own: Placement) -> Iterator[Observation]:
    """What the patient's earlier version held, and this one takes back without naming it."""
    is_update = version.stamped_by_server and _is_newer(version, own)
    if _is_older(version, own) or not (is_update or _is_same_test(version, own)):
        return
    status = version.context.status
    for old in own.observations:
        # A rejection belongs to the specimen, which a later version need not repeat.
        if old.analyte == "Specimen_rejected":
            continue
        same = [new for new in stated if new.analyte == old.analyte]
        if status == "cancelled":
            places = {(new.specimen, new.collected_at) for new in same}
            if (old.specimen, old.collected_at) not in places:
                yield old
        elif status == "corrected" and not same and version.context.issued_at != old.issued_at:
            yield old

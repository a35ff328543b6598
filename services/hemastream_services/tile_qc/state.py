"""What tile-qc remembers about a case id."""

from datetime import datetime

from pydantic import AwareDatetime

from hemastream.runtime.stages.stage import State
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.cases import StoredTube


class ReceivedTube(Record):
    stored: StoredTube
    patient: Patient | None
    received_at: AwareDatetime
    resent_at: AwareDatetime | None = None
    sample: int | None = None
    """Which use of the case id it belongs to, from 1. None until it has been assigned."""

    @property
    def last_sent_at(self) -> datetime:
        return self.resent_at or self.received_at

    @property
    def markers(self) -> frozenset[str]:
        """The same for two runs of one tube."""
        channels = self.stored.description.channels
        return frozenset(each.marker for each in channels if each.role == "fluorescence")


class CaseState(State):
    case_id: str
    tubes: tuple[ReceivedTube, ...] = ()
    """Every tube announced, in order of arrival. Kept after the report, to absorb repeats."""
    chunks: frozenset[str] = frozenset()
    """The hashes of the chunks that are in the event store."""
    revision: int = 0
    waiting: frozenset[int] = frozenset()
    """The samples that have a tube which no report covers yet."""

    def is_whole(self, tube: ReceivedTube) -> bool:
        return self.chunks.issuperset(tube.stored.chunks)

    def tubes_of(self, sample: int) -> list[ReceivedTube]:
        """The last to be sent comes last."""
        own = (tube for tube in self.tubes if tube.sample == sample)
        return sorted(own, key=lambda tube: tube.last_sent_at)

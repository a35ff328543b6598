"""What tile-qc remembers about a case id."""

from hemastream.flow.scoring.selection import ReceivedTube
from hemastream.runtime.stages.stage import State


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

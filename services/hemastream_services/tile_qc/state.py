"""What tile-qc remembers about a case id."""

from pydantic import AwareDatetime, Field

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
    withdrawn: dict[str, AwareDatetime] = Field(default_factory=dict)
    """By tube id. Sending the file again after that time puts the tube back."""
    scored_by: dict[int, str] = Field(default_factory=dict)
    """The model of each sample's latest report."""

    def is_withdrawn(self, tube: ReceivedTube) -> bool:
        at = self.withdrawn.get(tube.stored.id)
        return at is not None and at >= tube.last_sent_at

    def is_whole(self, tube: ReceivedTube) -> bool:
        return self.chunks.issuperset(tube.stored.chunks)

    def tubes_of(self, sample: int) -> list[ReceivedTube]:
        """The last to be sent comes last."""
        own = (tube for tube in self.tubes if tube.sample == sample and not self.is_withdrawn(tube))
        return sorted(own, key=lambda tube: tube.last_sent_at)

"""What tile-qc remembers about a case."""

import re
from datetime import date

from dateutil import parser
from pydantic import AwareDatetime

from hemastream.runtime.stage import State
from hemastream_schemas.base import Patient, Record
from hemastream_schemas.cases import StoredTube


class ReceivedTube(Record):
    stored: StoredTube
    patient: Patient | None
    received_at: AwareDatetime

    @property
    def acquired_on(self) -> date | None:
        """As the instrument dated it, if that can be read."""
        day, *_ = re.split(r"[ T]?\d{1,2}:\d\d", self.stored.description.acquired)
        try:
            return parser.parse(day, default=self.received_at).date()
        except (ValueError, OverflowError):
            return None


class CaseState(State):
    case_id: str
    tubes: tuple[ReceivedTube, ...] = ()
    """Every tube announced, in order of arrival. Kept after the report, to absorb repeats."""
    chunks: frozenset[str] = frozenset()
    """The hashes of the chunks that are in the event store."""
    revision: int = 0
    reported: str = ""
    """The id of the latest revision."""

    def is_whole(self, tube: ReceivedTube) -> bool:
        return self.chunks.issuperset(tube.stored.chunks)

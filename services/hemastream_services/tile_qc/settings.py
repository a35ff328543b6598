"""The `[qc]` settings."""

from pydantic import PositiveFloat

from hemastream.flow.cases.samples import JOIN_DAYS
from hemastream_services.common.section import Section


class QcSettings(Section):
    case_timeout_seconds: PositiveFloat = 900
    """How long after its latest tube a case with a missing tube is reported as incomplete."""
    join_days: PositiveFloat = JOIN_DAYS
    """Tubes further apart than this are not joined: the case id may have been reused."""
    screening_tube: str | None = None
    """The model's name for the tube that completes a case by itself if it is clearly normal."""

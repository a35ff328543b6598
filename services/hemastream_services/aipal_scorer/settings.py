"""The `[scoring]` settings."""

from pydantic import Field

from hemastream_services.section import Section


class ScoringSettings(Section):
    admission_gap_days: float | None = Field(default=None, ge=1, allow_inf_nan=False)
    """Without visit numbers, this long with no result starts a new admission. By default 14."""

"""The `[scoring]` settings."""

from pydantic import Field

from hemastream_services.section import Section


class ScoringSettings(Section):
    admission_gap_days: float | None = Field(default=None, ge=1, allow_inf_nan=False)
    """Without visit numbers, this long with no result starts a new admission. By default 14."""
    alert_threshold: float | None = Field(default=None, gt=0, le=1)
    """The score from which an APL alert is raised. By default the model's own."""
    apl_prevalence: float | None = Field(default=None, gt=0, le=0.1)
    """The share of admissions that are APL, for an alert's expected predictive value."""

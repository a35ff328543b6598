"""The `[scoring]` settings."""

from typing import TYPE_CHECKING

from pydantic import Field, field_validator

from hemastream.labs.rules.site import SiteRule, with_site_rules
from hemastream_services.common.section import Section

if TYPE_CHECKING:
    from hemastream.labs.model import LabModel


class ScoringSettings(Section):
    admission_gap_days: float | None = Field(default=None, ge=1, allow_inf_nan=False)
    """Without visit numbers, this long with no result starts a new admission. By default 14."""
    alert_threshold: float | None = Field(default=None, gt=0, le=1)
    """The score from which an APL alert is raised. By default the model's own."""
    apl_prevalence: float | None = Field(default=None, gt=0, le=0.1)
    """The share of admissions that are APL, for an alert's expected predictive value."""
    rules: dict[str, SiteRule] = Field(default_factory=dict)
    """By name: the site's own rules, and stricter limits or actions for the standard ones."""

    @field_validator("rules")
    @classmethod
    def _loosen_nothing(cls, rules: dict[str, SiteRule]) -> dict[str, SiteRule]:
        with_site_rules(rules)
        return rules

    def applied_to(self, model: "LabModel") -> "LabModel":
        return model.for_site(self.alert_threshold, self.apl_prevalence, self.rules)

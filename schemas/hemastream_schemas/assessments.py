"""What the models and the clinical rules say about one set of blood values."""

from typing import Literal

from pydantic import Field

from hemastream_schemas.base import Record

Subtype = Literal["ALL", "AML", "APL"]
AplStatus = Literal["suspected", "not_excluded", "unlikely"]
Action = Literal["apl_alert", "order_coagulation", "leukaemia_review", "review_smear", "none"]


class Assessment(Record):
    values: dict[str, float]
    """What was scored: `age` and analytes, after cleaning and deriving."""
    probabilities: dict[Subtype, float] | None
    """Given that the patient has acute leukaemia. None if too little is known."""
    subtype: Subtype | None
    """Withheld for an outlier, without full coagulation, and when nothing points to leukaemia."""
    outlier: bool
    leukaemia_probability: float | None
    """The screen's score for the blood count. It assumes more leukaemia than a ward has."""
    alert_score: float = 0
    """From 0 to 1: what the alert threshold is applied to."""
    apl: AplStatus
    action: Action
    rules: tuple[str, ...] = ()
    """The names of the clinical rules that apply, the most urgent first."""
    next_step: str = ""
    """What to do, if those rules ask for something other than the action's usual step."""
    action_without_context: Action | None = None
    """Set if the patient's past has moved the finding from the pager to the bench."""
    context: tuple[str, ...] = ()
    """What the patient's past was found to be, in sentences."""
    predictive_value: float | None = None
    """For an APL alert: the share of such alerts expected to be APL."""
    contributions: dict[Subtype, dict[str, float]] = Field(default_factory=dict)
    """SHAP contribution of each value to each subtype's log-odds."""
    paediatric: dict[Subtype, float] | None = None
    reasons: tuple[str, ...] = ()
    """Why this action, in sentences."""
    notes: tuple[str, ...] = ()
    """Conversions, estimates, values left out, and the study's rules."""
    model: str

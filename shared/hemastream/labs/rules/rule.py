"""What a rule is, and what its conditions can test."""

from collections.abc import Iterable
from enum import IntEnum
from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from hemastream.labs.values import COLUMNS, FINDINGS
from hemastream_schemas.assessments import Action
from hemastream_schemas.base import Record

OF_THE_MODEL = ("alert_ratio", "screen_ratio")
"""Each of the screen's two scores, divided by its threshold."""
MEASURES = (*COLUMNS, "Immature_percent", *OF_THE_MODEL)
"""`Immature_percent` is blasts and promyelocytes together."""

# A clot spoils counts and clotting tests, but not what a microscopist saw.
SEEN_ON_A_SMEAR = ("Blasts_percent", "Promyelocytes_percent", "Immature_percent", "Auer_rods")
_VALID_IF_REJECTED = {*SEEN_ON_A_SMEAR, "Specimen_rejected"}

Sentence = Annotated[str, Field(max_length=500)]


class Reliability(IntEnum):
    """How far a patient's results can be relied on."""

    WITH_COAGULATION = 0
    WITHOUT_COAGULATION = 1
    REJECTED = 2


class Conditions(Record):
    """All must hold. A missing value meets no limit."""

    model_config = ConfigDict(extra="forbid")

    at_least: dict[str, float] = Field(default_factory=dict)
    at_most: dict[str, float] = Field(default_factory=dict)
    """Limits are inclusive, since "<1.0" is scored as 1.0."""
    findings: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _names_are_known(self) -> Self:
        numbers = [name for name in MEASURES if name not in FINDINGS]
        _check([*self.at_least, *self.at_most, *self.missing], numbers)
        _check(self.findings, FINDINGS)
        return self

    @property
    def tested(self) -> set[str]:
        """The values and findings that must be there."""
        return {*self.at_least, *self.at_most, *self.findings}


class Rule(Conditions):
    name: str
    action: Action
    reason: Sentence
    next_step: Sentence = ""
    """What the action's usual step does not ask for."""
    source: Sentence
    leukaemic: bool = False
    """It points to acute leukaemia, so a subtype is worth naming."""
    in_curve: bool = False
    """Its alerts are among those from which a model's predictive value was measured."""

    def action_on(self, reliability: Reliability) -> Action:
        if reliability is Reliability.REJECTED and not self.tested <= _VALID_IF_REJECTED:
            return "order_coagulation" if self.action == "apl_alert" else "review_smear"
        if self.action == "leukaemia_review" and reliability is not Reliability.WITH_COAGULATION:
            return "order_coagulation"
        return self.action


def _check(names: Iterable[str], known: Iterable[str]) -> None:
    if unknown := sorted(set(names).difference(known)):
        raise ValueError(f"{', '.join(unknown)} is not one of {', '.join(known)}")

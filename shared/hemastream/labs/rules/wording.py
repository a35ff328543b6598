"""One patient's decision in sentences. Nothing here decides anything."""

from collections.abc import Mapping
from math import nan
from typing import NamedTuple

from hemastream.labs.classifiers.subtypes import ADULT_AGE, ADULT_FEATURES
from hemastream.labs.rules import limits
from hemastream.labs.rules.context import Context
from hemastream.labs.rules.rulebook import RuleOutcome
from hemastream.labs.values import QUANTITIES, describe
from hemastream.presentation.text import in_words

Values = Mapping[str, float]

_WHY_NO_SUBTYPE = {
    "rejected": "the specimen was clotted or rejected",
    "no_coagulation": "without full coagulation, p(APL) reads too low",
    "outlier": "the values are unlike those of the training patients",
    "contradicts_alert": "another may be likelier, but rule out APL first",
    "incomplete": "ALL and AML are confused without {missing}",
}


class Decision(NamedTuple):
    """One patient's part of `Decisions`, with the gate's verdict."""

    apl: str
    withheld: str
    outlier: bool
    outcome: RuleOutcome


def reasons(values: Values, decision: Decision) -> list[str]:
    if decision.apl == "unlikely":
        return []
    sentences = [*decision.outcome.reasons, *_abnormal(values)]
    missing = in_words([QUANTITIES[name].label for name in limits.ESSENTIAL if name not in values])
    if decision.apl != "suspected":
        if missing:
            return [*sentences, f"APL cannot be excluded without {missing}."]
        if values.get("Specimen_rejected"):
            return [*sentences, "APL cannot be excluded without a new specimen."]
        return [*sentences, "The results do not reach an APL alert, but do not exclude APL."]
    if missing:
        sentences.append(f"Raised without {missing}: complete the panel at once.")
    if decision.outlier:
        sentences.append("Atypical: the values are unlike those that the subtype model learnt.")
    return sentences


def reasons_in_context(values: Values) -> list[str]:
    return [*_abnormal(values), "Earlier counts suggest another cause, but do not exclude APL."]


def context_sentences(context: Context) -> tuple[str, str]:
    days = context.days_before
    before = f"{days * 24:.0f} hours" if days < 2 else f"{days:.0f} days"
    count = ", ".join(describe(name, x) for name, x in context.values.items() if name != "ANC_G_L")
    return context.rule.finding, f"{before} earlier: {count}."


def _abnormal(values: Values) -> list[str]:
    abnormal = [
        describe(name, value)
        for name, (low, high) in limits.UNREMARKABLE.items()
        if (value := values.get(name, low)) < low or value > high
    ]
    return [f"Abnormal: {', '.join(abnormal)}."] if abnormal else []


def subtype_notes(values: Values, decision: Decision) -> list[str]:
    """What to know before reading the probabilities."""
    if decision.withheld == "no_sign_of_leukaemia":
        return []
    notes = []
    if any(map(values.get, limits.OUTRANK_THE_PROBABILITIES)):
        notes.append("The probabilities do not use the smear, and what was seen outranks them.")
    if values.get("age", nan) < ADULT_AGE:
        notes.append("In children the adult model finds APL, but tells ALL from AML less well.")
    if decision.withheld:
        gaps = sorted({QUANTITIES[name].label for name in ADULT_FEATURES if name not in values})
        why = _WHY_NO_SUBTYPE[decision.withheld].format(missing=in_words(gaps))
        notes.append(f"No subtype is named: {why}.")
    return notes


def study_notes(values: Values) -> list[str]:
    names = ("WBC_G_L", "Platelets_G_L", "ANC_G_L", "ANC_percent")
    count = limits.BloodCount._make([values.get(name, nan) for name in names])
    return [
        f"The AIPAL study takes {sign} as a sign against leukaemia; it changes no action here."
        for sign, is_present in limits.STUDY_SIGNS.items()
        if is_present(count)
    ]

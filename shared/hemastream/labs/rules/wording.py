"""One patient's decision in sentences. Nothing here decides anything."""

from collections.abc import Mapping
from math import nan
from typing import NamedTuple

from hemastream.labs.classifiers.subtypes import ADULT_AGE, ADULT_FEATURES
from hemastream.labs.rules.decisions import ESSENTIAL
from hemastream.labs.rules.rulebook import RuleOutcome
from hemastream.labs.values import QUANTITIES, describe

Values = Mapping[str, float]

_UNREMARKABLE = {
    "WBC_G_L": (3.5, 15),
    "Hb_g_L": (100, 270),
    "ANC_G_L": (1.5, 20),
    "Monocytes_G_L": (0.1, 3),
    "Blasts_percent": (0, 0),
    "Promyelocytes_percent": (0, 0),
    "Platelets_G_L": (150, 1000),
    "Fibrinogen_g_L": (2, 20),
    "PT_percent": (70, 200),
}


class Decision(NamedTuple):
    """One patient's part of `Decisions`, with the gate's verdict."""

    apl: str
    subtype: str
    leukaemic: bool
    outlier: bool
    outcome: RuleOutcome


def reasons(values: Values, decision: Decision) -> list[str]:
    if decision.apl == "unlikely":
        return []
    sentences = [*decision.outcome.reasons, *_abnormal(values)]
    missing = _listed([QUANTITIES[name].label for name in ESSENTIAL if name not in values])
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


def _abnormal(values: Values) -> list[str]:
    abnormal = [
        describe(name, value)
        for name, (low, high) in _UNREMARKABLE.items()
        if (value := values.get(name, low)) < low or value > high
    ]
    return [f"Abnormal: {', '.join(abnormal)}."] if abnormal else []


def _listed(words: list[str]) -> str:
    return " and ".join([", ".join(words[:-1]), words[-1]]) if len(words) > 1 else "".join(words)


def subtype_notes(values: Values, decision: Decision) -> list[str]:
    """What to know before reading the probabilities."""
    if not (decision.leukaemic or decision.apl == "suspected"):
        return []
    notes = []
    if values.get("Promyelocytes_percent") or values.get("Auer_rods"):
        notes.append("The probabilities do not use the smear, and what was seen outranks them.")
    if values.get("age", nan) < ADULT_AGE:
        notes.append("In children the adult model finds APL, but tells ALL from AML less well.")
    if values.get("Specimen_rejected"):
        notes.append("No subtype is named: the specimen was clotted or rejected.")
    elif "Fibrinogen_g_L" not in values or "PT_percent" not in values:
        notes.append("No subtype is named: without full coagulation, p(APL) reads too low.")
    elif decision.outlier:
        notes.append("No subtype is named: the values are unlike those of the training patients.")
    elif not decision.subtype and decision.apl == "suspected":
        notes.append("No subtype is named: another may be likelier, but rule out APL first.")
    elif not decision.subtype:
        gaps = sorted({QUANTITIES[name].label for name in ADULT_FEATURES if name not in values})
        notes.append(f"No subtype is named: ALL and AML are confused without {_listed(gaps)}.")
    return notes


def study_notes(values: Values) -> list[str]:
    """The international study's signs against leukaemia. Some APL show them, so they only note."""
    wbc, platelets = values.get("WBC_G_L", nan), values.get("Platelets_G_L", nan)
    neutrophils, percent = values.get("ANC_G_L", nan), values.get("ANC_percent", nan)
    signs = (
        (wbc > 20 and percent > 20, "WBC above 20 with neutrophils above 20%"),
        (percent > 80 or neutrophils > 20.5, "neutrophils above 80% or 20.5 ×10⁹/L"),
        (12 <= wbc <= 18 and platelets > 150, "WBC of 12 to 18 with platelets above 150"),
        (wbc < 3 and percent > 50, "WBC below 3 with neutrophils above 50%"),
        (neutrophils < 1 and platelets > 150, "neutrophils below 1 with platelets above 150"),
    )
    return [
        f"The AIPAL study takes {sign} as a sign against leukaemia; it changes no action here."
        for present, sign in signs
        if present
    ]

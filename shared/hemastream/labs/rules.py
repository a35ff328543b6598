"""The clinical rules: from one patient's values and scores to what somebody should do."""

from collections.abc import Mapping
from math import nan
from typing import NamedTuple

from hemastream.labs.screen import CLEAR_COAGULOPATHY, Thresholds
from hemastream.labs.values import QUANTITIES, describe
from hemastream_schemas.assessments import Action, AplStatus

Values = Mapping[str, float]

_COUNT = ("WBC_G_L", "Platelets_G_L")
_COAGULATION = ("Fibrinogen_g_L", "PT_percent")
_NOTABLE_BLASTS = 5
_HYPERLEUKOCYTOSIS = 100
_POSSIBLE_COAGULOPATHY = {"Fibrinogen_g_L": 1.5, "Platelets_G_L": 100}
# APL can begin as nothing more than these, with normal coagulation.
_TWO_CYTOPENIAS = {"WBC_G_L": 3.5, "Platelets_G_L": 150}

# Values outside these are quoted in the reasons. They decide nothing.
_UNREMARKABLE = {
    "WBC_G_L": (3.5, 15),
    "ANC_G_L": (1.5, 20),
    "Monocytes_G_L": (0.1, 3),
    "Blasts_percent": (0, 0),
    "Platelets_G_L": (150, 1000),
    "Fibrinogen_g_L": (2, 20),
    "PT_percent": (70, 200),
}


class Evidence(NamedTuple):
    """What the models say about one patient. NaN where too little is known."""

    leukaemia_score: float
    alert_score: float
    apl_probability: float
    outlier: bool


class Decision(NamedTuple):
    apl: AplStatus
    action: Action
    reasons: list[str]


def decide(
    values: Values, evidence: Evidence, thresholds: Thresholds, confidently_not_apl: float
) -> Decision:
    if evidence.alert_score >= thresholds.alert:
        return Decision("suspected", "apl_alert", _reasons_to_alert(values, evidence))
    concerns = _concerns(values, evidence, thresholds)
    missing = [name for name in _COUNT + _COAGULATION if name not in values]
    reasons = [*concerns, *_findings(values)] if concerns else []
    if missing:
        reasons.append(f"APL cannot be excluded without {_listed(missing)}.")
        if concerns and missing[-1] in _COAGULATION:
            return Decision("not_excluded", "order_coagulation", reasons)
        return Decision("not_excluded", "leukaemia_review" if concerns else "none", reasons)
    action: Action = "leukaemia_review" if concerns else "none"
    # In a patient who may have leukaemia, only a subtype model on firm ground can exclude APL.
    subtype_excludes = evidence.apl_probability < confidently_not_apl and not evidence.outlier
    if (
        evidence.alert_score >= thresholds.doubt
        or _all_down_to(values, _POSSIBLE_COAGULOPATHY)
        or _all_down_to(values, _TWO_CYTOPENIAS)
        or (concerns and not subtype_excludes)
    ):
        reasons.append("The results do not reach an APL alert, but do not exclude APL.")
        return Decision("not_excluded", action, reasons)
    return Decision("unlikely", action, reasons)


def looks_leukaemic(values: Values, evidence: Evidence, thresholds: Thresholds) -> bool:
    return (
        evidence.leukaemia_score >= thresholds.leukaemia
        or values.get("Blasts_percent", nan) >= _NOTABLE_BLASTS
        or values.get("WBC_G_L", nan) >= _HYPERLEUKOCYTOSIS
    )


def _concerns(values: Values, evidence: Evidence, thresholds: Thresholds) -> list[str]:
    """Why a patient who raises no alert still needs somebody's attention."""
    concerns = []
    if looks_leukaemic(values, evidence, thresholds):
        concerns.append("The blood count looks like acute leukaemia.")
    elif evidence.alert_score >= thresholds.alert / 2:
        concerns.append("The blood count and coagulation come close to the pattern of APL.")
    if _all_down_to(values, _POSSIBLE_COAGULOPATHY):
        concerns.append("Fibrinogen and platelets are both low: check a smear for promyelocytes.")
    return concerns


def _reasons_to_alert(values: Values, evidence: Evidence) -> list[str]:
    if _all_down_to(values, CLEAR_COAGULOPATHY):
        reasons = [
            "Fibrinogen and platelets are both very low. This alerts whatever the differential "
            "says, since analysers can count promyelocytes as neutrophils or monocytes."
        ]
    else:
        reasons = ["The blood count and coagulation fit the pattern of APL."]
    reasons += _findings(values)
    if missing := [name for name in _COUNT + _COAGULATION if name not in values]:
        reasons.append(f"Raised without {_listed(missing)}: complete the panel at once.")
    if evidence.outlier:
        reasons.append("Atypical: the values are unlike those that the subtype model learnt from.")
    return reasons


def _findings(values: Values) -> list[str]:
    abnormal = [
        describe(name, value)
        for name, (low, high) in _UNREMARKABLE.items()
        if (value := values.get(name, low)) < low or value > high
    ]
    return [f"Abnormal: {', '.join(abnormal)}."] if abnormal else []


def _all_down_to(values: Values, limits: Values) -> bool:
    return all(values.get(name, nan) <= limit for name, limit in limits.items())


def _listed(names: list[str]) -> str:
    *most, last = (QUANTITIES[name].label for name in names)
    return f"{', '.join(most)} and {last}" if most else last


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

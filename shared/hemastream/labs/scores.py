"""Patients' scores as arrays, and each row of them as an assessment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hemastream.labs.prothrombin import estimate_quick
from hemastream.labs.rules import Decision, Evidence, Values, decide, looks_leukaemic, study_notes
from hemastream.labs.screen import Thresholds
from hemastream.labs.subtypes import ADULT_AGE, ADULT_FEATURES, APL, SUBTYPES, Cutoffs
from hemastream.labs.values import COLUMNS, INDEX, Flags, Floats, clean
from hemastream_schemas.assessments import Subtype


def prepare(patients: Floats) -> tuple[Floats, dict[int, list[str]]]:
    """The values as every model sees them, in training as in use, and notes by row."""
    values, notes = clean(patients)
    quick, inr = values[:, INDEX["PT_percent"]], values[:, INDEX["INR"]]
    (estimated,) = (np.isnan(quick) & (inr > 0)).nonzero()
    if len(estimated):
        quick[estimated] = estimate_quick(inr[estimated]).round()
    for row in estimated.tolist():
        note = "Quick % is estimated from the INR, without a calibration for this laboratory."
        notes.setdefault(row, []).append(note)
    return values, notes


@dataclass(frozen=True)
class Scores:
    """A row for each patient. NaN means that too little is known."""

    values: Floats
    """After cleaning and deriving."""
    notes: dict[int, list[str]]
    probabilities: Floats
    """Patients × subtypes, from the adult model and before any gate."""
    paediatric: Floats
    """Likewise for children, if the model has a paediatric part."""
    outlier: Flags
    leukaemia_score: Floats
    alert_score: Floats
    """A patient raises an alert exactly if this reaches `thresholds.alert`."""
    thresholds: Thresholds
    cutoffs: Cutoffs

    @cached_property
    def apl(self) -> NDArray[np.str_]:
        return np.array([decision.apl for _, _, decision in self._decided()], dtype=str)

    @cached_property
    def action(self) -> NDArray[np.str_]:
        return np.array([decision.action for _, _, decision in self._decided()], dtype=str)

    def _decided(self) -> Iterator[tuple[Values, Evidence, Decision]]:
        columns = (self.leukaemia_score, self.alert_score, self.probabilities[:, APL], self.outlier)
        all_evidence = map(Evidence, *(column.tolist() for column in columns))
        not_apl = self.cutoffs.confidently_not[APL]
        for row, evidence in zip(self.values.round(6).tolist(), all_evidence, strict=True):
            values = {name: x for name, x in zip(COLUMNS, row, strict=True) if not isnan(x)}
            yield values, evidence, decide(values, evidence, self.thresholds, not_apl)

    def assessments(
        self, contributions: Floats, model: str, predictive_value: float
    ) -> Iterator[dict[str, Any]]:
        """The fields of an `Assessment` for each patient."""
        adult, paediatric = _by_subtype(self.probabilities), _by_subtype(self.paediatric)
        shap = contributions.round(4).tolist()
        for row, (values, evidence, decision) in enumerate(self._decided()):
            probabilities, screened = adult[row], evidence.leukaemia_score
            subtype, caveats = _subtype_call(values, probabilities, evidence, self.thresholds)
            yield {
                "probabilities": probabilities,
                "subtype": subtype,
                "outlier": evidence.outlier,
                "apl": decision.apl,
                "action": decision.action,
                "reasons": decision.reasons,
                "notes": [*self.notes.get(row, ()), *caveats, *study_notes(values)],
                "leukaemia_probability": None if isnan(screened) else round(screened, 6),
                "alert_score": round(evidence.alert_score, 6),
                "predictive_value": predictive_value if decision.apl == "suspected" else None,
                "paediatric": paediatric[row],
                "values": values,
                "contributions": _named(shap[row]) if probabilities else {},
                "model": model,
            }


def _by_subtype(probabilities: Floats) -> list[dict[Subtype, float] | None]:
    return [
        None if isnan(row[0]) else dict(zip(SUBTYPES, row, strict=True))
        for row in probabilities.round(7).tolist()
    ]


def _named(contributions: list[list[float]]) -> dict[Subtype, dict[str, float]]:
    return {
        subtype: dict(zip(ADULT_FEATURES, row, strict=True))
        for subtype, row in zip(SUBTYPES, contributions, strict=True)
    }


def _subtype_call(
    values: Values,
    probabilities: dict[Subtype, float] | None,
    evidence: Evidence,
    thresholds: Thresholds,
) -> tuple[Subtype | None, list[str]]:
    """The likeliest subtype where it is safe to name one, and what the reader should know."""
    caveats = []
    if "PT_s" in values and "PT_percent" not in values:
        caveats.append("PT in seconds was not used: it needs a calibration, or the INR beside it.")
    alerted = evidence.alert_score >= thresholds.alert
    if probabilities is None or not (alerted or looks_leukaemic(values, evidence, thresholds)):
        return None, caveats
    if values.get("age", ADULT_AGE) < ADULT_AGE:
        caveats.append("In children the adult model finds APL, but tells ALL from AML less well.")
    likeliest = max(probabilities, key=probabilities.__getitem__)
    if "Fibrinogen_g_L" not in values or "PT_percent" not in values:
        caveats.append("No subtype is named: without full coagulation, p(APL) reads too low.")
    elif evidence.outlier:
        caveats.append("No subtype is named: the values are unlike those of the training patients.")
    elif alerted and likeliest != "APL":
        caveats.append(f"No subtype is named: {likeliest} is likelier, but APL must be ruled out.")
    else:
        return likeliest, caveats
    return None, caveats

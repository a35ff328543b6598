"""Patients' scores as arrays, and each row of them as the fields of an assessment."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from math import isnan
from typing import Any

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.screen import Signals, Thresholds
from hemastream.labs.classifiers.subtypes import ADULT_FEATURES, SUBTYPES
from hemastream.labs.prothrombin import estimate_quick
from hemastream.labs.rules.decisions import Decisions, Labels
from hemastream.labs.rules.rulebook import Rulebook, RuleOutcome
from hemastream.labs.rules.wording import Decision, reasons, study_notes, subtype_notes
from hemastream.labs.values import COLUMNS, INDEX, clean

Fields = dict[str, Any]

_ESTIMATED = "Quick % is estimated from the INR, without a calibration for this laboratory."
_ONLY_SECONDS = "PT in seconds was not used: it needs a calibration, or the INR beside it."


def prepare(patients: Floats) -> tuple[Floats, dict[int, list[str]]]:
    """The values as every model sees them, in training as in use, and notes by row."""
    values, notes = clean(patients)
    quick, inr, seconds = (values[:, INDEX[name]] for name in ("PT_percent", "INR", "PT_s"))
    (otherwise,) = (np.isnan(quick) & np.isfinite(np.fmax(inr, seconds))).nonzero()
    if len(otherwise):
        quick[otherwise] = estimate_quick(inr[otherwise]).round()
    for row in otherwise.tolist():
        notes.setdefault(row, []).append(_ONLY_SECONDS if isnan(inr[row]) else _ESTIMATED)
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
    outlier: Mask
    signals: Signals
    decisions: Decisions
    thresholds: Thresholds
    rulebook: Rulebook

    @property
    def leukaemia_score(self) -> Floats:
        return self.signals.leukaemia

    @property
    def alert_score(self) -> Floats:
        """By the standard rules, a patient alerts exactly if this reaches `thresholds.alert`."""
        return self.decisions.alert_score

    @cached_property
    def outcomes(self) -> list[RuleOutcome]:
        return self.rulebook.outcomes(self.decisions.urgencies)

    @property
    def apl(self) -> Labels:
        return self.decisions.apl

    @property
    def action(self) -> Labels:
        return self.decisions.action

    def verdicts(self, model: str, predictive_value: float) -> Iterator[Fields]:
        """An `Assessment` for each patient, less what `explanations` gives."""
        columns = (
            _by_subtype(self.probabilities),
            self.decisions.subtype.tolist(),
            self.outlier.tolist(),
            self.apl.tolist(),
            self.action.tolist(),
            self.leukaemia_score.round(5).tolist(),
            self.alert_score.round(5).tolist(),
            _by_subtype(self.paediatric),
        )
        for row, (outcome, *cells) in enumerate(zip(self.outcomes, *columns, strict=True)):
            probabilities, subtype, outlier, apl, action, leukaemia, alert, paediatric = cells
            measured = apl == "suspected" and outcome.in_curve
            yield {
                "probabilities": probabilities,
                "subtype": subtype or None,
                "outlier": outlier,
                "apl": apl,
                "action": action,
                "rules": outcome.names,
                "next_step": outcome.next_step,
                "leukaemia_probability": None if isnan(leukaemia) else leukaemia,
                "alert_score": alert,
                "predictive_value": predictive_value if measured else None,
                "paediatric": paediatric,
                "notes": self.notes.get(row, []),
                "model": model,
            }

    def named_values(self) -> Iterator[dict[str, float]]:
        rows = zip(self.values.round(6).tolist(), (~np.isnan(self.values)).tolist(), strict=True)
        return (dict(compress(zip(COLUMNS, row, strict=True), known)) for row, known in rows)

    def explanations(self, contributions: Floats) -> Iterator[Fields]:
        """The values, reasons, notes and SHAP values of each patient."""
        columns = (self.apl, self.decisions.withheld, self.outlier)
        decisions = map(Decision, *(each.tolist() for each in columns), self.outcomes)
        shap = (contributions.round(4) + 0.0).tolist()  # Adding turns -0.0 into 0.0.
        unscored = np.isnan(self.probabilities[:, 0])
        for row, (values, decision) in enumerate(zip(self.named_values(), decisions, strict=True)):
            on_subtype = [] if unscored[row] else subtype_notes(values, decision)
            yield {
                "reasons": reasons(values, decision),
                "notes": [*self.notes.get(row, ()), *on_subtype, *study_notes(values)],
                "values": values,
                "contributions": {} if unscored[row] else _named(shap[row]),
            }


def _by_subtype(probabilities: Floats) -> list[dict[str, float] | None]:
    first, second, third = SUBTYPES
    return [
        None if isnan(a) else {first: a, second: b, third: c}
        for a, b, c in zip(*probabilities.T.round(6).tolist(), strict=True)
    ]


def _named(contributions: list[list[float]]) -> dict[str, dict[str, float]]:
    return {
        subtype: dict(zip(ADULT_FEATURES, row, strict=True))
        for subtype, row in zip(SUBTYPES, contributions, strict=True)
    }

"""What AIPAL does not ask: has this inpatient leukaemia at all, and is APL worth a call?"""

from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from hemastream.arrays import Floats
from hemastream.labs.classifiers.parameters import LeukaemiaScreen
from hemastream.labs.classifiers.trees import Forest
from hemastream.labs.values import COUNTS, INDEX, immature_percent
from hemastream_schemas.base import Record

# The columns of `screen_features`. The first eleven come from the blood count.
FEATURES = (
    "wbc",
    "platelets",
    "mcv",
    "mchc",
    "neutrophils",
    "lymphocytes",
    "monocytes",
    "neutrophil_share",
    "lymphocyte_share",
    "monocyte_share",
    "unclassified_share",
    "fibrinogen",
    "ldh",
    "age",
    "quick",
    "fibrinogen_by_quick",
    "fibrinogen_by_neutrophils",
    "mature_myeloid",
)
COUNT_FEATURES = FEATURES[:11]
_COUNT = np.array([INDEX[name] for name in ("WBC_G_L", "Platelets_G_L", "MCV_fL", "MCHC_g_L")])
_OTHERS = np.array([INDEX[name] for name in ("Fibrinogen_g_L", "LDH_UI_L", "age")])

QUESTIONS = ("leukaemia_or_inpatient", "apl_or_inpatient", "apl_or_other_leukaemia")
"""The forest's outputs, each the log-odds of the first answer."""

Share = Annotated[float, Field(ge=0, le=1)]


class Thresholds(Record):
    leukaemia: Share
    """From this screen score the count looks like leukaemia."""
    alert: Share
    """From this alert score APL is suspected."""
    doubt: Share
    """From this alert score APL is not excluded."""


class OperatingPoint(Record):
    """The shares that reach an alert score, among patients left out of training."""

    threshold: Share
    apl: Share
    other_leukaemia: Share
    controls: Share


class Signals(NamedTuple):
    """Scores from 0 to 1, by patient."""

    leukaemia: Floats
    """NaN without a count: WBC, platelets, or the blasts of a leukaemia."""
    alert: Floats
    """0 without a count or without any coagulation result."""


class Screen(Record):
    forest: Forest
    thresholds: Thresholds
    curve: Annotated[list[OperatingPoint], Field(min_length=1)]

    @model_validator(mode="after")
    def _fits_the_features(self) -> Self:
        if (self.forest.features, len(self.forest.base)) != (len(FEATURES), len(QUESTIONS)):
            raise ValueError("its trees do not fit the screen's features")
        return self

    def predictive_value(self, threshold: float, prevalence: float) -> float:
        """The share of alerts that are APL, if it is one in ten of the acute leukaemias."""
        point = min(self.curve, key=lambda point: abs(point.threshold - threshold))
        true = prevalence * point.apl
        false = 9 * prevalence * point.other_leukaemia + (1 - 10 * prevalence) * point.controls
        return true / (true + false) if true else 0.0


def screen_features(patients: Floats) -> Floats:
    """Features that read the same in every hospital."""
    count, others = patients.take(_COUNT, axis=1), patients.take(_OTHERS, axis=1)
    wbc, fibrinogen = np.maximum(count[:, :1], 0.1), others[:, :1]
    # Some laboratories print one decimal and others three.
    cells = patients.take(COUNTS, axis=1).round(1)
    neutrophils, monocytes = cells[:, :1], cells[:, 2:]
    # Blasts are what a differential leaves over, beyond rounding, eosinophils and basophils.
    unclassified = (wbc - cells.sum(axis=1, keepdims=True) - 0.15) / wbc
    unclassified[unclassified < 0.1] = 0
    # Some cap Quick at 100%, and Normotest runs far above it.
    quick = np.minimum(patients[:, INDEX["PT_percent"], None], 100)
    combined = [fibrinogen * quick, fibrinogen * (neutrophils + 0.3), neutrophils + 3 * monocytes]
    return np.concatenate(
        [count, cells, cells / wbc, unclassified, others, quick, *combined], axis=1
    )


def signals(forest: Forest, patients: Floats, apl_probability: Floats) -> Signals:
    """The screen's two scores for cleaned patients, given the subtype model's p(APL)."""
    wbc, platelets, fibrinogen, quick = (
        patients[:, INDEX[name]]
        for name in ("WBC_G_L", "Platelets_G_L", "Fibrinogen_g_L", "PT_percent")
    )
    # For each of `QUESTIONS`, the odds against its first answer.
    against = np.exp(-forest.predict(screen_features(patients)))
    by_smear = immature_percent(patients) >= LeukaemiaScreen.BLASTS_OF_LEUKAEMIA
    against[by_smear, :2] = 0
    no_count, no_fibrinogen = np.isnan(np.fmax(wbc, platelets)) & ~by_smear, np.isnan(fibrinogen)
    leukaemia = 1 / (1 + against[:, 0])
    cost = np.where(
        no_fibrinogen,
        LeukaemiaScreen.COST_WITHOUT_FIBRINOGEN,
        LeukaemiaScreen.COST_OF_OTHER_LEUKAEMIA,
    )
    alert = np.fmax(1 / (1 + against[:, 1] + cost * against[:, 2]), leukaemia * apl_probability)
    alert[no_count | (no_fibrinogen & np.isnan(quick))] = 0
    leukaemia[no_count] = np.nan
    return Signals(leukaemia, alert)

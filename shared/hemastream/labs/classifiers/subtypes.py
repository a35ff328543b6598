"""AIPAL: which acute leukaemia, given that the patient has one."""

from functools import cached_property
from typing import Self, get_args

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.parameters import Aipal
from hemastream.labs.classifiers.trees import Forest
from hemastream.labs.values import INDEX
from hemastream_schemas.assessments import Subtype
from hemastream_schemas.base import Record

SUBTYPES: tuple[Subtype, ...] = get_args(Subtype)
APL = SUBTYPES.index("APL")
ADULT_AGE = 18

ADULT_FEATURES = (
    "Fibrinogen_g_L",
    "MCV_fL",
    "Monocytes_percent",
    "LDH_UI_L",
    "PT_percent",
    "MCHC_g_L",
    "Lymphocytes_G_L",
    "age",
    "Monocytes_G_L",
    "Platelets_G_L",
)
PAEDIATRIC_FEATURES = (
    "age",
    "MCV_fL",
    "PT_percent",
    "LDH_UI_L",
    "MCHC_g_L",
    "WBC_G_L",
    "Fibrinogen_g_L",
    "Monocytes_G_L",
    "Platelets_G_L",
    "Lymphocytes_G_L",
    "Monocytes_percent",
)
ADULT_COLUMNS = np.array([INDEX[name] for name in ADULT_FEATURES])

BySubtype = tuple[float, float, float]
"""In the order of `SUBTYPES`."""


def too_little_known(patients: Floats) -> Mask:
    """Where probabilities would say more about the model's defaults than about the patient."""
    known: NDArray[np.intp] = np.isfinite(patients.take(ADULT_COLUMNS, axis=1)).sum(axis=1)
    return known < Aipal.FEWEST_FEATURES


class Cutoffs(Record):
    """The study's three cutoffs on each subtype's probability."""

    confident: BySubtype
    overall: BySubtype
    confidently_not: BySubtype


class SubtypeModel(Record):
    """Takes rows under `values.COLUMNS` exactly as they are: cleaning is the caller's job."""

    features: tuple[str, ...]
    forest: Forest

    @model_validator(mode="after")
    def _fits_its_forest(self) -> Self:
        if self.features not in (ADULT_FEATURES, PAEDIATRIC_FEATURES):
            raise ValueError("its features are not AIPAL's")
        if (self.forest.features, len(self.forest.base)) != (len(self.features), len(SUBTYPES)):
            raise ValueError("its trees do not fit its features and the subtypes")
        return self

    @cached_property
    def columns(self) -> NDArray[np.intp]:
        return np.array([INDEX[name] for name in self.features])

    def probabilities(self, patients: Floats) -> Floats:
        """Patients × subtypes."""
        odds = np.exp(self.forest.predict(patients.take(self.columns, axis=1)))
        total: Floats = odds.sum(axis=1, keepdims=True)
        return odds / total

    def contributions(self, patients: Floats) -> Floats:
        """SHAP values in log-odds: patients × subtypes × `features`."""
        return self.forest.contributions(patients.take(self.columns, axis=1))

"""The AIPAL study's gate as its code runs it: six scikit-learn models, fitted on simulated rows."""

import numpy as np
from sklearn.ensemble import IsolationForest
from sklearn.neighbors import LocalOutlierFactor
from sklearn.preprocessing import StandardScaler

from hemastream.labs.classifiers.subtypes import ADULT_COLUMNS
from hemastream.labs.scores import prepare
from hemastream.labs.simulation import simulate_patients
from hemastream.labs.values import as_matrix

# As many reference patients as in the published gate, for each subtype.
REFERENCE_PATIENTS = {"ALL": 25, "AML": 80, "APL": 31}


def values_of(patient):
    return {name: value for name, value in patient.items() if name not in ("id", "diagnosis")}


def features_of(patients):
    cleaned, _ = prepare(as_matrix([values_of(patient) for patient in patients]))
    return np.nan_to_num(cleaned[:, ADULT_COLUMNS])


class StudyGate:
    def __init__(self):
        cohorts = [
            features_of(simulate_patients(count, 0, {subtype: 1}))
            for subtype, count in REFERENCE_PATIENTS.items()
        ]
        self._scaler = StandardScaler().fit(np.vstack(cohorts))
        self._models = [
            model.fit(self._scaler.transform(cohort))
            for cohort in cohorts
            for model in (IsolationForest(random_state=123), LocalOutlierFactor(novelty=True))
        ]

    def __call__(self, features):
        scaled = self._scaler.transform(features)
        return [(model.predict(scaled), model.score_samples(scaled)) for model in self._models]

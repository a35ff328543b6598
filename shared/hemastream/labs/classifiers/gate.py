"""The outlier gate: is this patient like those on whom the predicted subtype was learnt?"""

from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import PositiveFloat, PositiveInt, model_validator

from hemastream.arrays import Floats, Mask
from hemastream.labs.classifiers.parameters import OutlierGate
from hemastream.labs.classifiers.subtypes import ADULT_COLUMNS
from hemastream.labs.classifiers.trees import Forest
from hemastream_schemas.base import Record

_PATIENTS_PER_BLOCK = 1024


class Scaling(Record):
    """Median imputation and standardisation of the adult model's features."""

    logarithmic: bool
    medians: list[float]
    means: list[float]
    scales: list[PositiveFloat]

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return np.array(self.medians), np.array(self.means), np.array(self.scales)

    def __call__(self, patients: Floats) -> Floats:
        medians, means, scales = self._arrays
        features = patients.take(ADULT_COLUMNS, axis=1)
        features = np.where(np.isnan(features), medians, features)
        return ((np.log1p(features) if self.logarithmic else features) - means) / scales


class Neighbourhood(Record):
    """A Local Outlier Factor's reference points, with what it needs to know of each."""

    neighbours: PositiveInt
    points: list[list[float]]
    radii: list[float]
    """The distance to the point's furthest neighbour."""
    densities: list[float]

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not len(self.points) == len(self.radii) == len(self.densities) > self.neighbours:
            raise ValueError("its lists differ in length or are too short")
        return self

    @cached_property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        points = np.array(self.points)
        return -2 * points.T, (points**2).sum(1), np.array(self.radii), np.array(self.densities)

    def score(self, scaled: Floats) -> Floats:
        """As scikit-learn's `score_samples`: about -1 for a typical patient, lower if odd."""
        doubled, norms, radii, densities = self._arrays
        scores = np.empty(len(scaled))
        for start in range(0, len(scaled), _PATIENTS_PER_BLOCK):
            block = scaled[start : start + _PATIENTS_PER_BLOCK]
            squares = block @ doubled + norms + (block * block).sum(axis=1, keepdims=True)
            nearest = squares.argpartition(self.neighbours - 1)[:, : self.neighbours]
            distances = np.sqrt(np.abs(squares[np.arange(len(block))[:, None], nearest]))
            reach = np.maximum(distances, radii[nearest]).sum(axis=1)
            scores[start : start + len(block)] = densities[nearest].sum(axis=1) * reach
        return scores / -(self.neighbours**2)


class SubtypeGate(Record):
    isolation: Forest
    """Predicts the mean path length, relative to that of a typical patient."""
    neighbourhood: Neighbourhood


class Gate(Record):
    scaling: Scaling
    subtypes: tuple[SubtypeGate, SubtypeGate, SubtypeGate]
    limits_when_unsure: tuple[float, float] = OutlierGate.LIBRARY_LIMITS
    """A patient with either of the two `scores` below its limit is an outlier."""
    limits_when_sure: tuple[float, float] = OutlierGate.LIBRARY_LIMITS

    @model_validator(mode="after")
    def _fits_the_features(self) -> Self:
        rows = [self.scaling.medians, self.scaling.means, self.scaling.scales]
        rows += [point for gate in self.subtypes for point in gate.neighbourhood.points]
        widths = {len(row) for row in rows} | {gate.isolation.features for gate in self.subtypes}
        if widths != {len(ADULT_COLUMNS)}:
            raise ValueError("it does not fit the adult model's features")
        return self

    def scores(self, patients: Floats, subtypes: NDArray[np.intp]) -> Floats:
        """The Isolation Forest's and the LOF's score, each for the subtype given."""
        scaled = self.scaling(patients)
        scores = np.empty((len(patients), 2))
        for subtype in set(subtypes.tolist()):
            rows, gate = subtypes == subtype, self.subtypes[subtype]
            chosen = scaled[rows]
            scores[rows, 0] = -np.exp2(-gate.isolation.predict(chosen)[:, 0])
            scores[rows, 1] = gate.neighbourhood.score(chosen)
        return scores

    def outliers(self, patients: Floats, probabilities: Floats) -> Mask:
        """Each patient is checked by the gate of the predicted subtype, never the true one."""
        sure = probabilities.max(axis=1, keepdims=True) >= OutlierGate.SURE
        limits = np.where(sure, self.limits_when_sure, self.limits_when_unsure)
        below = self.scores(patients, probabilities.argmax(axis=1)) < limits
        return below[:, 0] | below[:, 1]

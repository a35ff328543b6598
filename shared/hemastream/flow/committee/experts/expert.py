"""An expert reads a few populations of one tube and answers one question."""

from typing import Literal

import numpy as np

from hemastream.arrays import Floats, Integers, Stored
from hemastream.flow.committee.populations.features import Source, TubeFeatures
from hemastream.flow.kernels import kernel
from hemastream_schemas.base import Record

Level = Literal["L1", "L2", "L3"]


class Question(Record):
    name: str
    level: Level
    source: Source
    answers: tuple[str, ...]
    answer_of_outcome: tuple[int, ...]
    """The outcomes are normal and abnormal at L1, and the abnormal classes at L2 and L3."""


class Expert(Record):
    """A logistic model in which every answer is equally likely beforehand."""

    question: Question
    tube: str
    columns: Stored
    """The features that it reads: numbers of populations, unless its source is the phenotype."""
    centre: Stored
    coefficients: Stored
    """By column and answer."""
    intercepts: Stored

    def scores(self, features: TubeFeatures) -> Floats:
        """By case and answer: log-likelihoods, give or take a constant."""
        intercepts = self.intercepts * self.coverage(features)
        scores: Floats = self._deviations(features).dot(self.coefficients) + intercepts
        return scores

    def coverage(self, features: TubeFeatures) -> float:
        """The part of its coefficients that it can apply, though markers are absent."""
        if not (features.absent and len(self.columns)):
            return 1
        sizes = np.abs(self.coefficients).sum(axis=1) + 1e-12
        return float(sizes[features.known(self.question.source)[self.columns]].sum() / sizes.sum())

    def opinion(self, features: TubeFeatures) -> Floats:
        """By case and outcome. Each row adds up to zero, so no opinion is a row of zeros."""
        return _by_outcome(self.scores(features), np.array(self.question.answer_of_outcome))

    def reasons(self, features: TubeFeatures, outcome: int) -> Floats:
        """What each column adds to the first case's opinion of an outcome."""
        slopes = _by_outcome(self.coefficients, np.array(self.question.answer_of_outcome))
        reasons: Floats = self._deviations(features)[0] * slopes[:, outcome]
        return reasons

    def _deviations(self, features: TubeFeatures) -> Floats:
        read = features.matrix(self.question.source).take(self.columns, axis=1)
        deviations: Floats = read - self.centre
        if features.absent:  # What is not known speaks for no answer.
            deviations *= features.known(self.question.source)[self.columns]
        return deviations


@kernel
def _by_outcome(by_answer: Floats, answers: Integers) -> Floats:
    """For each row, the value of each outcome's answer less the mean over the outcomes."""
    centred = np.empty((len(by_answer), len(answers)))
    for row in range(len(by_answer)):
        total = 0.0
        for answer in answers:
            total += by_answer[row, answer]
        for outcome, answer in enumerate(answers):
            centred[row, outcome] = by_answer[row, answer] - total / len(answers)
    return centred


def softmax(scores: Floats) -> Floats:
    odds = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probabilities: Floats = odds / odds.sum(axis=-1, keepdims=True)
    return probabilities

"""How sure the committee must be before it says so, going by its record on unseen cases."""

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee.combiner.pooling import call
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Trust

_CONFIDENT_AT_LEAST, _CONFIDENT_ERRORS, _CONFIDENT_CASES = 0.98, 0.005, 50
_PROBABLE_AT_LEAST, _PROBABLE_ERRORS, _PROBABLE_CASES = 0.7, 0.1, 8
_PROBABLY_NORMAL_AT_LEAST = 0.9
"""A wrong subtype is put right by the tests that follow, but no test follows a normal report."""
_CONFIDENT_IN_CLASS, _PROBABLE_IN_CLASS = 5, 2
_VOTES_FOR_PROBABLE = 0.8


class TrustRule(Record):
    """For each class, the probability that earns each degree; None if none does."""

    confident: tuple[float | None, ...]
    probable: tuple[float | None, ...]

    @classmethod
    def learn(cls, probabilities: Floats, classes: Integers) -> "TrustRule":
        """From out-of-fold probabilities. A call counts as right only if its subtype is."""
        sureness, calls = probabilities.max(axis=1), call(probabilities)
        right = calls == classes

        def by_class(threshold: float | None, fewest: int) -> tuple[float | None, ...]:
            proven = calls[right & (sureness >= (threshold or np.inf))]
            counts = np.bincount(proven, minlength=probabilities.shape[1])
            return tuple(threshold if count >= fewest else None for count in counts)

        confident = _threshold(
            sureness, right, _CONFIDENT_AT_LEAST, _CONFIDENT_ERRORS, _CONFIDENT_CASES
        )
        probable = _threshold(
            sureness, right, _PROBABLE_AT_LEAST, _PROBABLE_ERRORS, _PROBABLE_CASES
        )
        normal, *diseases = by_class(probable, _PROBABLE_IN_CLASS)
        return cls(
            confident=by_class(confident, _CONFIDENT_IN_CLASS),
            probable=(normal and max(normal, _PROBABLY_NORMAL_AT_LEAST), *diseases),
        )

    def degree(self, probabilities: Floats) -> Trust:
        called = int(call(probabilities))
        sureness = probabilities[called]
        if sureness >= (self.confident[called] or np.inf):
            return "confident"
        return "probable" if sureness >= (self.probable[called] or np.inf) else "challenging"


def vote_trust(self_competence: float) -> Trust:
    """The paper's bins of the share of votes for `abnormal`."""
    majority = round(max(self_competence, 1 - self_competence), 9)
    if majority == 1:
        return "confident"
    return "probable" if majority >= _VOTES_FOR_PROBABLE else "challenging"


def _threshold(
    sureness: Floats, right: Mask, at_least: float, errors: float, fewest: int
) -> float | None:
    """The lowest sureness above which enough calls were made, and few enough were wrong."""
    order = np.argsort(-sureness, kind="stable")
    order = order[sureness[order] >= at_least]
    made = np.arange(1, len(order) + 1)
    good = np.flatnonzero((np.cumsum(~right[order]) <= errors * made) & (made >= fewest))
    if not len(good):
        return None
    return at_least if good[-1] == len(order) - 1 else float(sureness[order[good[-1]]])

"""Step 5: the probability that each degree of trust needs, from results on unseen cases."""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.combiner.pooling import call
from hemastream.flow.committee.doubts import Doubt, Reason
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Trust


class TrustRule(Record):
    """For each class, the probability that earns each degree; None if none does."""

    confident: tuple[float | None, ...]
    probable: tuple[float | None, ...]

    @classmethod
    def learn(cls, probabilities: Floats, classes: Integers) -> "TrustRule":
        """From out-of-fold probabilities. A call counts as right only if its subtype is.

        A case of class -1 does not count.
        """
        probabilities, classes = probabilities[classes >= 0], classes[classes >= 0]
        probability, calls = probabilities.max(axis=1), call(probabilities)
        right = calls == classes

        def by_class(threshold: float | None, fewest: int) -> tuple[float | None, ...]:
            proven = calls[right & (probability >= (threshold or np.inf))]
            counts = np.bincount(proven, minlength=probabilities.shape[1])
            return tuple(threshold if count >= fewest else None for count in counts)

        confident = _threshold(
            probability,
            right,
            params.CONFIDENT_FROM,
            params.CONFIDENT_ERRORS,
            params.CONFIDENT_CALLS,
        )
        probable = _threshold(
            probability, right, params.PROBABLE_FROM, params.PROBABLE_ERRORS, params.PROBABLE_CALLS
        )
        normal, *diseases = by_class(probable, params.PROBABLE_IN_CLASS)
        return cls(
            confident=by_class(confident, params.CONFIDENT_IN_CLASS),
            probable=(normal and max(normal, params.PROBABLY_NORMAL_FROM), *diseases),
        )

    def degree(self, probabilities: Floats) -> Trust:
        called = int(call(probabilities))
        probability = probabilities[called]
        if probability >= (self.confident[called] or np.inf):
            return "confident"
        return "probable" if probability >= (self.probable[called] or np.inf) else "challenging"

    def doubt(self, probabilities: Floats, classes: Sequence[str]) -> Doubt:
        """Why a call is less than confident."""
        called = int(call(probabilities))
        if self.confident[called] is None:
            return Doubt(Reason.FEW_CASES, label=classes[called] if called else "normal")
        if called == 0:
            return Doubt(Reason.MAY_BE_ABNORMAL)
        rival = next(c for c in np.argsort(-probabilities, kind="stable") if c != called)
        reason = Reason.MAY_BE_OTHER_CLASS if rival else Reason.MAY_BE_NORMAL
        return Doubt(reason, label=classes[rival])


def vote_trust(self_competence: float) -> Trust:
    """The paper's bins of the share of votes for `abnormal`."""
    majority = round(max(self_competence, 1 - self_competence), 9)
    if majority == 1:
        return "confident"
    return "probable" if majority >= params.VOTES_FOR_PROBABLE else "challenging"


def _threshold(
    probability: Floats, right: Mask, at_least: float, errors: float, fewest: int
) -> float | None:
    """The lowest probability above which enough calls were made, and few enough were wrong."""
    order = np.argsort(-probability, kind="stable")
    order = order[probability[order] >= at_least]
    made = np.arange(1, len(order) + 1)
    good = np.flatnonzero((np.cumsum(~right[order]) <= errors * made) & (made >= fewest))
    if not len(good):
        return None
    return at_least if good[-1] == len(order) - 1 else float(probability[order[good[-1]]])

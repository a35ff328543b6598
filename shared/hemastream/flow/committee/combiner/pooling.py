"""Turns the experts' opinions into one probability for each class.

Opinions are pooled by level, with a weight for each expert and so for each tube. A Gini forest
reads the same opinions and can follow exceptions. The two verdicts are then pooled in turn.
"""

from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers, Stored
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.combiner.forest import Forest, grow_forest
from hemastream.flow.committee.experts.expert import softmax
from hemastream.flow.committee.experts.expert_set import Opinions
from hemastream_schemas.base import Record


class Pool(Record):
    """A weighted sum of opinions. No weight is negative: no opinion is ever inverted."""

    weights: Stored
    biases: Stored

    def probabilities(self, opinions: Floats) -> Floats:
        return softmax(self.weights @ opinions + self.biases)

    @classmethod
    def learn(cls, opinions: Floats, outcomes: Integers, prior: Floats) -> "Pool":
        from scipy.optimize import minimize

        _, experts, count = opinions.shape
        truth = np.eye(count)[outcomes]
        start = np.append(np.full(experts, 1 / max(experts, 1)), prior)
        pull = np.repeat([params.WEIGHT_PENALTY * experts, params.BIAS_PENALTY], [experts, count])

        def loss(point: Floats) -> tuple[float, Floats]:
            probabilities = softmax(point[:experts] @ opinions + point[experts:])
            error, away = probabilities - truth, point - start
            slope = np.append(np.einsum("cek,ck->e", opinions, error), error.sum(axis=0))
            cross_entropy = -(truth * np.log(probabilities + 1e-300)).sum()
            return cross_entropy + (pull * away) @ away / 2, slope + pull * away

        bounds = [(0, None)] * experts + [(None, None)] * count
        best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
        return cls(weights=best[:experts], biases=best[experts:])


@dataclass(frozen=True)
class Verdict:
    """On one case. An effect is in log odds, towards the class that is called."""

    winner: int
    probabilities: Floats
    detection_effects: Floats
    subtype_effects: Floats
    surplus_effects: Floats


class Combiner(Record):
    detection: Pool
    subtype: Pool
    forest: Forest
    final: Pool

    @classmethod
    def learn(cls, opinions: Opinions, classes: Integers) -> tuple["Combiner", Floats]:
        """From opinions of experts who never saw the cases. Also gives the cases' probabilities.

        A case of class -1 is judged but not learned from.
        """
        known, inputs = classes >= 0, opinions.for_forest()
        detection, subtype = learn_pools(opinions, classes)
        voted = np.empty((len(classes), classes.max() + 1))
        forest, voted[known] = grow_forest(inputs[known], classes[known], params.FOREST_TREES)
        for case in np.flatnonzero(~known):
            voted[case], _ = forest.predict(inputs[case])
        both = _both(pooled(detection, subtype, opinions), voted)
        final = Pool.learn(both[known], classes[known], np.zeros(voted.shape[1]))
        combiner = cls(detection=detection, subtype=subtype, forest=forest, final=final)
        return combiner, final.probabilities(both)

    def decide(self, opinions: Opinions, complete: bool, *, abnormal: bool = False) -> Verdict:
        """On the first case. If it is known to be `abnormal`, the likeliest disease wins.

        The forest knows no case with a tube missing, so it is not used for those.
        """
        by_pools = pooled(self.detection, self.subtype, opinions)[0]
        inputs = opinions.for_forest()[0]
        voted, added = self.forest.predict(inputs)
        probabilities = self.final.probabilities(_both(by_pools, voted)) if complete else by_pools
        pool_weight, forest_weight = self.final.weights if complete else (1, 0)
        winner = int(_likeliest_disease(probabilities) if abnormal else call(probabilities))

        by_forest = forest_weight * _in_log_odds(voted, added, winner)
        detection, subtype = opinions.detection[0], opinions.subtype[0]
        on_detection, on_subtype, on_surplus = np.split(
            by_forest, np.cumsum([len(detection), subtype.size])
        )
        on_detection += pool_weight * self.detection.weights * 2 * detection[:, min(winner, 1)]
        on_subtype = on_subtype.reshape(subtype.shape).sum(axis=1)
        if winner:
            on_subtype += pool_weight * self.subtype.weights * subtype[:, winner - 1]
        return Verdict(winner, probabilities, on_detection, on_subtype, on_surplus)


def call(probabilities: Floats) -> Integers:
    """Normal only if that is likelier than all diseases together; else the likeliest disease."""
    return np.where(probabilities[..., 0] > 0.5, 0, _likeliest_disease(probabilities))


def _likeliest_disease(probabilities: Floats) -> Integers:
    disease: Integers = 1 + probabilities[..., 1:].argmax(axis=-1)
    return disease


def learn_pools(opinions: Opinions, classes: Integers) -> tuple[Pool, Pool]:
    """For detection and for the subtype. A case of class -1 is not learned from."""
    known, abnormal = classes >= 0, classes > 0
    diseases = classes[abnormal] - 1
    return (
        Pool.learn(opinions.detection[known], abnormal[known].astype(int), np.zeros(2)),
        Pool.learn(opinions.subtype[abnormal], diseases, np.log(np.bincount(diseases)) / 2),
    )


def pooled(detection: Pool, subtype: Pool, opinions: Opinions) -> Floats:
    normal, abnormal = np.hsplit(detection.probabilities(opinions.detection), 2)
    return np.hstack([normal, abnormal * subtype.probabilities(opinions.subtype)])


def _both(by_pools: Floats, voted: Floats) -> Floats:
    return np.log(np.stack([by_pools + params.POOL_FLOOR, voted + params.FOREST_FLOOR], axis=-2))


def _in_log_odds(voted: Floats, added: Floats, winner: int) -> Floats:
    """Rescales what inputs added to a probability, so that it adds up to the change in its log."""
    after = voted[winner] + params.FOREST_FLOOR
    change = added[:, winner].sum()
    slope = np.log(after / (after - change)) / change if abs(change) > 1e-6 else 1 / after
    effects: Floats = added[:, winner] * slope
    return effects

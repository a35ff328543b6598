"""The populations that ALPODS finds within a gate, and how a case's shares of them compare."""

from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers, Levels, Stored
from hemastream.flow.committee.populations.alpods import LEAVES, PARENTS, Trees
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.events import Box, Events
from hemastream_schemas.base import Record

OF_PARENT, OF_GATE, OF_EVENTS = range(3)
EVENTS_IN_A_GRAIN = 3

_MOST_CLASS_TREES = 8
_CONTROLS_RANGE = (0.025, 0.975)
_SMALLEST_SPREAD = 0.012
_TELLING = slice(OF_PARENT, None, OF_EVENTS)
_SURPLUS_POWER = 6


@dataclass(frozen=True)
class Census:
    """Some cases' events, sorted into an atlas's populations."""

    events: Events
    leaves: Levels
    """By tree and event."""
    shares: Floats
    """By what they are shares of (parent, gate, all events), case, tree and node."""


class Atlas(Record):
    """Trees grown within one gate of one tube, and what the controls have in each node."""

    gate: Box
    trees: Trees
    grain: float
    """A share of all events that is too small to tell anything."""
    usual_split: Stored
    """The part of its parent's events that each node has in the controls."""
    centre: Stored
    spread: Stored
    controls: Stored
    """By end of the range, then like a census's shares without the case."""

    @classmethod
    def learn(
        cls, gate: Box, events: Events, contrasts: list[Integers], classes: Integers, grain: float
    ) -> tuple["Atlas", Census]:
        """`classes` is 0 for controls and -1 for cases that are counted but not learned from."""
        trees = Trees.grow(events, contrasts)
        leaves, of_events = trees.sort(events)
        in_controls = of_events[classes == 0]
        usual_split = (in_controls / (_parents(in_controls) + grain)).mean(axis=0)
        census = Census(events, leaves, _shares(of_events, usual_split, grain))
        controls = census.shares[:, classes == 0]
        steady = _stabilised(controls[_TELLING])
        atlas = cls(
            gate=gate,
            trees=trees,
            grain=grain,
            usual_split=usual_split,
            centre=steady.mean(axis=1, keepdims=True),
            spread=steady.std(axis=1, keepdims=True) + _SMALLEST_SPREAD,
            controls=np.quantile(controls, _CONTROLS_RANGE, axis=1),
        )
        return atlas, census

    def count(self, events: Events) -> Census:
        """`events` must be those within the gate."""
        leaves, of_events = self.trees.sort(events)
        return Census(events, leaves, _shares(of_events, self.usual_split, self.grain))

    def deviations(self, census: Census) -> Floats:
        """How far above the controls each node's shares of its parent and of all events are.

        In the controls' standard deviations, by case, tree and node.
        """
        deviations: Floats = (_stabilised(census.shares[_TELLING]) - self.centre) / self.spread
        return deviations

    def beyond_chance(self, census: Census) -> Floats:
        """What to multiply a deviation of a share of its parent by, to allow for counting error.

        A parent with few cells divides them by chance, however steady the controls were.
        """
        cells = EVENTS_IN_A_GRAIN * (1 + _parents(census.shares[OF_EVENTS]) / self.grain)
        factors: Floats = np.minimum(2 * np.sqrt(cells) * self.spread[0], 1)
        return factors

    def surplus(self, census: Census) -> tuple[Floats, Floats]:
        """By case: the mean levels and the share of the cells that controls do not account for."""
        usual_most = self.controls[1, OF_GATE, :, -LEAVES:] + 1e-3
        unexplained = 1 - usual_most / np.maximum(census.shares[OF_GATE, ..., -LEAVES:], usual_most)
        events = census.events
        return _surplus(events.levels, events.weights, events.starts, census.leaves, unexplained)


def class_contrasts(classes: Integers) -> list[Integers]:
    """Each of the commonest abnormal classes against the controls, then all against each other."""
    counts = np.bincount(classes[classes >= 0])
    common = [label for label in np.argsort(-counts, kind="stable") if label and counts[label]]
    contrasts = [
        np.select([classes == 0, classes == label], [0, 1], -1)
        for label in common[:_MOST_CLASS_TREES]
    ]
    if len(common) > 1:
        contrasts += [classes, np.maximum(classes - 1, -1)]
    return contrasts


def _parents(of_events: Floats) -> Floats:
    parents = of_events[..., PARENTS]
    parents[..., 0] = 1
    return parents


def _shares(of_events: Floats, usual_split: Floats, grain: float) -> Floats:
    of_parent = (of_events + grain * usual_split) / (_parents(of_events) + grain)
    of_gate = of_events / np.maximum(of_events[..., :1], grain)
    return np.array([of_parent, of_gate, of_events], np.float32).clip(0, 1)


def _stabilised(shares: Floats) -> Floats:
    """On this scale a share's counting error does not depend on its size."""
    return np.arcsin(np.sqrt(shares))


@kernel
def _surplus(
    levels: Levels, weights: Floats, starts: Integers, leaves: Levels, unexplained: Floats
) -> tuple[Floats, Floats]:
    means = np.zeros((len(starts) - 1, levels.shape[1]))
    shares = np.zeros(len(starts) - 1)
    for case in range(len(starts) - 1):
        total, mean, table = 1e-30, means[case], unexplained[case]
        for event in range(starts[case], starts[case + 1]):
            part = 0.0
            for tree in range(len(leaves)):
                part += table[tree, leaves[tree, event]]
            part /= len(leaves)
            shares[case] += weights[event] * part
            # The cells that all trees agree on set the phenotype; without any, the whole gate does.
            weight = weights[event] * (part**_SURPLUS_POWER + 1e-9)
            total += weight
            for marker in range(len(mean)):
                mean[marker] += weight * levels[event, marker]
        for marker in range(len(mean)):
            mean[marker] /= total
    return means, shares

"""The populations that ALPODS finds within a gate, and how a case's shares of them compare."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from hemastream.arrays import Floats, Integers, Levels, Stored
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.populations.alpods import LEAVES, PARENTS, Trees
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.events import Box, Events
from hemastream_schemas.base import Record

OF_PARENT, OF_GATE, OF_EVENTS = range(3)

_PARENT_AND_EVENTS = slice(OF_PARENT, None, OF_EVENTS)


@dataclass(frozen=True)
class PopulationCounts:
    """Some cases' events, sorted into populations."""

    events: Events
    leaves: Levels
    """By tree and event."""
    shares: Floats
    """By what they are shares of (parent, gate, all events), case, tree and node."""


class PopulationSet(Record):
    """Trees grown within one gate of one tube, and what the controls have in each node."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    gate: Box
    trees: Trees
    resolution: Annotated[float, Field(alias="grain")]
    """A share of all events that is too small to tell anything."""
    usual_split: Stored
    """The part of its parent's events that each node has in the controls."""
    centre: Stored
    spread: Stored
    controls: Stored
    """By end of the range, then like `PopulationCounts.shares` without the case."""

    @classmethod
    def learn(
        cls,
        gate: Box,
        events: Events,
        contrasts: list[Integers],
        classes: Integers,
        resolution: float,
    ) -> tuple["PopulationSet", PopulationCounts]:
        """`classes` is 0 for controls and -1 for cases that are counted but not learned from."""
        trees = Trees.grow(events, contrasts)
        leaves, of_events = trees.sort(events)
        in_controls = of_events[classes == 0]
        usual_split = (in_controls / (_parents(in_controls) + resolution)).mean(axis=0)
        counted = PopulationCounts(events, leaves, _shares(of_events, usual_split, resolution))
        controls = counted.shares[:, classes == 0]
        stable = _stabilised(controls[_PARENT_AND_EVENTS])
        populations = cls(
            gate=gate,
            trees=trees,
            resolution=resolution,
            usual_split=usual_split,
            centre=stable.mean(axis=1, keepdims=True),
            spread=stable.std(axis=1, keepdims=True) + params.ADDED_SPREAD,
            controls=np.quantile(controls, params.CONTROLS_RANGE, axis=1),
        )
        return populations, counted

    def count(self, events: Events) -> PopulationCounts:
        """`events` must be those within the gate."""
        leaves, of_events = self.trees.sort(events)
        return PopulationCounts(
            events, leaves, _shares(of_events, self.usual_split, self.resolution)
        )

    def deviations(self, counted: PopulationCounts) -> Floats:
        """How far above the controls each node's shares of its parent and of all events are.

        In the controls' standard deviations, by case, tree and node.
        """
        deviations: Floats = (
            _stabilised(counted.shares[_PARENT_AND_EVENTS]) - self.centre
        ) / self.spread
        return deviations

    def beyond_chance(self, counted: PopulationCounts) -> Floats:
        """What to multiply a deviation of a share of its parent by, to allow for counting error.

        A parent with few cells divides them by chance, however steady the controls were.
        """
        cells = params.RESOLUTION_EVENTS * (
            1 + _parents(counted.shares[OF_EVENTS]) / self.resolution
        )
        factors: Floats = np.minimum(2 * np.sqrt(cells) * self.spread[0], 1)
        return factors

    def surplus(self, counted: PopulationCounts, absent: Sequence[int]) -> tuple[Floats, Floats]:
        """By case: the mean levels and the share of the cells that controls do not account for."""
        usual_most = self.controls[1, OF_GATE] + 1e-3
        unexplained = 1 - usual_most / np.maximum(counted.shares[OF_GATE], usual_most)
        if absent:  # Each tree ends at the last node that can be counted.
            unexplained[..., 0] = 0
            countable = self.trees.reachable(absent)
            for depth in range(1, params.TREE_DEPTH + 1):
                row = slice(2**depth - 1, 2 ** (depth + 1) - 1)
                unexplained[..., row] = np.where(
                    countable[:, row], unexplained[..., row], unexplained[..., PARENTS[row]]
                )
        unexplained = np.ascontiguousarray(unexplained[..., -LEAVES:])
        events = counted.events
        return _surplus(events.levels, events.weights, events.starts, counted.leaves, unexplained)


def class_contrasts(classes: Integers) -> list[Integers]:
    """Each of the commonest abnormal classes against the controls, then all against each other."""
    counts = np.bincount(classes[classes >= 0])
    common = [label for label in np.argsort(-counts, kind="stable") if label and counts[label]]
    contrasts = [
        np.select([classes == 0, classes == label], [0, 1], -1)
        for label in common[: params.MOST_CLASS_TREES]
    ]
    if len(common) > 1:
        contrasts += [classes, np.maximum(classes - 1, -1)]
    return contrasts


def _parents(of_events: Floats) -> Floats:
    parents: Floats = of_events.take(PARENTS, axis=-1)
    parents[..., 0] = 1
    return parents


@kernel
def _shares(of_events: Floats, usual_split: Floats, resolution: float) -> Floats:
    cases, trees, nodes = of_events.shape
    shares = np.empty((3, cases, trees, nodes), np.float32)
    for case, tree in np.ndindex(cases, trees):
        own, out = of_events[case, tree], shares[:, case, tree]
        for node in range(nodes):
            parent = own[(node - 1) // 2] if node else 1.0
            of_parent = (own[node] + resolution * usual_split[tree, node]) / (parent + resolution)
            out[OF_PARENT, node] = min(of_parent, 1)
            out[OF_GATE, node] = min(own[node] / max(own[0], resolution), 1)
            out[OF_EVENTS, node] = min(own[node], 1)
    return shares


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
            weight = weights[event] * (part**params.SURPLUS_POWER + 1e-9)
            total += weight
            for marker in range(len(mean)):
                mean[marker] += weight * levels[event, marker]
        for marker in range(len(mean)):
            mean[marker] /= total
    return means, shares

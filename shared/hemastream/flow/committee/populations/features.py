"""The features of one tube that the experts read, for some cases."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hemastream.arrays import Floats, Integers, Levels, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.populations.alpods import LEAVES, NODES
from hemastream.flow.committee.populations.shares import (
    OF_EVENTS,
    OF_GATE,
    PopulationCounts,
    PopulationSet,
)
from hemastream.flow.kernels import kernel

Source = Literal["excess", "share", "phenotype"]


@dataclass(frozen=True)
class TubeFeatures:
    """A tube's populations are numbered through its population sets, their trees and nodes."""

    population_sets: tuple[PopulationSet, ...]
    """That of the parent gate, if there is one, then that of all events."""
    counts: tuple[PopulationCounts, ...]
    absent: tuple[int, ...] = ()
    """The columns of markers that the file lacks. The parent gate's are never among them."""

    def known(self, source: Source) -> Mask:
        """For each column of the source's matrix: whether it owes nothing to an absent marker."""
        if source != "phenotype":
            return self._countable
        markers = np.ones(self.surplus.shape[1] - 1, bool)
        markers[list(self.absent)] = False
        return np.append(markers, markers.repeat(len(params.PHENOTYPE_LEVELS)))

    @cached_property
    def _countable(self) -> Mask:
        return np.concatenate(
            [own.trees.reachable(self.absent).ravel() for own in self.population_sets]
        )

    def matrix(self, source: Source) -> Floats:
        """One row for each case."""
        matrix: Floats = getattr(self, source)
        return matrix

    @cached_property
    def _deviations(self) -> list[Floats]:
        return [
            a.deviations(counted)
            for a, counted in zip(self.population_sets, self.counts, strict=True)
        ]

    @cached_property
    def deviation(self) -> Floats:
        """Of each population of the first set, against its parent and beyond chance."""
        own = self.population_sets[0]
        factors = own.beyond_chance(self.counts[0]) * own.trees.distinct
        if self.absent:
            factors *= own.trees.reachable(self.absent)
        return _side_by_side([self._deviations[0][0] * factors])

    @cached_property
    def excess(self) -> Floats:
        """From 0 to 1: how surely each population is fuller than in controls.

        Its share of its parent, such as kappa among cells that are otherwise alike, varies far less
        between people than its share of all events, and so counts from a smaller deviation.
        """
        beyond = [
            np.maximum(
                of_parent - params.USUAL_SDS_OF_PARENT, of_events - params.USUAL_SDS_OF_EVENTS
            )
            for of_parent, of_events in self._deviations
        ]
        return (_side_by_side(beyond) / params.SDS_TO_FULL_EXCESS).clip(0, 1)

    @cached_property
    def share(self) -> Floats:
        return np.sqrt(_side_by_side([counted.shares[OF_GATE] for counted in self.counts]))

    @cached_property
    def frequency(self) -> Floats:
        return _side_by_side([counted.shares[OF_EVENTS] for counted in self.counts])

    @cached_property
    def surplus(self) -> Floats:
        """The surplus cells' mean level of each marker, and last the logarithm of their share."""
        levels, shares = self.population_sets[0].surplus(self.counts[0], self.absent)
        return np.column_stack([levels, np.log(shares + self.population_sets[0].resolution)])

    @cached_property
    def phenotype(self) -> Floats:
        """The surplus cells' levels, and their nearness to each of the reference levels."""
        levels = self.surplus[:, :-1]
        nearness = np.exp(
            -0.5 * ((levels[..., None] - params.PHENOTYPE_LEVELS) / params.PHENOTYPE_WIDTH) ** 2
        )
        return _side_by_side([levels / 64, nearness])

    @cached_property
    def distinct(self) -> Mask:
        return np.concatenate([own.trees.distinct.ravel() for own in self.population_sets])

    def locate(self, population: int) -> tuple[PopulationSet, PopulationCounts, int, int]:
        """A population's set, counts, tree and node."""
        tree, node = divmod(population, NODES)
        first = len(self.population_sets[0].trees.markers)
        index = int(tree >= first)
        return self.population_sets[index], self.counts[index], tree - index * first, node

    def against_controls(self) -> tuple[Floats, Floats]:
        """By base and population: the first case's shares, and the top of the controls' range."""
        return (
            _side_by_side([counted.shares[:, 0] for counted in self.counts]),
            _side_by_side([own.controls[1] for own in self.population_sets]),
        )

    def members(self, populations: Integers) -> Mask:
        """By population and event of the whole tube: whether it belongs."""
        everything = self.counts[-1]
        inside = self.population_sets[0].gate.contains(everything.events.levels).nonzero()[0]
        return _members(populations, self.counts[0].leaves, inside, everything.leaves)


@kernel
def _members(populations: Integers, gated: Levels, inside: Integers, whole: Levels) -> Mask:
    """`gated` are the first set's leaves, for the events `inside` its gate."""
    leaves = np.full((len(gated), whole.shape[1]), LEAVES, np.uint8)
    for tree in range(len(gated)):
        for event in range(len(inside)):
            leaves[tree, np.uint64(inside[event])] = gated[tree, event]
    members = np.empty((len(populations), whole.shape[1]), np.bool_)
    for row, population in enumerate(populations):
        tree, first = divmod(population, NODES)
        last, own = first, leaves[tree] if tree < len(gated) else whole[tree - len(gated)]
        while first < LEAVES - 1:  # A node's leaves are neighbours.
            first, last = 2 * first + 1, 2 * last + 2
        low, high = np.uint8(first - LEAVES + 1), np.uint8(last - LEAVES + 1)
        for event in range(len(own)):
            members[row, event] = (low <= own[event]) & (own[event] <= high)
    return members


def _side_by_side(parts: list[Floats]) -> Floats:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)

"""What one tube tells the experts about some cases."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee.populations.alpods import DEPTH, LEAVES, NODES
from hemastream.flow.committee.populations.shares import OF_EVENTS, OF_GATE, Atlas, Census

Source = Literal["excess", "share", "phenotype"]

_USUAL_OF_PARENT, _USUAL_OF_EVENTS, _FURTHER_UNTIL_SURE = 1, 3, 4
"""In standard deviations of the controls."""
_LEVEL_MARKS = np.arange(16, 256, 28)
_MARK_WIDTH = 20


@dataclass(frozen=True)
class Reading:
    """A tube's populations are numbered through its atlases, their trees and their nodes."""

    atlases: tuple[Atlas, ...]
    """That of the parent gate, if there is one, then that of all events."""
    censuses: tuple[Census, ...]

    def features(self, source: Source) -> Floats:
        """One row for each case."""
        features: Floats = getattr(self, source)
        return features

    @cached_property
    def _deviations(self) -> list[Floats]:
        return [a.deviations(census) for a, census in zip(self.atlases, self.censuses, strict=True)]

    @cached_property
    def deviation(self) -> Floats:
        """Of each population of the first atlas, against its parent and beyond chance."""
        atlas = self.atlases[0]
        counted = atlas.beyond_chance(self.censuses[0]) * atlas.trees.distinct
        return _side_by_side([self._deviations[0][0] * counted])

    @cached_property
    def excess(self) -> Floats:
        """From 0 to 1: how surely each population is fuller than in controls.

        Its share of its parent, such as kappa among cells that are otherwise alike, varies far less
        between people than its share of all events, and so counts from a smaller deviation.
        """
        beyond = [
            np.maximum(of_parent - _USUAL_OF_PARENT, of_events - _USUAL_OF_EVENTS)
            for of_parent, of_events in self._deviations
        ]
        return (_side_by_side(beyond) / _FURTHER_UNTIL_SURE).clip(0, 1)

    @cached_property
    def share(self) -> Floats:
        return np.sqrt(_side_by_side([census.shares[OF_GATE] for census in self.censuses]))

    @cached_property
    def frequency(self) -> Floats:
        return _side_by_side([census.shares[OF_EVENTS] for census in self.censuses])

    @cached_property
    def surplus(self) -> Floats:
        """The surplus cells' mean level of each marker, and last the logarithm of their share."""
        levels, shares = self.atlases[0].surplus(self.censuses[0])
        return np.column_stack([levels, np.log(shares + self.atlases[0].grain)])

    @cached_property
    def phenotype(self) -> Floats:
        """The surplus cells' levels, and their nearness to marks from negative to bright."""
        levels = self.surplus[:, :-1]
        nearness = np.exp(-0.5 * ((levels[..., None] - _LEVEL_MARKS) / _MARK_WIDTH) ** 2)
        return _side_by_side([levels / 64, nearness])

    @cached_property
    def distinct(self) -> Mask:
        return np.concatenate([atlas.trees.distinct.ravel() for atlas in self.atlases])

    def locate(self, population: int) -> tuple[Atlas, Census, int, int]:
        """A population's atlas, census, tree and node."""
        tree, node = divmod(population, NODES)
        first = len(self.atlases[0].trees.markers)
        index = int(tree >= first)
        return self.atlases[index], self.censuses[index], tree - index * first, node

    def against_controls(self) -> tuple[Floats, Floats]:
        """By base and population: the first case's shares, and the top of the controls' range."""
        return (
            _side_by_side([census.shares[:, 0] for census in self.censuses]),
            _side_by_side([atlas.controls[1] for atlas in self.atlases]),
        )

    def members(self, populations: Integers) -> Floats:
        """By population and event of the whole tube: 1 if it belongs."""
        everything = self.censuses[-1]
        leaves = everything.leaves + LEAVES
        if len(self.atlases) > 1:
            gated = np.zeros((len(self.censuses[0].leaves), leaves.shape[1]), np.uint8)
            inside = self.atlases[0].gate.contains(everything.events.levels)
            gated[:, inside] = self.censuses[0].leaves + LEAVES
            leaves = np.vstack([gated, leaves])
        # Counted from 1, a node's number is the first bits of the numbers of its leaves.
        trees, nodes = np.divmod(populations, NODES)
        numbers = (nodes[:, None] + 1).astype(np.uint8)
        below = DEPTH - np.log2(nodes[:, None] + 1).astype(np.uint8)
        members: Floats = (leaves[trees] >> below == numbers).astype(np.float32)
        return members


def _side_by_side(parts: list[Floats]) -> Floats:
    return np.hstack([part.reshape(len(part), -1) for part in parts])

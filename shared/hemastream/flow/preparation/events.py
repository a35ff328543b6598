"""One tube's sampled events from many cases, side by side, and boxes that select some."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hemastream.arrays import Floats, Integers, Levels, Mask
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.summary import TubeSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Condition

TOP = 255


class Box(Record):
    """A fast-and-frugal rule: at most one interval of levels for each marker's column."""

    intervals: dict[int, tuple[int, int]] = Field(default_factory=dict)

    def narrowed(self, column: int, low: int, high: int) -> "Box":
        old_low, old_high = self.intervals.get(column, (0, TOP))
        interval = (max(low, old_low), min(high, old_high))
        return self if interval == (0, TOP) else Box(intervals={**self.intervals, column: interval})

    def within(self, other: "Box") -> "Box":
        box = self
        for column, interval in other.intervals.items():
            box = box.narrowed(column, *interval)
        return box

    def contains(self, levels: Levels) -> Mask:
        inside = np.ones(len(levels), bool)
        for column, (low, high) in self.intervals.items():
            keep_between(levels[:, column], low, high, inside)
        return inside

    def conditions(self, markers: Sequence[str]) -> tuple[Condition, ...]:
        return tuple(
            Condition(marker=markers[column], low=low, high=high)
            for column, (low, high) in self.intervals.items()
        )


@dataclass(frozen=True)
class Events:
    levels: Levels
    weights: Floats
    """Shares of each case's whole tube."""
    starts: Integers
    """Case i has rows `starts[i]` up to `starts[i + 1]`."""

    @classmethod
    def of(cls, tubes: Sequence[TubeSummary]) -> "Events":
        if len(tubes) == 1:  # Scoring does this often, and needs no copy.
            weights = tubes[0].weights.astype(np.float32, copy=False)
            return cls(np.ascontiguousarray(tubes[0].levels), weights, np.array([0, len(weights)]))
        return cls(
            np.concatenate([tube.levels for tube in tubes]),
            np.concatenate([tube.weights for tube in tubes], dtype=np.float32),
            np.cumsum([0, *(len(tube.weights) for tube in tubes)]),
        )

    @property
    def cases(self) -> int:
        return len(self.starts) - 1

    def within(self, box: Box) -> "Events":
        return self.rows(np.flatnonzero(box.contains(self.levels))) if box.intervals else self

    def rows(self, rows: Integers) -> "Events":
        """The same cases, with only these rows, which must be in order."""
        return Events(
            self.levels.take(rows, axis=0), self.weights.take(rows), rows.searchsorted(self.starts)
        )

    def thinned(self, most: int, cases: Mask) -> "Events":
        """Up to `most` evenly spaced events of each chosen case, weighted to stand for all."""
        sizes = np.diff(self.starts)
        kept = np.minimum(sizes, most) * cases
        step = np.repeat(sizes / np.maximum(kept, 1), kept)
        starts = np.append(0, kept.cumsum())
        place = np.arange(starts[-1]) - np.repeat(starts[:-1], kept)
        rows = np.repeat(self.starts[:-1], kept) + (place * step).astype(int)
        weights = (self.weights[rows] * step).astype(np.float32)
        return Events(self.levels.take(rows, axis=0), weights, starts)

    def totals(self) -> Floats:
        """Each case's weight."""
        return np.diff(np.append(0, np.cumsum(self.weights, dtype=float))[self.starts])

    def histograms(self) -> Floats:
        """By marker and level, over all the cases."""
        return _histograms(self.levels, self.weights)

    def quantiles(self, parts: Floats) -> Integers:
        """By marker and part, over all the cases."""
        return _quantiles(self.histograms(), parts)

    def each(self, of_cases: NDArray[Any]) -> NDArray[Any]:
        """Each event's case's value."""
        return np.repeat(of_cases, np.diff(self.starts), axis=0)


@kernel
def keep_between(levels: Levels, low: int, high: int, inside: Mask) -> None:
    """Takes the events with other levels out of the mask."""
    lowest, highest = np.int16(low), np.int16(high)
    for event in range(len(levels)):
        inside[event] &= (levels[event] >= lowest) & (levels[event] <= highest)


@kernel
def _quantiles(histograms: Floats, parts: Floats) -> Integers:
    levels = np.zeros((len(histograms), len(parts)), np.int64)
    below = np.empty(TOP + 1)
    for marker in range(len(histograms)):
        total = 0.0
        for level in range(TOP + 1):
            total += histograms[marker, level]
            below[level] = total
        for part in range(len(parts)):
            for level in range(TOP + 1):
                levels[marker, part] += below[level] < total * parts[part]
    return levels


@kernel
def _histograms(levels: Levels, weights: Floats) -> Floats:
    shares = np.zeros((levels.shape[1], TOP + 1))
    for event in range(len(levels)):
        weight = weights[event]
        for marker in range(levels.shape[1]):
            shares[marker, levels[event, marker]] += weight
    return shares

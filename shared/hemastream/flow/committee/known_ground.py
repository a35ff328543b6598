"""Finds cells where some known cases had none, in windows over every pair of markers."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from hemastream.flow.arrays import Floats, Stored
from hemastream.flow.events import Box
from hemastream.flow.quality.tiles import marker_pairs, tile_shares
from hemastream.flow.summary import TubeSummary
from hemastream_schemas.base import Record

_GRID = 12
_WINDOW = 3
_offsets = np.arange(_GRID) - np.arange(_GRID - _WINDOW + 1)[:, None]
_WINDOWS = ((_offsets >= 0) & (_offsets < _WINDOW)).astype(np.float32)
_WIDE_WINDOWS = ((_offsets >= -1) & (_offsets <= _WINDOW)).astype(np.float32)
_TIMES_THE_MOST = 2
_SMALLEST_POPULATION = 0.003
_FEWEST_EVENTS = 15
_CASES_PER_OUTLIER = 100


@dataclass(frozen=True)
class Stranger:
    box: Box
    window: tuple[int, ...]
    share: float
    excess: float
    """The part of the share that is beyond anything known."""


class KnownGround(Record):
    most: Stored
    """By pair and window: the largest share that the known cases had there or nearby.

    Counting what is nearby keeps a change of gain from making anything new.
    """

    @classmethod
    def of_controls(cls, tubes: list[TubeSummary]) -> "KnownGround":
        """A few controls in any large archive are mislabelled, and must not hide a disease."""
        ignored = len(tubes) // _CASES_PER_OUTLIER
        fullest = np.zeros((ignored + 1, *_shares(tubes[0], _WINDOWS).shape), np.float32)
        for tube in tubes:
            shares = _shares(tube, _WIDE_WINDOWS)
            for rank in fullest:
                rank[:], shares = np.maximum(rank, shares), np.minimum(rank, shares)
        return cls(most=fullest[-1])

    def including(self, tubes: Iterable[TubeSummary]) -> "KnownGround":
        most = self.most.copy()
        for tube in tubes:
            np.maximum(most, _shares(tube, _WIDE_WINDOWS), out=most)
        return KnownGround(most=most)

    def stranger(self, tube: TubeSummary) -> Stranger | None:
        """The window with the most unknown cells, if they are enough to be a population."""
        shares = _shares(tube, _WINDOWS)
        excess = shares - _TIMES_THE_MOST * self.most
        window = pair, *corner = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        if excess[window] < max(_SMALLEST_POPULATION, _FEWEST_EVENTS / tube.acquisition.events):
            return None
        box = Box()
        for column, first in zip(marker_pairs(tube.levels.shape[1])[pair], corner, strict=True):
            low, end = np.ceil(np.array([first, first + _WINDOW]) * 256 / _GRID)
            box = box.narrowed(int(column), int(low), int(end) - 1)
        return Stranger(box, window, float(shares[window]), float(excess[window]))


def _shares(tube: TubeSummary, windows: Floats) -> Floats:
    return windows @ tile_shares(tube.levels, tube.weights, _GRID) @ windows.T

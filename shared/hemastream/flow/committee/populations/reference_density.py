"""Finds cells where some known cases had none, in windows over every pair of markers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Stored
from hemastream.flow.preparation.events import Box, Events
from hemastream.flow.preparation.summary import TubeSummary
from hemastream.flow.quality.tiles import marker_pairs, tile_shares
from hemastream_schemas.base import Record

_GRID = 12
_WINDOW = 3
_offsets = np.arange(_GRID) - np.arange(_GRID - _WINDOW + 1)[:, None]
_WINDOWS = ((_offsets >= 0) & (_offsets < _WINDOW)).astype(np.float32)
_WIDE_WINDOWS = ((_offsets >= -1) & (_offsets <= _WINDOW)).astype(np.float32)
_TIMES_THE_MOST = 1.75
_SMALLEST_OF_EVENTS, _SMALLEST_OF_A_GATE = 0.004, 0.015
_FEWEST_EVENTS = 15
_CASES_PER_OUTLIER = 100


@dataclass(frozen=True)
class Stranger:
    """Shares are of the gate."""

    box: Box
    window: tuple[int, ...]
    share: float
    share_of_events: float
    excess: float
    """The part of the share that is beyond anything known."""


class KnownGround(Record):
    """By pair and window: the largest share that the known cases had there or nearby.

    Counting what is nearby keeps a change of gain from making anything new.
    """

    gate: Box
    most: Stored
    most_of_events: Stored

    @classmethod
    def of_controls(cls, tubes: Sequence[TubeSummary], gate: Box) -> "KnownGround":
        """A few controls in any large archive are mislabelled, and must not hide a disease."""
        ignored = len(tubes) // _CASES_PER_OUTLIER
        fullest = np.zeros((ignored + 1, *_shares(tubes[0], gate, _WINDOWS).shape), np.float32)
        for tube in tubes:
            shares = _shares(tube, gate, _WIDE_WINDOWS)
            for rank in fullest:
                rank[:], shares = np.maximum(rank, shares), np.minimum(rank, shares)
        return cls(gate=gate, most=fullest[-1, 0], most_of_events=fullest[-1, 1])

    def including(self, tubes: Iterable[TubeSummary]) -> "KnownGround":
        most = np.array([self.most, self.most_of_events])
        for tube in tubes:
            np.maximum(most, _shares(tube, self.gate, _WIDE_WINDOWS), out=most)
        return KnownGround(gate=self.gate, most=most[0], most_of_events=most[1])

    def stranger(self, tube: TubeSummary) -> Stranger | None:
        """The window with the most unknown cells, if they are enough to be a population."""
        shares, of_events = _shares(tube, self.gate, _WINDOWS)
        excess = shares - _TIMES_THE_MOST * self.most
        window = pair, *corner = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        if excess[window] < (_SMALLEST_OF_A_GATE if self.gate.intervals else _SMALLEST_OF_EVENTS):
            return None
        cells = of_events[window] * tube.acquisition.events
        if cells * excess[window] / shares[window] < _FEWEST_EVENTS:
            return None
        box = Box()
        for column, first in zip(marker_pairs(tube.levels.shape[1])[pair], corner, strict=True):
            low, end = np.ceil(np.array([first, first + _WINDOW]) * 256 / _GRID)
            box = box.narrowed(int(column), int(low), int(end) - 1)
        return Stranger(box, window, *(float(x[window]) for x in (shares, of_events, excess)))


def _shares(tube: TubeSummary, gate: Box, windows: Floats) -> Floats:
    """Each window's share of the gate, and its share of all events."""
    events = Events.of([tube]).within(gate)
    of_events = windows @ tile_shares(events.levels, events.weights, _GRID) @ windows.T
    return np.array([of_events / (events.weights.sum() or 1), of_events], np.float32)

"""Finds cells where the reference cases had none, in windows over every pair of markers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Stored
from hemastream.flow.committee import parameters as params
from hemastream.flow.preparation.events import Box, Events
from hemastream.flow.preparation.summary import TubeSummary
from hemastream.flow.quality.tiles import marker_pairs, pairs_without, tile_shares
from hemastream_schemas.base import Record

_offsets = (
    np.arange(params.DENSITY_GRID)
    - np.arange(params.DENSITY_GRID - params.DENSITY_WINDOW + 1)[:, None]
)
_WINDOWS = ((_offsets >= 0) & (_offsets < params.DENSITY_WINDOW)).astype(np.float32)
_WIDE_WINDOWS = ((_offsets >= -1) & (_offsets <= params.DENSITY_WINDOW)).astype(np.float32)


@dataclass(frozen=True)
class UnexpectedPopulation:
    """Shares are of the gate."""

    box: Box
    window: tuple[int, ...]
    share: float
    share_of_events: float
    excess: float
    """The part of the share that is beyond anything known."""


class ReferenceDensity(Record):
    """By pair and window: the largest share that the reference cases had there or nearby.

    Counting what is nearby keeps a change of gain from making anything new.
    """

    gate: Box
    most: Stored
    most_of_events: Stored

    @classmethod
    def of_controls(cls, tubes: Sequence[TubeSummary], gate: Box) -> "ReferenceDensity":
        """A few controls in any large archive are mislabelled, and must not hide a disease."""
        ignored = len(tubes) // params.CONTROLS_PER_OUTLIER
        fullest = np.zeros((ignored + 1, *_shares(tubes[0], gate, _WINDOWS).shape), np.float32)
        for tube in tubes:
            shares = _shares(tube, gate, _WIDE_WINDOWS)
            for rank in fullest:
                rank[:], shares = np.maximum(rank, shares), np.minimum(rank, shares)
        return cls(gate=gate, most=fullest[-1, 0], most_of_events=fullest[-1, 1])

    def including(self, tubes: Iterable[TubeSummary]) -> "ReferenceDensity":
        most = np.array([self.most, self.most_of_events])
        for tube in tubes:
            np.maximum(most, _shares(tube, self.gate, _WIDE_WINDOWS), out=most)
        return ReferenceDensity(gate=self.gate, most=most[0], most_of_events=most[1])

    def unexpected_population(self, tube: TubeSummary) -> UnexpectedPopulation | None:
        """The window with the most unknown cells, if they are enough to be a population."""
        shares, of_events = _shares(tube, self.gate, _WINDOWS)
        excess = shares - params.DENSITY_MARGIN * self.most
        if tube.absent:
            excess[~pairs_without(tube.levels.shape[1], tube.absent)] = 0
        window = pair, *corner = tuple(map(int, np.unravel_index(excess.argmax(), excess.shape)))
        if excess[window] < (
            params.UNEXPECTED_OF_GATE if self.gate.intervals else params.UNEXPECTED_OF_EVENTS
        ):
            return None
        cells = of_events[window] * tube.acquisition.events
        if cells * excess[window] / shares[window] < params.UNEXPECTED_EVENTS:
            return None
        box = Box()
        for column, first in zip(marker_pairs(tube.levels.shape[1])[pair], corner, strict=True):
            low, end = np.ceil(
                np.array([first, first + params.DENSITY_WINDOW]) * 256 / params.DENSITY_GRID
            )
            box = box.narrowed(int(column), int(low), int(end) - 1)
        return UnexpectedPopulation(
            box, window, *(float(x[window]) for x in (shares, of_events, excess))
        )


def _shares(tube: TubeSummary, gate: Box, windows: Floats) -> Floats:
    """Each window's share of the gate, and its share of all events."""
    events = Events.of([tube]).within(gate)
    tiles = tile_shares(events.levels, events.weights, params.DENSITY_GRID)
    across = tiles.reshape(-1, params.DENSITY_GRID) @ windows.T  # One product for all pairs.
    of_events = windows @ across.reshape(len(tiles), params.DENSITY_GRID, -1)
    return np.array([of_events / (events.weights.sum() or 1), of_events], np.float32)

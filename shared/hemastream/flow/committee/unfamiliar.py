"""Notices cells like none in the training cases, about which the experts know nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.flow.arrays import Floats, Integers, Stored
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
_GRAINS_IN_A_POPULATION = 5
_CASES_PER_OUTLIER = 100

_SMALLEST_SPREAD = 6.0
_BORROWED_CASES = 4
_USUAL_CASES = 0.97


@dataclass(frozen=True)
class Stranger:
    box: Box
    share: float
    in_controls: float
    """The most that controls had in and around the box."""


class KnownGround(Record):
    """The most events that training cases had in each window of each pair of one tube's markers.

    The training windows are a little wider, so that a change of gain makes nothing new.
    """

    in_controls: Stored
    in_any: Stored
    smallest: float

    @classmethod
    def learn(cls, tubes: Sequence[TubeSummary], classes: Integers, grain: float) -> "KnownGround":
        # A few of the controls in any large archive are mislabelled, and must not hide a disease.
        ignored = int((classes == 0).sum()) // _CASES_PER_OUTLIER
        fullest = np.zeros((ignored + 2, *_windows(tubes[0], _WINDOWS).shape), np.float32)
        in_any = fullest[0].copy()
        for tube, label in zip(tubes, classes, strict=True):
            shares = _windows(tube, _WIDE_WINDOWS)
            np.maximum(in_any, shares, out=in_any)
            for rank in fullest[:-1] if label == 0 else ():
                rank[:], shares = np.maximum(rank, shares), np.minimum(rank, shares)
        smallest = max(_SMALLEST_POPULATION, _GRAINS_IN_A_POPULATION * grain)
        return cls(in_controls=fullest[ignored], in_any=in_any, smallest=smallest)

    def stranger(self, tube: TubeSummary, called_normal: bool) -> Stranger | None:
        known = self.in_controls if called_normal else self.in_any
        shares = _windows(tube, _WINDOWS)
        excess = shares - _TIMES_THE_MOST * known
        window = np.unravel_index(excess.argmax(), excess.shape)
        if excess[window] < self.smallest:
            return None
        box = Box()
        for column, first in zip(
            marker_pairs(tube.levels.shape[1])[window[0]], window[1:], strict=True
        ):
            low, end = np.ceil(np.array([first, first + _WINDOW]) * 256 / _GRID)
            box = box.narrowed(int(column), int(low), int(end) - 1)
        return Stranger(box, float(shares[window]), float(self.in_controls[window]))


def _windows(tube: TubeSummary, windows: Floats) -> Floats:
    return windows @ tile_shares(tube.levels, tube.weights, _GRID) @ windows.T


class KnownPhenotypes(Record):
    """Where each abnormal class's surplus cells lie, on every marker of every tube."""

    columns: Stored
    centres: Stored
    spreads: Stored
    limit: float

    @classmethod
    def learn(
        cls, surplus: Floats, classes: Integers, widths: Mapping[str, int]
    ) -> "KnownPhenotypes":
        sizes = np.cumsum(list(widths.values())) - 1
        columns = np.delete(np.arange(surplus.shape[1]), sizes)
        levels, subtypes = surplus[:, columns][classes > 0], classes[classes > 0] - 1
        members = np.eye(subtypes.max() + 1)[subtypes].T
        counts = members.sum(axis=1, keepdims=True)
        # Every class borrows a little from the others, so none of its figures is one patient's.
        centres = (members @ levels + 0.25 * levels.mean(axis=0)) / (counts + 0.25)
        squares = (levels - centres[subtypes]) ** 2
        variances = (members @ squares + _BORROWED_CASES * squares.mean(axis=0)) / (
            counts - 1 + _BORROWED_CASES
        )
        spreads = np.sqrt(variances + _SMALLEST_SPREAD**2)
        # A case lies nearer to a centre that it helped to make than a new one would.
        optimism = (counts[subtypes, 0] + 1) / np.maximum(counts[subtypes, 0] - 1, 1)
        distances = (squares / spreads[subtypes] ** 2).mean(axis=1) * optimism
        limit = max(float(np.quantile(distances, _USUAL_CASES)), 2.0)
        return cls(columns=columns, centres=centres, spreads=spreads, limit=limit)

    def misfits(self, surplus: Floats, label: int) -> Integers:
        """If a complete case is unlike its abnormal class, the markers most at odds with it.

        Markers are numbered through the tubes.
        """
        squares = ((surplus[self.columns] - self.centres[label - 1]) / self.spreads[label - 1]) ** 2
        worst = np.argsort(-squares)[: 3 if squares.mean() > self.limit else 0]
        markers: Integers = worst[squares[worst] >= squares.max() / 2]
        return markers

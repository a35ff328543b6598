"""Whether each marker is as bright as usual: finds missing antibodies, wrong stains and gains."""

from collections.abc import Sequence

import numpy as np
from numba import njit

from hemastream.flow.arrays import Floats, Levels, Mask, Stored
from hemastream.flow.events import TOP, Events
from hemastream.flow.panel import Scale
from hemastream.flow.quality.limits import upper_limit
from hemastream_schemas.base import Record

_QUANTILES = np.array([0.2, 0.5, 0.8, 0.97])
_BRIGHTEST = np.array([0.999])
_CHANCE = 0.001
_ANCHOR = 0.95
_ORDINARY_GAIN = 1.2
_SLACK_IN_LEVELS = (2, 10)


class Brightness(Record):
    """Limits by marker and landmark."""

    lowest: Stored
    highest: Stored

    @classmethod
    def learn(cls, landmarks: Floats, scales: Sequence[Scale]) -> "Brightness":
        usual = np.median(landmarks, axis=0)
        gained = [
            s.level(s.value(row) * _ORDINARY_GAIN) for s, row in zip(scales, usual, strict=True)
        ]
        slack = np.abs(gained - usual).clip(*_SLACK_IN_LEVELS)
        highest = upper_limit(landmarks, _CHANCE, _ANCHOR) + slack
        highest[:, -1] = TOP  # A clone may be brighter than any cell seen before.
        return cls(lowest=-upper_limit(-landmarks, _CHANCE, _ANCHOR) - slack, highest=highest)

    def judge(self, landmarks: Floats) -> tuple[Mask, Mask]:
        """For each marker: whether it is too dim, and whether too bright."""
        return (landmarks < self.lowest).any(axis=1), (landmarks > self.highest).any(axis=1)


def find_landmarks(outside: Events, everything: Events) -> Floats:
    """By marker: quantiles of the events outside the gate, then the bright end of all events."""
    return np.hstack([_quantiles(outside, _QUANTILES), _quantiles(everything, _BRIGHTEST)])


def _quantiles(events: Events, parts: Floats) -> Floats:
    below = _histograms(events.levels, events.weights).cumsum(axis=1)
    levels: Floats = (below[:, None] < below[:, None, -1:] * parts[:, None]).sum(
        axis=2, dtype=float
    )
    return levels


@njit(cache=True, nogil=True)
def _histograms(levels: Levels, weights: Floats) -> Floats:
    shares = np.zeros((levels.shape[1], TOP + 1))
    for event in range(len(levels)):
        for marker in range(levels.shape[1]):
            shares[marker, levels[event, marker]] += weights[event]
    return shares

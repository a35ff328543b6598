"""Tells from the events whether a file was saved compensated, with its matrix left in.

In raw data, the events brightest in a dye have at least its spill in every other detector. Once
compensated, they have next to nothing in the detectors of antigens that they lack.
"""

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.kernels import kernel
from hemastream.flow.linear import without_log_amplification
from hemastream.flow.tube import Tube

_SAMPLE = 1024
_BRIGHTEST = 16
_CLEAR_SPILL = 0.05
_NEXT_TO_NOTHING = 0.1


def is_compensated_already(tube: Tube) -> bool:
    spillover = tube.description.spillover
    if not spillover or len(tube.events) < 8 * _BRIGHTEST:
        return False
    sample = Tube(tube.description, tube.events[:: max(1, len(tube.events) // _SAMPLE)])
    columns = list(spillover.channels)
    gains = np.array([[tube.description.channels[column].gain] for column in columns])
    with np.errstate(all="ignore"):
        observed = np.divide(without_log_amplification(sample).T[columns], gains, order="C")
        matrix = np.array(spillover.matrix)
        telling, lacking = _pairs(observed, np.linalg.inv(matrix).T @ observed, matrix)
    if not lacking.any():
        return False
    # One mistyped entry, or one detector's changed gain, must not switch compensation off.
    widespread = min(lacking.any(axis=0).sum(), lacking.any(axis=1).sum()) >= 2
    return bool(lacking.sum() >= (telling.sum() / 8 if widespread else telling.sum()))


def load_kernels() -> None:
    """Otherwise the first file does, which takes some hundreds of times as long as reading it."""
    _pairs(np.eye(2), np.eye(2), np.eye(2))


@kernel
def _pairs(observed: Floats, dyes: Floats, matrix: Floats) -> tuple[Mask, Mask]:
    """By detector and dye: where spill should stand out from the noise, and where it does not."""
    telling, lacking = np.zeros(matrix.shape, np.bool_), np.zeros(matrix.shape, np.bool_)
    for dye in range(len(dyes)):
        brightest = _highest(dyes[dye], _BRIGHTEST)
        for detector in range(len(observed)):
            seen, spill, without = observed[detector], matrix[dye, detector], 0
            if dye == detector or spill < _CLEAR_SPILL:
                continue
            least, noisier = spill * dyes[dye, brightest[-1]], 0
            for event in range(len(seen)):  # The noise is how far below zero events reach.
                noisier += -2 * seen[event] >= least
            for event in brightest:
                without += seen[event] < _NEXT_TO_NOTHING * spill * dyes[dye, event]
            telling[detector, dye] = least > 0 and noisier <= _BRIGHTEST
            lacking[detector, dye] = telling[detector, dye] and without >= 2
    return telling, lacking


@kernel
def _highest(values: Floats, count: int) -> Integers:
    """Where the highest values are, from the highest down."""
    events, best = np.zeros(count, np.int64), np.full(count, -np.inf)
    for event in range(len(values)):
        value, place = values[event], count - 1
        if value > best[place]:
            while place and value > best[place - 1]:
                events[place], best[place] = events[place - 1], best[place - 1]
                place -= 1
            events[place], best[place] = event, value
    return events

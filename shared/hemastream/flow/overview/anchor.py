"""Finds the middle of a tube's normal lymphocytes, from which every gate is measured."""

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.flow.kernels import kernel
from hemastream.flow.overview import parameters
from hemastream.flow.overview.backgrounds import stain_histogram
from hemastream.flow.overview.histograms import Histogram

_MOST_CELLS = 3000
_SIDE_WINDOW, _CD45_WINDOW = 0.13, 0.25
"""About two standard deviations of lymphocytes, in decades."""


def lymphocyte_core(side: Floats, cd45: Floats, cells: Mask) -> Mask:
    """The peak nearest to the corner of bright CD45 and low side scatter, both in decades.

    The largest peak would not do: in leukaemia it is the blasts.
    """
    bright = cells & (cd45 > stain_histogram(cd45, cells).quantile(0.98) - 0.7)
    lowest = least_granular(side, bright)
    candidates = np.flatnonzero(bright & (side < lowest + 2 * _SIDE_WINDOW))
    candidates = candidates[:: len(candidates) // _MOST_CELLS + 1]
    x, y = side[candidates], cd45[candidates]
    towards_corner = y - 2 * np.maximum(x, lowest - _SIDE_WINDOW)
    nearest = min(max(len(x) // 70, 5), len(x))
    corner = towards_corner.argpartition(-nearest)[-nearest:]
    middle_x, middle_y = _climb(x, y, median(x[corner]), median(y[corner]))
    core: Mask = (np.abs(side - middle_x) < _SIDE_WINDOW) & (np.abs(cd45 - middle_y) < _CD45_WINDOW)
    core &= cells
    return core if core.any() else bright


def least_granular(side: Floats, chosen: Mask) -> float:
    """The lowest peak of side scatter."""
    middle = median(side.compress(chosen))
    histogram = Histogram(side, chosen, middle - 1.5, middle + 1.5, parameters.SCATTER_SMOOTHING)
    return min(histogram.peaks(0.02), default=middle)


def median(values: Floats) -> float:
    return quantile(values, 0.5)


def quantile(values: Floats, share: float) -> float:
    """Of at most a thousand of the values, which places a gate well enough. Zero of none."""
    ordered = np.sort(values[:: len(values) // 1000 + 1])
    return float(ordered[int(share * len(ordered))]) if len(ordered) else 0.0


@kernel
def _climb(side: Floats, cd45: Floats, x: float, y: float) -> tuple[float, float]:
    """Mean shift: move to the mean of the cells nearby until that stays put."""
    dx, dy = np.empty_like(side), np.empty_like(side)
    for _ in range(30):
        count = 0
        for cell in range(len(side)):  # Apart from the sums, so that it is vectorised.
            across = np.float32((side[cell] - x) * (1 / _SIDE_WINDOW))
            up = np.float32((cd45[cell] - y) * (1 / _CD45_WINDOW))
            near = across * across + up * up < np.float32(1)
            dx[cell], dy[cell] = np.float32(near) * across, np.float32(near) * up
            count += bool(near)
        shift_x = shift_y = 0.0
        for cell in range(len(side)):
            shift_x += dx[cell]
            shift_y += dy[cell]
        if abs(shift_x) + abs(shift_y) <= 0.02 * count:
            break
        x, y = x + shift_x / count * _SIDE_WINDOW, y + shift_y / count * _CD45_WINDOW
    return x, y

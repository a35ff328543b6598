"""Peaks and valleys of one channel's values, which is how gates are placed."""

from math import exp
from typing import SupportsFloat

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.kernels import kernel

_BINS = 256
_SPARE_BINS = 32


class Histogram:
    """Smoothed counts of the chosen events between two limits. Others are left out."""

    def __init__(
        self, values: Floats, chosen: Mask, low: float, high: float, smoothing: float
    ) -> None:
        self._low, self._step = float(low), (float(high) - float(low)) / _BINS
        self._counts, self._density = np.empty(_BINS), np.empty(_BINS)
        self.total = _fill(
            values, chosen, self._low, self._step, smoothing, self._counts, self._density
        )

    def _value(self, position: SupportsFloat) -> float:
        return self._low + (float(position) + 0.5) * self._step

    def _position(self, value: float) -> int:
        position = int((value - self._low) / self._step)
        return 0 if position < 0 else position if position < _BINS else _BINS - 1

    def quantile(self, share: float) -> float:
        return self._value(_reaching(self._counts, float(max(share * self.total, 0.5))))

    def peaks(self, least_share: float) -> list[float]:
        """From left to right, those with this share of the events and a real dip between them."""
        least = max(least_share * self.total, min(5, self.total))
        return [self._value(p) for p in _peaks(self._density, float(least))]

    def mode(self) -> float:
        return self._value(self._density.argmax())

    def valley(self, low: float, high: float, usual: float | None = None) -> float:
        """The emptiest place between two values. Of about equal ones, the nearest to `usual`."""
        usual = (low + high) / 2 if usual is None else usual
        first, last = self._position(low), self._position(max(low, high))
        return self._value(_valley(self._density, first, last, self._position(usual)))

    def spread(self, peak: float) -> float:
        """A peak's standard deviation, from its narrower side, which other cells widen least."""
        return _half_width(self._density, self._position(peak)) * self._step / 1.177


@kernel
def _fill(
    values: Floats,
    chosen: Mask,
    low: float,
    step: float,
    smoothing: float,
    counts: Floats,
    density: Floats,
) -> int:
    """Writes the counts and the density, and returns the number of events."""
    total = 0
    for position, count in enumerate(_count(values, chosen, low, step)):
        counts[position] = count
        total += count
    # Few events need more smoothing, or chance makes peaks.
    _smooth(counts, smoothing * max(1, (1000 / max(total, 1)) ** 0.2) / step, density)
    return total


@kernel
def _count(values: Floats, chosen: Mask, low: float, step: float) -> Integers:
    """Events that are not chosen take turns among spare bins, which is quicker than skipping."""
    bins = np.empty(len(values), np.uint16)
    start, factor = np.float32(low - step), np.float32(1 / step)
    for event in range(len(values)):  # Apart from the counting, so that it is vectorised.
        position = (values[event] - start) * factor
        position = position if position > 0 else np.float32(0)
        own = np.int32(position if position < _BINS + 1 else np.float32(_BINS + 1))
        bins[event] = own if chosen[event] else np.int32(_BINS + 1 + (event & (_SPARE_BINS - 1)))
    counts = np.zeros(_BINS + 1 + _SPARE_BINS, np.int32)
    for bin_ in bins:
        counts[bin_] += 1
    return counts[1 : _BINS + 1]


@kernel
def _reaching(counts: Floats, total: float) -> int:
    """The bin at which the running count reaches a total."""
    for position in range(_BINS):
        total -= counts[position]
        if total <= 0:
            return position
    return _BINS


@kernel
def _smooth(counts: Floats, width: float, density: Floats) -> None:
    reach, total = int(3 * width) + 1, 0.0
    padded = np.zeros(_BINS + 2 * reach)
    for position in range(_BINS):
        padded[reach + position], density[position] = counts[position], 0
    for offset in range(2 * reach + 1):
        weight, moved = exp(-0.5 * ((offset - reach) / width) ** 2), padded[offset:]
        total += weight
        for position in range(_BINS):
            density[position] += weight * moved[position]
    for position in range(_BINS):
        density[position] /= total


@kernel
def _peaks(density: Floats, least: float) -> list[int]:
    found = []
    for peak in range(_BINS):
        height = density[peak]
        if height <= 0:
            continue
        # Walk each way until the density has dipped by a quarter, or has risen above the peak.
        left = right = peak
        while left >= 0 and 0.75 * height < density[left] <= height:
            left -= 1
        while right < _BINS and (right == peak or 0.75 * height < density[right] < height):
            right += 1
        if (left >= 0 and density[left] > height) or (right < _BINS and density[right] >= height):
            continue
        while left > 0 and 0 < density[left - 1] <= density[left]:
            left -= 1
        while right < _BINS - 1 and 0 < density[right + 1] <= density[right]:
            right += 1
        if density[max(left, 0) : right + 1].sum() >= least - 0.01:
            found.append(peak)
    return found


@kernel
def _valley(density: Floats, first: int, last: int, usual: int) -> int:
    best, lowest = first, np.inf
    for position in range(first, last + 1):
        away = (position - usual) / (last - first + 1)
        cost = (density[position] + 0.5) * (1 + 3 * away * away)
        if cost < lowest:
            best, lowest = position, cost
    return best


@kernel
def _half_width(density: Floats, peak: int) -> int:
    for distance in range(1, _BINS):
        for position in (peak - distance, peak + distance):
            if 0 <= position < _BINS and density[position] <= density[peak] / 2:
                return distance
    return _BINS

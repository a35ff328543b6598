"""Where a tube's unstained cells lie in each channel."""

from collections.abc import Mapping

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.gated import Background
from hemastream.flow.overview.histograms import Histogram


def stain_histogram(values: Floats, chosen: Mask) -> Histogram:
    return Histogram(values, chosen, *parameters.STAIN_LIMITS, parameters.STAIN_SMOOTHING)


def find_backgrounds(
    stains: Mapping[str, Floats], lymphocytes: Mask, source: str
) -> dict[str, Background]:
    rows = lymphocytes.nonzero()[0]
    return {m: _background(values, lymphocytes, rows, source) for m, values in stains.items()}


def _background(values: Floats, lymphocytes: Mask, rows: Integers, source: str) -> Background:
    """From the lymphocytes' lowest peak or, if all are stained, from the other events'."""
    noise, highest = parameters.BACKGROUND[source]
    # Values cut off at the bottom of the scale pile up into a false peak.
    bottom, chosen = values[values.argmin()], values.take(rows)
    own = _lowest_peak(stain_histogram(chosen, chosen > bottom), noise)
    if own and own.level <= noise:
        return own if source == "linear" else _widened(own, values, lymphocytes, values > bottom)
    others = stain_histogram(values, ~lymphocytes & (values > bottom))
    # Lymphocytes that outshine the other cells are a dim clone, which hides the unstained ones.
    plausible = (
        max(others.quantile(0.5), noise) + parameters.LEAST_STAIN if others.total else highest
    )
    if own and own.level <= min(highest, plausible):
        return own
    if (other := _lowest_peak(others, noise)) and other.level <= highest:
        return other
    return Background(highest - parameters.CLEAR_STAIN, 0.2, highest)


def _widened(found: Background, values: Floats, lymphocytes: Mask, on_scale: Mask) -> Background:
    """Where the scale cuts through the unstained cells, its edge makes their peak look narrow."""
    cut_off = np.count_nonzero(lymphocytes & ~on_scale)
    if cut_off < parameters.MOST_OFF_SCALE * np.count_nonzero(lymphocytes):
        return found
    low = lymphocytes & on_scale & (values < parameters.BACKGROUND["stored"][0])
    spread = (stain_histogram(values, low).quantile(0.68) - found.level) if low.any() else 0
    return found._replace(spread=max(found.spread, spread))


def _lowest_peak(histogram: Histogram, noise: float) -> Background | None:
    peaks = histogram.peaks(0.01)
    if not peaks:
        return None
    # Noise and errors of compensation can split the unstained cells into several peaks.
    level = max(peak for peak in peaks if peak <= max(peaks[0] + parameters.LEAST_STAIN, noise))
    spread = histogram.spread(level)
    cutoff = level + max(parameters.POSITIVE_SPREADS * spread, parameters.LEAST_STAIN)
    if stained := [peak for peak in peaks if peak >= level + parameters.CLEAR_STAIN]:
        cutoff = histogram.valley(level + parameters.LEAST_STAIN, stained[0], cutoff)
    return Background(level, spread, cutoff)

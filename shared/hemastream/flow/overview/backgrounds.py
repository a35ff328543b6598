"""Where a tube's unstained cells lie in each channel."""

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.gated import Background
from hemastream.flow.overview.histograms import Histogram


def stain_histogram(values: Floats, chosen: Mask) -> Histogram:
    return Histogram(values, chosen, *parameters.STAIN_LIMITS, parameters.STAIN_SMOOTHING)


def find_background(values: Floats, lymphocytes: Mask, highest: float) -> Background:
    """From the lymphocytes' lowest peak or, if all are stained, from the other events'."""
    # Values cut off at the bottom of the scale pile up into a false peak, so they come last.
    on_scale = values > values.min(initial=highest)
    for chosen in (lymphocytes & on_scale, ~lymphocytes & on_scale, ~on_scale):
        histogram = stain_histogram(values, chosen)
        peaks = histogram.peaks(0.01)
        if peaks and peaks[0] <= highest:
            return _from_peaks(histogram, peaks)
    return Background(highest - parameters.CLEAR_STAIN, 0.2, highest)


def _from_peaks(histogram: Histogram, peaks: list[float]) -> Background:
    # Overcompensated cells make a false peak below the real one.
    unstained = [peak for peak in peaks if peak <= max(peaks[0], 0) + parameters.LEAST_STAIN]
    level = unstained[-1]
    spread = histogram.spread(level)
    cutoff = level + max(parameters.POSITIVE_SPREADS * spread, parameters.LEAST_STAIN)
    if stained := [peak for peak in peaks if peak >= level + parameters.CLEAR_STAIN]:
        cutoff = histogram.valley(level + parameters.LEAST_STAIN, stained[0], cutoff)
    return Background(level, spread, cutoff)

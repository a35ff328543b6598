"""How far an axis reaches."""

from typing import NamedTuple

import numpy as np

from hemastream.flow.overview.gated import GatedTube

_OFF_SCALE, _MARGIN = 0.002, 0.06
_NARROWEST_DECADES = 2.5
"""A channel without positive cells must not be stretched until its noise looks like staining."""


class Span(NamedTuple):
    low: float
    high: float


def span_of(tube: GatedTube, channel: str, off_scale: float = _OFF_SCALE) -> Span:
    """Over all of the tube's leucocytes, so a marker has one scale in every plot of a tube."""
    values = tube.values[channel]
    off = int(off_scale * len(values))
    low, high = (float(np.partition(values, place)[place]) for place in (off, -1 - off))
    if channel in tube.backgrounds:
        high = max(high, low + (1 if channel == "CD45" else _NARROWEST_DECADES))
        low -= _MARGIN * (high - low)
    else:
        low, high = 0, max(high, 1e-6)
    return Span(low, high + _MARGIN * (high - low))

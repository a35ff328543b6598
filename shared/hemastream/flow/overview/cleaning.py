"""Finds the doublets and the dead cells."""

import re

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.histograms import Histogram

_VIABILITY_DYE = re.compile(
    r"^(?:7?AAD|PI|DAPI|LD|DRAQ7|TOPRO3?|FV[SD]\w*)$"
    r"|7AAD|VIAB|VIAKROME|LIVE|DEAD|ZOMBIE|GHOST|SYTOX|PROPIDIUM|^LD(?:AQUA|NIR|BLUE)|^AQUA"
)
_HEIGHT_BANDS = 4


def is_viability_dye(marker: str) -> bool:
    return bool(_VIABILITY_DYE.search(marker))


def find_doublets(height: Floats, length: Floats) -> Mask:
    """Large cells make long pulses too, so each event is compared with those of like height."""
    thinned = slice(None, None, len(height) // 2000 + 1)
    order = height[thinned].argsort()
    bands = order[len(order) % _HEIGHT_BANDS :].reshape(_HEIGHT_BANDS, -1)
    middle = bands.shape[1] // 2
    usual = np.sort(length[thinned][bands])[:, middle]
    # Debris makes short pulses, and must not set the limit for the small cells beside it.
    usual = np.maximum(usual, np.median(usual))
    limit = np.interp(height, height[thinned][bands[:, middle]], usual * parameters.DOUBLET_PULSE)
    doublets: Mask = length > limit
    return doublets


def find_dead(dye: Floats, cells: Mask) -> Mask:
    histogram = Histogram(dye, cells, *parameters.STAIN_LIMITS, parameters.STAIN_SMOOTHING)
    live = min(histogram.peaks(0.05), default=histogram.mode())
    nearest, farthest = parameters.DEAD_ABOVE_LIVE
    return dye > histogram.valley(live + nearest, live + farthest)

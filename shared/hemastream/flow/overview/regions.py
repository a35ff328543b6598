"""Divides the plot of CD45 against side scatter, starting from the tube's own lymphocytes."""

from dataclasses import dataclass
from math import log10

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.backgrounds import stain_histogram
from hemastream.flow.overview.histograms import Histogram


@dataclass(frozen=True)
class Regions:
    """Scatter and CD45 are relative to the lymphocytes. Masks cover debris too."""

    scatter: dict[str, Floats]
    small: Mask
    """Too small to be a cell."""
    cd45_negative: Mask
    lymphocytes: Mask
    monocytes: Mask
    granulocytes: Mask
    blasts: Mask


def find_regions(scatter: dict[str, Floats], cd45: Floats, cells: Mask) -> Regions:
    side = _decades(scatter["SSC"])
    core = _lymphocyte_core(side, cd45, cells)
    relative = {name: v / max(_median(v, core), 1e-6) for name, v in scatter.items()}
    side = side - _median(side, core)
    dimness = _median(cd45, core) - cd45

    small = np.zeros(len(cells), bool)
    if "FSC" in relative:
        forward = Histogram(relative["FSC"], cells & (side < 0.3), 0, 2, 0.03)
        small = relative["FSC"] < forward.valley(*parameters.DEBRIS_FORWARD)
    cells = cells & ~small
    negative = dimness > stain_histogram(dimness, cells).valley(*parameters.CD45_NEGATIVE)
    cells = cells & ~negative

    bright = cells & (dimness < parameters.CD45_BRIGHT)
    low_side = side < _scatter_valley(side, bright, parameters.LYMPHOCYTE_SIDE)
    dim = dimness > stain_histogram(dimness, cells & low_side).valley(*parameters.CD45_DIM)
    # Granulocytes are both more granular and dimmer than monocytes, so the line between them leans.
    leaning = side + 0.3 * (np.maximum(dimness, 0.2) - 0.45)
    granular = leaning > _scatter_valley(leaning, cells & ~low_side, parameters.GRANULOCYTE_SIDE)
    granular &= ~low_side
    monocyte_dim = dimness > parameters.CD45_DIM[1]
    blasts = (low_side & dim) | (monocyte_dim & (side < log10(parameters.BLAST_SIDE)))
    granular = (granular | monocyte_dim) & ~blasts
    return Regions(
        relative,
        small,
        negative,
        low_side & ~dim,
        ~(low_side | granular | blasts),
        granular,
        blasts,
    )


def _lymphocyte_core(side: Floats, cd45: Floats, cells: Mask) -> Mask:
    """The least granular of the cells that are brightest for CD45."""
    top = stain_histogram(cd45, cells).quantile(0.98)
    bright = cells & (cd45 > top - parameters.CD45_BRIGHT - 0.15)
    middle = _median(side, bright)
    histogram = Histogram(side, bright, middle - 1.5, middle + 1.5, parameters.SCATTER_SMOOTHING)
    lowest = min(histogram.peaks(0.03), default=middle)
    alike = cells & (np.abs(side - lowest) < 0.12)
    histogram = stain_histogram(cd45, alike)
    level = max(histogram.peaks(0.02), default=histogram.mode())
    core: Mask = alike & (np.abs(cd45 - level) < 0.2)
    return core if core.any() else bright


def _decades(values: Floats) -> Floats:
    logarithms: Floats = np.log10(np.maximum(values, np.float32(1e-6)))
    return logarithms


def _median(values: Floats, chosen: Mask) -> float:
    ordered = np.sort(values.compress(chosen))
    return float(ordered[len(ordered) // 2]) if len(ordered) else 0.0


def _scatter_valley(side: Floats, chosen: Mask, between: tuple[float, float]) -> float:
    histogram = Histogram(side, chosen, -1, 1.5, parameters.SCATTER_SMOOTHING)
    return histogram.valley(log10(between[0]), log10(between[1]))

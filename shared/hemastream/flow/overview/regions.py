"""Divides a tube's cells by CD45 and scatter, as far as it has them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import log10

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.anchor import least_granular, lymphocyte_core, median, quantile
from hemastream.flow.overview.backgrounds import stain_histogram
from hemastream.flow.overview.histograms import Histogram
from hemastream_schemas.overview import Lineage


@dataclass(frozen=True)
class Regions:
    scatter: Mapping[str, Floats]
    """As multiples of the lymphocytes' scatter."""
    lymphoid: Mask
    """The cells that may be lymphocytes."""
    larger: Mask
    """Other cells that a marker may yet show to be lymphocytes."""
    debris: Mask | None = None
    cd45_negative: Mask | None = None
    """Debris of the size of a cell, which a marker may yet show to be blasts."""
    erythroid: Mask | None = None
    """Debris in the blast gate, which a marker may yet show to be precursors."""
    lineages: Mapping[Lineage, Mask] = field(default_factory=dict)


def find_regions(scatter: Mapping[str, Floats], cd45: Floats | None, cells: Mask) -> Regions:
    if "SSC" in scatter:
        if cd45 is not None:
            return _by_cd45_and_scatter(scatter, cd45, cells)
        return _by_scatter(scatter, cells)
    if cd45 is None:
        return Regions({}, cells, cells & False)
    dimness = stain_histogram(cd45, cells).quantile(0.9) - cd45
    negative = cells & (dimness > parameters.CD45_NEGATIVE[1])
    return Regions({}, cells & ~negative, cells & False, debris=negative)


def _by_cd45_and_scatter(scatter: Mapping[str, Floats], cd45: Floats, events: Mask) -> Regions:
    side = _decades(scatter["SSC"])
    core = lymphocyte_core(side, cd45, events).nonzero()[0]
    scatter = _relative(scatter, core)
    side, dimness = side - median(side.take(core)), median(cd45.take(core)) - cd45

    low_side = side < _valley(
        side, events & (dimness < parameters.CD45_BRIGHT), parameters.LYMPHOCYTE_SIDE
    )
    very_dim = dimness > parameters.CD45_DIM[1]
    small = _too_small(scatter, events, low_side & ~very_dim)
    cells = events & ~small
    negative = cells & (dimness > stain_histogram(dimness, cells).valley(*parameters.CD45_NEGATIVE))
    cells &= ~negative

    dim = dimness > stain_histogram(dimness, cells & low_side).valley(*parameters.CD45_DIM)
    granular = ~low_side & (side > _granulocyte_limit(side, dimness, cells & ~low_side))
    granular &= ~_monocyte_shoulder(scatter["SSC"], dimness, cells & granular)
    blast_side = ~granular & (side < log10(parameters.BLAST_SIDE))
    blasts = cells & ((low_side & dim) | (very_dim & blast_side))
    lymphocytes = cells & low_side & ~dim
    myeloid = cells & ~blasts & ~lymphocytes
    monocytes = myeloid & ~granular & ~very_dim
    erythroid = blasts & _like_red_cells(scatter, dimness)
    return Regions(
        scatter,
        lymphocytes,
        larger=monocytes & (scatter["SSC"] < parameters.LARGE_LYMPHOCYTE_SIDE),
        debris=small | negative | erythroid,
        cd45_negative=negative & blast_side,
        erythroid=erythroid,
        lineages={
            "granulocytes": myeloid & ~monocytes,
            "monocytes": monocytes,
            "lymphocytes": lymphocytes,
            "blasts": blasts,
        },
    )


def _by_scatter(scatter: Mapping[str, Floats], events: Mask) -> Regions:
    """Scatter alone cannot tell lymphocytes from blasts or red cells, so it names no lineage."""
    side, sized = _decades(scatter["SSC"]), events
    if "FSC" in scatter:
        largest = np.quantile(scatter["FSC"].compress(events), 0.9)
        sized = events & (scatter["FSC"] >= min(largest, parameters.SMALLEST_CELL * largest))
    core = sized & (np.abs(side - least_granular(side, sized)) < 0.1)
    scatter = _relative(scatter, core.nonzero()[0])
    side = _decades(scatter["SSC"])
    low_side = side < _valley(side, sized, parameters.LYMPHOCYTE_SIDE)
    small = _too_small(scatter, events, events & False)
    cells = events & ~small
    larger = cells & ~low_side & (scatter["SSC"] < parameters.BLAST_SIDE)
    return Regions(scatter, cells & low_side, larger, small if "FSC" in scatter else None)


def _too_small(scatter: Mapping[str, Floats], events: Mask, like_lymphocytes: Mask) -> Mask:
    small = events & False
    if (forward := scatter.get("FSC")) is not None:
        for group, between in (
            (events & like_lymphocytes, parameters.LYMPHOCYTE_FORWARD),
            (events & ~like_lymphocytes, parameters.DEBRIS_FORWARD),
        ):
            small |= group & (forward < Histogram(forward, group, 0, 2, 0.04).valley(*between))
    return small


def _like_red_cells(scatter: Mapping[str, Floats], dimness: Floats) -> Mask:
    """Unlysed red cells and erythroblasts: next to no CD45, and no larger than lymphocytes."""
    faint = dimness > parameters.ERYTHROID_CD45
    return faint & ("FSC" in scatter and scatter["FSC"] < parameters.ERYTHROID_FORWARD)


def _granulocyte_limit(side: Floats, dimness: Floats, myeloid: Mask) -> float:
    """The side scatter between monocytes and granulocytes, either of which may be absent."""
    histogram = _side_histogram(side, myeloid)
    peak = max(histogram.peaks(0.15), default=0.0)
    dim = median(dimness.compress(myeloid & (np.abs(side - peak) < 0.05))) > parameters.CD45_BRIGHT
    if peak < log10(parameters.MONOCYTE_SIDE[0 if dim else 1]):
        return histogram.valley(*map(log10, parameters.GRANULOCYTE_SIDE))
    low, high = (peak + log10(share) for share in parameters.BELOW_GRANULOCYTES)
    # Cells just above the lymphocytes are few too, but that valley lies below the monocytes.
    monocytes = _side_histogram(side, myeloid & (side < high) & (dimness < parameters.CD45_BRIGHT))
    return histogram.valley(min(max(low, monocytes.quantile(0.3)), high), high)


def _monocyte_shoulder(side: Floats, dimness: Floats, granular: Mask) -> Mask:
    """Monocytes too near the granulocytes to leave a valley: below their spread, with more CD45."""
    # From quantiles, since measured granulocytes often pile up at the top of the scale.
    values = side.compress(granular)
    middle = median(values)
    edge = middle - parameters.GRANULOCYTE_SPREADS * (middle - quantile(values, 0.16))
    return (side < edge) & (dimness < median(dimness.compress(granular)))


def _relative(scatter: Mapping[str, Floats], core: Integers) -> dict[str, Floats]:
    return {name: v / max(median(v.take(core)), 1e-6) for name, v in scatter.items()}


def _decades(values: Floats) -> Floats:
    logarithms: Floats = np.log(np.maximum(values, 1e-6)) * np.float32(1 / np.log(10))
    return logarithms


def _side_histogram(side: Floats, chosen: Mask) -> Histogram:
    return Histogram(side, chosen, -0.5, 1.7, parameters.SCATTER_SMOOTHING)


def _valley(side: Floats, chosen: Mask, between: tuple[float, float]) -> float:
    return _side_histogram(side, chosen).valley(*map(log10, between))

"""Names a tube's cells: by their region first, and then by the markers that overrule it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview import parameters
from hemastream.flow.overview.anchor import median
from hemastream.flow.overview.backgrounds import stain_histogram
from hemastream.flow.overview.gated import Background, channel_of
from hemastream.flow.overview.regions import Regions
from hemastream_schemas.overview import Lineage

_B_MARKERS = ("CD19", "CD20", "CD22", "CD79b")
_MATURE_B_MARKERS = ("Kappa", "Lambda", "CD5", "CD23", "FMC7")
_PRECURSOR_MARKERS = ("CD34", "CD117", "TdT")
_MYELOID_MARKERS = ("CD13", "CD33")


def gating_channels(channels: Mapping[str, object]) -> dict[Lineage, tuple[str, ...]]:
    """The channels by which a tube shows T, B and NK cells."""
    found: dict[Lineage, tuple[str, ...]] = {}
    cd3 = channel_of("CD3", channels, "T")
    if cd3 and (cd3 == "CD3" or not channel_of(_B_MARKERS[0], {cd3: None})):
        found["T"] = (cd3,)
    for marker in _B_MARKERS:
        channel = channel_of(marker, channels, "B")
        # What shares the channel is on T cells, which only CD3 can take out.
        if channel == marker or (channel and "T" in found and channel != cd3):
            found["B"] = (channel,)
            break
    cd56 = channel_of("CD56", channels, "NK")
    nk = [channel for channel in channels if channel in ("CD16", "CD16+CD56", cd56)]
    if nk and "T" in found and ("B" in found or set(nk) <= {"CD16", "CD56", "CD16+CD56"}):
        found["NK"] = tuple(sorted(nk))
    return found


def find_lineages(
    stains: Mapping[str, Floats], backgrounds: Mapping[str, Background], regions: Regions
) -> dict[Lineage, Mask]:
    tube = _Stains(stains, backgrounds, regions)
    channels = gating_channels(stains)
    none = regions.lymphoid & False
    dim = regions.lineages.get("blasts", none)
    negative = none if regions.cd45_negative is None else regions.cd45_negative

    precursors = none
    if regions.lineages:
        immature = tube.any_above(_PRECURSOR_MARKERS, parameters.PRECURSOR_STAIN)
        precursors = immature & (regions.lymphoid | dim | negative)
        precursors |= tube.myeloid_among_lymphocytes()
        precursors |= negative & tube.any_above(["CD19"], parameters.PRECURSOR_STAIN)

    subsets: dict[Lineage, Mask] = {}
    taken = precursors.copy()
    if "T" in channels:
        subsets["T"] = tube.carriers(*channels["T"]) & ~taken
        taken |= subsets["T"]
    if "B" in channels:
        # Lymphomas are often dim for CD45. B precursors are too, but lack these markers.
        mature = filter(None, (channel_of(m, stains, "B") for m in _MATURE_B_MARKERS))
        dim_b = dim & ~taken & tube.any_above(channels["B"], parameters.CLEAR_STAIN)
        bright_b = tube.carriers(*channels["B"]) & ~taken
        if not tube.is_tail(dim_b, bright_b):
            dim_b &= tube.any_above(mature, parameters.CLEAR_STAIN)
        subsets["B"] = bright_b | dim_b
        taken |= subsets["B"]
    if "NK" in channels:
        subsets["NK"] = regions.lymphoid & ~taken & tube.any_above(channels["NK"], 0)

    masks = {lineage: mask & ~taken for lineage, mask in regions.lineages.items()}
    if masks:
        if regions.erythroid is not None:
            b_marked = filter(None, (channel_of(m, stains, "B") for m in _B_MARKERS))
            marked = tube.any_above([*_PRECURSOR_MARKERS, *b_marked], parameters.LINEAGE_STAIN)
            masks["blasts"] &= ~regions.erythroid | marked
        masks["blasts"] |= precursors
        masks["lymphocytes"] |= taken & ~precursors
    return masks | subsets


@dataclass(frozen=True)
class _Stains:
    values: Mapping[str, Floats]
    backgrounds: Mapping[str, Background]
    regions: Regions

    def _limit(self, channel: str, least: float) -> float:
        background = self.backgrounds[channel]
        return max(background.cutoff, background.level + least)

    def any_above(self, channels: Iterable[str], least: float) -> Mask:
        """The cells that are positive, by at least this much, in any of the channels present."""
        found = np.zeros(len(self.regions.lymphoid), bool)
        for channel in channels:
            if channel in self.values:
                found |= self.values[channel] > self._limit(channel, least)
        return found

    def myeloid_among_lymphocytes(self) -> Mask:
        """Many are blasts that crowded the lymphocytes out. A few are basophils and monocytes."""
        lymphoid = self.regions.lymphoid
        cells = lymphoid & self.any_above(_MYELOID_MARKERS, parameters.PRECURSOR_STAIN)
        if np.count_nonzero(cells) < parameters.MANY_MYELOID * np.count_nonzero(lymphoid):
            return cells & False
        return cells & ~self.any_above(("CD3", "CD19"), parameters.PRECURSOR_STAIN)

    def is_tail(self, dim: Mask, bright: Mask) -> bool:
        """The blast gate cut off the dim end of one large population, with no peak of its own."""
        fewest, most = parameters.LEAST_TAIL * len(dim), parameters.MOST_TAIL * bright.sum()
        if not fewest <= np.count_nonzero(dim) <= most:
            return False
        cd45 = self.values["CD45"]
        peaks = stain_histogram(cd45, dim | bright).peaks(0.02)
        return bool(peaks) and peaks[0] > median(cd45.compress(bright)) - parameters.CD45_BRIGHT

    def carriers(self, channel: str) -> Mask:
        """Larger cells glow more unstained, so they are measured against their own kind."""
        values, larger = self.values[channel], self.regions.larger
        limit = self._limit(channel, parameters.CLEAR_STAIN)
        histogram = stain_histogram(values, larger)
        unstained = min(histogram.peaks(0.03), default=limit)
        if unstained < self.backgrounds[channel].level + parameters.AUTOFLUORESCENCE:
            limit = max(limit, unstained + parameters.LINEAGE_STAIN)
            limit = histogram.valley(limit, limit + parameters.LINEAGE_STAIN)
        small = self.regions.lymphoid & self.any_above([channel], parameters.LINEAGE_STAIN)
        return small | (larger & (values > limit))

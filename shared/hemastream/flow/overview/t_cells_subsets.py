"""Sorts a tube's T cells by CD4 and CD8, and finds how brightly the normal ones stain."""

from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.overview import t_cells_parameters as parameters
from hemastream.flow.overview.backgrounds import stain_histogram
from hemastream.flow.overview.gated import GatedTube

PAN_T = ("CD3", "CD5", "CD7", "CD2")
UNSORTED = "T"
"""The one subset of a tube that lacks CD4 or CD8."""


class Lymphocytes:
    """A tube's lymphocytes other than B cells. Masks here run over these cells only."""

    def __init__(self, tube: GatedTube) -> None:
        self.tube = tube
        self.channels = tube.markers("T")
        chosen = tube.masks["lymphocytes"]
        self.rows: Integers = np.flatnonzero(
            chosen & ~tube.masks["B"] if "B" in tube.masks else chosen
        )
        self.none: Mask = np.zeros(len(self.rows), bool)
        self._values: dict[str, Floats] = {}

    def __getitem__(self, marker: str) -> Floats:
        """Decades above the negative cells."""
        if marker not in self._values:
            channel = self.channels[marker]
            level = np.float32(self.tube.backgrounds[channel].level)
            self._values[marker] = self.tube.values[channel].take(self.rows) - level
        return self._values[marker]

    def cutoff(self, marker: str) -> float:
        background = self.tube.backgrounds[self.channels[marker]]
        return background.cutoff - background.level

    def stained(self, marker: str) -> Mask:
        if marker not in self.channels:
            return self.none
        return self[marker] > max(self.cutoff(marker), parameters.STAINED)

    def of(self, lineage: str) -> Mask:
        masks = (mask for name, mask in self.tube.masks.items() if name == lineage)
        return next((mask.take(self.rows) for mask in masks), self.none)

    def share(self, cells: Mask) -> float:
        """Of the leucocytes."""
        return np.count_nonzero(cells) / len(self.tube)

    def in_tube(self, cells: Mask) -> Mask:
        mask = np.zeros(len(self.tube), bool)
        mask[self.rows.compress(cells)] = True
        return mask

    def brightest_peak(self, marker: str, cells: Mask) -> float:
        if np.count_nonzero(cells) < parameters.FEWEST_CELLS:
            return 0.0
        peaks = stain_histogram(self[marker], cells).peaks(parameters.REFERENCE_SHARE)
        return max(peaks, default=0.0)


@dataclass(frozen=True)
class TCells:
    lymphocytes: Lymphocytes
    cells: Mask
    subsets: dict[str, Mask]
    """`CD4`, `CD8`, `both` and `neither`, or else `UNSORTED`. None has known gamma-delta cells."""
    gamma_delta: Mask
    """Without their receptor in the tube, these are the cells with neither CD4 nor CD8."""
    normal: dict[str, float]
    """The level of each T-cell antigen that stains in this tube."""

    @property
    def share(self) -> float:
        return self.lymphocytes.share(self.cells)


def sort_t_cells(tube: GatedTube) -> TCells | None:
    """None if the tube cannot tell T cells from other lymphocytes."""
    if "lymphocytes" not in tube.masks or not len(tube):
        return None
    pool = Lymphocytes(tube)
    if "T" in tube.masks:
        known = pool.of("T")
    elif "CD5" in pool.channels and "B" in tube.masks:
        known = pool["CD5"] > pool.cutoff("CD5")
    else:
        return None
    gamma_delta = known & pool.stained("TCRgd")
    rest = known & ~gamma_delta
    normal: dict[str, float] = {}
    if "CD4" in pool.channels and "CD8" in pool.channels:
        for marker in ("CD4", "CD8"):
            normal[marker] = pool.brightest_peak(marker, rest & pool.stained(marker))
        cd4, cd8 = _full(pool, "CD4", normal), _full(pool, "CD8", normal)
        rest |= _without_cd3(pool, cd4, cd8) & ~known
        both = rest & cd4 & cd8
        helper = rest & pool.stained("CD4") & ~cd8
        cytotoxic = rest & ~helper & ~both & (cd8 | (pool.stained("CD8") & _is_typed(pool)))
        neither = rest & ~(both | helper | cytotoxic)
        subsets = {"CD4": helper, "CD8": cytotoxic, "both": both, "neither": neither}
        if not _is_typed(pool):
            gamma_delta = neither
        references = [helper, cytotoxic]
    else:
        rest |= _without_cd3(pool, pool.none, pool.none) & ~known
        subsets, references = {UNSORTED: rest}, [rest]
    for marker in PAN_T:
        if marker in pool.channels:
            # A clone may swamp its own subset, but leaves the other one as it was.
            normal[marker] = max(pool.brightest_peak(marker, cells) for cells in references)
    normal = {marker: level for marker, level in normal.items() if level > parameters.STAINED}
    return TCells(pool, rest | gamma_delta, subsets, gamma_delta, normal)


def _is_typed(pool: Lymphocytes) -> bool:
    return "TCRgd" in pool.channels


def _full(pool: Lymphocytes, marker: str, normal: dict[str, float]) -> Mask:
    return pool.stained(marker) & (pool[marker] > normal[marker] - parameters.FULL_WITHIN)


def _without_cd3(pool: Lymphocytes, cd4: Mask, cd8: Mask) -> Mask:
    """Cells that other antigens show to be T cells. NK cells have CD2, CD7 and some CD8."""
    tube = pool.tube
    cd5 = pool.stained("CD5")
    # B cells may have CD5, and whatever shares a channel with CD4 or CD8.
    own = {marker for marker in ("CD4", "CD8") if marker in tube.backgrounds}
    cells = cd5 if "B" in tube.masks else pool.none
    if "CD4" in own:
        cells = cells | cd4
    if "CD8" in own:
        cells = cells | (cd8 if "NK" in tube.masks else cd8 & cd5)
    if cd19 := tube.channel("CD19", "B"):
        cells = cells & ~tube.positive(cd19).take(pool.rows)
    return cells & ~pool.of("NK")

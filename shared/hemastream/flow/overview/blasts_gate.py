"""Sorts the cells in and around one tube's blast gate."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.overview import blasts_parameters as parameters
from hemastream.flow.overview.gated import GatedTube
from hemastream.flow.overview.phenotypes import middle

_B_MARKERS = ("CD19", "CD22", "CD79b", "CD20")
_LYMPHOCYTE_MARKERS = ("CD5", "CD8", "CD4")
_NOT_ON_HAEMATOGONES = ("CD34", "CD13", "CD33", "CD15", "CD117", "CD56")
"""Only the youngest haematogones have CD34, and they are few."""


class BlastGate:
    def __init__(self, tube: GatedTube) -> None:
        self.tube = tube
        self.none: Mask = np.zeros(len(tube), bool)
        self._region = tube.masks["blasts"]

    def share(self, cells: Mask) -> float:
        return np.count_nonzero(cells) / len(self.tube)

    def part(self, chosen: Mask, cells: Mask) -> float:
        return self.share(chosen & cells) / self.share(cells) if cells.any() else 0.0

    def least(self, share: float) -> float:
        """A tube with few cells needs a larger share."""
        return max(share, parameters.FEWEST_CELLS / len(self.tube))

    def holds(self, cells: Mask, share: float) -> bool:
        return self.share(cells) >= self.least(share)

    def stained(self, channel: str | None, by: float = parameters.STAINED) -> Mask:
        if channel is None or channel not in self.tube.backgrounds:
            return self.none
        background = self.tube.backgrounds[channel]
        return self.tube.values[channel] > max(background.cutoff, background.level + by)

    def level(self, channel: str, cells: Mask) -> float:
        return middle(self.tube.values[channel].compress(cells))

    @cached_property
    def _granular(self) -> Mask:
        return self.tube.values["SSC"] > parameters.HIGHEST_SIDE

    @cached_property
    def _whole(self) -> Mask:
        """Not shrunken, as dead cells are."""
        if "FSC" not in self.tube.values:
            return ~self.none
        return self.tube.values["FSC"] > parameters.SMALLEST_FORWARD

    @cached_property
    def _bystanders(self) -> Mask:
        """Basophils, plasmacytoid dendritic cells and plasma cells, in their usual numbers."""
        cells = self.none
        for marker, height in parameters.BRIGHT.items():
            bright = self._region & self.stained(marker, height) & ~self.stained("CD34")
            if self.share(bright) <= parameters.MOST_BYSTANDERS:
                cells = cells | bright
        return cells

    @cached_property
    def b_cells(self) -> Mask:
        """All in the gate that have a B-cell marker."""
        channels = (self.tube.channel(marker, "B") for marker in _B_MARKERS)
        return self._region & self.stained(next(filter(None, channels), None), 0.5)

    @cached_property
    def b_precursors(self) -> Mask:
        cells = self.b_cells & ~self._bystanders
        if not cells.any() or self._is_mature(cells):
            return self.none
        return cells

    def _is_mature(self, cells: Mask) -> bool:
        """The dim end of the mature B cells, as in CLL, which the search for clones covers."""
        mature = self.tube.masks.get("B", self.none)
        if self.share(mature) > 2 * self.share(cells):
            dimmest = float(self.tube.values["CD45"].compress(mature).min())
            if self.level("CD45", cells) > dimmest - parameters.NEAR_MATURE:
                return True
        if self.share(mature) < self.share(cells) / 4:
            return False
        chains = (self.stained(self.tube.channel(chain, "B")) for chain in ("Kappa", "Lambda"))
        return any(self.part(marked, cells) > 0.5 for marked in (self.stained("CD5"), *chains))

    @cached_property
    def unexplained(self) -> Mask:
        cells = self._region
        if self.lymphocyte_cd45 is not None:
            # Blasts that straddle the gate's edge are told from lymphocytes by their markers.
            dim = self.tube.values["CD45"] < self.lymphocyte_cd45 - parameters.DIM_CD45
            cells = cells | (dim & self.without_lineage)
        return cells & self._whole & ~(self.b_cells | self._bystanders)

    @cached_property
    def lymphocyte_cd45(self) -> float | None:
        lymphocytes = self.tube.masks["lymphocytes"]
        return self.level("CD45", lymphocytes) if lymphocytes.any() else None

    @cached_property
    def progenitors(self) -> Mask:
        """With CD34 or CD117, however bright their CD45."""
        marked = self.stained("CD34") | self.stained("CD117")
        if not marked.any():
            return self.none
        # Monocytes and granulocytes glow more than the lymphocytes that set the cutoffs.
        clearly = [self.stained(marker, parameters.CLEARLY_STAINED) for marker in ("CD34", "CD117")]
        marked = (marked & self._region) | clearly[0] | clearly[1]
        return marked & self._whole & ~self._granular

    @cached_property
    def promyelocytes(self) -> Mask:
        """Those of APL scatter as granulocytes do, so they miss the blast gate."""
        return self.stained("CD117", parameters.CLEARLY_STAINED) & self._granular

    @cached_property
    def without_lineage(self) -> Mask:
        """Where blasts have crowded the lymphocytes out, gating takes them for lymphocytes."""
        masks = self.tube.masks
        if "T" not in masks or "B" not in masks:
            return self.none
        cells = masks["lymphocytes"] & ~(masks["T"] | masks["B"] | masks.get("NK", self.none))
        for marker in _LYMPHOCYTE_MARKERS:
            cells &= ~self.stained(self.tube.channel(marker))
        return cells


def unlike_haematogones(gate: BlastGate) -> Iterator[str]:
    """The markers in which a tube's B precursors differ from normal ones."""
    tube, cells = gate.tube, gate.b_precursors
    monocytes = tube.masks["monocytes"]
    if gate.lymphocyte_cd45 is not None:
        dimness = gate.lymphocyte_cd45 - gate.level("CD45", cells)
        if dimness > parameters.HAEMATOGONE_CD45:
            yield "CD45"
    if "CD38" in tube.backgrounds:
        least = tube.backgrounds["CD38"].level + parameters.HAEMATOGONE_CD38
        if gate.holds(monocytes, 0):
            least = gate.level("CD38", monocytes)
        if gate.level("CD38", cells) < least:
            yield "CD38"
    if "CD10" in tube.backgrounds and gate.part(gate.stained("CD10"), cells) < 0.5:
        yield "CD10"
    if "FSC" in tube.values and gate.level("FSC", cells) > parameters.HAEMATOGONE_FORWARD:
        yield "FSC"
    for marker in _NOT_ON_HAEMATOGONES:
        if gate.part(gate.stained(marker), cells) > 0.5:
            yield marker

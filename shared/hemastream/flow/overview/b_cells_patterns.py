"""Which clusters of B cells are precursors or plasma cells, and which look like no normal cell."""

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.flow.overview import b_cells_parameters as parameters
from hemastream.flow.overview.b_cells_subsets import BOTH, BCells

_DIM_IN_CLL = ("CD20", "CD22", "CD79b", "CD81", "FMC7")
_FEWEST_IN_A_CLUSTER = 8
_FULL_WITHIN = 0.3
_SCATTER = ("FSC", "SSC")


class Patterns:
    """Masks over a tube's clusters. A marker that the tube lacks meets no condition."""

    def __init__(self, cells: BCells) -> None:
        self._cells = cells
        self._none = np.zeros(len(cells.sizes), bool)
        self.genuine = self._clearly("CD19") & ~self._above("CD3", -parameters.CLEARLY_DIM_BY)
        """Not stray cells at the gate's edge, B cells stuck to T cells, or dead cells."""
        self.genuine &= cells.chain_counts[:, BOTH] <= parameters.STICKY_FROM * cells.sizes
        self.genuine &= ~self._faint()
        self.large = self._none
        if self._has("SSC"):
            self.large = 10 ** (cells.levels["SSC"] / parameters.SCATTER_WEIGHT) > cells.large_from
        self.mature = self.genuine & ~self._precursors_or_plasma_cells()
        self._living = self.mature & ~self._dead_strays()
        self.aberrant = (
            (self._cll() | self._hairy()) & self._living & (cells.sizes >= _FEWEST_IN_A_CLUSTER)
        )
        self.dominant = self._mantle() | self._follicular()
        """A phenotype that some normal B cells have, but not most. Light chains overrule it."""

    def _has(self, marker: str) -> bool:
        return marker in self._cells.levels

    def _stained(self, marker: str) -> Mask:
        if not self._has(marker):
            return self._none
        return self._cells.levels[marker] > self._cells.reference(marker).shifted

    def _clearly(self, marker: str) -> Mask:
        """CD19 gates the cells, or another marker does if the tube lacks it."""
        return self._stained(marker) if self._has(marker) else ~self._none

    def _above(self, marker: str, offset: float) -> Mask:
        """Stained, and brighter than the usual level plus an offset."""
        if not self._has(marker):
            return self._none
        usual = self._cells.reference(marker).usual
        return self._stained(marker) & (self._cells.levels[marker] > usual + offset)

    def _near_t_cells(self, marker: str) -> Mask:
        return self._above(marker, parameters.BELOW_T_CELLS - parameters.NEAR_T_CELLS)

    def _dim(self, marker: str) -> Mask:
        """Against the B cells without CD5, where there are enough to be a normal remainder."""
        cells = self._cells
        if not self._has(marker):
            return self._none
        usual = cells.reference(marker).usual
        normal = cells.sizes * (~self._stained("CD5") & ~self._stained("CD43") & self.mature)
        if normal.sum() >= max(parameters.FEWEST_CELLS, 0.1 * len(cells.rows)):
            usual = float(normal @ cells.levels[marker] / normal.sum())
        return cells.levels[marker] < usual - parameters.CLEARLY_DIM_BY

    def _faint(self) -> Mask:
        """NK cells and monocytes stray into the gate, and bring a false light chain with them."""
        if not (self._has("CD19") and self._has("CD20")):
            return self._none
        cells, with_cd20 = self._cells, self._above("CD20", -parameters.CLEARLY_DIM_BY)
        usual = cells.reference("CD19").usual
        if with_cd20 @ cells.sizes >= parameters.FEWEST_CELLS:
            usual = float(np.average(cells.levels["CD19"], weights=with_cd20 * cells.sizes))
        margin = np.where(self._stained("CD20"), parameters.CLEARLY_DIM_BY, _FULL_WITHIN)
        weak = ~with_cd20 & (cells.levels["CD19"] < usual - margin)
        faint: Mask = weak & ~self._stained("CD5") & ~self._stained("CD10")
        return faint

    def _dead_strays(self) -> Mask:
        """Dead T cells bind any antibody, so some enter the B gate with the CD5 and CD43 of CLL.

        Most stay outside it. Shrunken B cells without such company may be a dying clone.
        """
        if not (self._has("FSC") and self._has("SSC")):
            return self._none
        cells, tube = self._cells, self._cells.tube
        scatter = (10 ** (cells.levels[name] / parameters.SCATTER_WEIGHT) for name in _SCATTER)
        shrunken = _are_shrunken(*scatter)
        if not shrunken.any():
            return self._none
        others = tube.masks["lymphocytes"] & ~tube.masks["B"]
        outside = np.count_nonzero(others & _are_shrunken(*(tube.values[n] for n in _SCATTER)))
        enough = max(
            parameters.DEAD_OUTSIDE_THE_GATE * int(shrunken @ cells.sizes),
            parameters.MANY_DEAD * int(np.count_nonzero(others)),
        )
        return shrunken if outside >= enough else self._none

    def _most(self, clusters: Mask) -> Mask:
        sizes, clusters = self._cells.sizes, clusters & self._living
        enough = sizes @ clusters >= parameters.MOST_B_CELLS * (sizes @ self.mature)
        return clusters if enough else self._none

    def _precursors_or_plasma_cells(self) -> Mask:
        cells, cd10 = self._cells, self._stained("CD10")
        full_cd20 = self._above("CD20", -_FULL_WITHIN)
        dimness: Floats = np.zeros(len(cells.sizes))
        if self._has("CD45"):
            dimness = cells.reference("CD45").usual - cells.levels["CD45"]
        found = self._stained("CD34") | self._above("CD38", parameters.CD38_OF_PRECURSORS)
        found |= (dimness > parameters.CD45_IMMATURE_BY) & (cd10 | ~full_cd20)
        late = (cd10 | self._above("CD38", -_FULL_WITHIN)) & ~full_cd20
        found |= late & (self._has("CD20") | (dimness > parameters.CD45_LATE_PRECURSORS_BY))
        # CLL is often dim for CD45 too. Precursors and plasma cells have CD38 and lack CD5.
        if self._has("CD38"):
            found &= self._stained("CD38") | self._stained("CD34")
        return found & ~(self._stained("CD5") & ~cd10)

    def _cll(self) -> Mask:
        """Normal B cells with CD5 keep their CD20 and CD79b, and have little CD43."""
        signs = sum((self._dim(marker).astype(int) for marker in _DIM_IN_CLL), self._none * 0)
        signs += self._near_t_cells("CD43")
        signs += self._near_t_cells("CD5") & (signs >= 1)
        # Dead T cells take up a little of every antibody, which mimics all of the above.
        sticky = self._stained("CD10") | self._stained("CD103") | self._dim("CD19")
        return self._stained("CD5") & (signs >= 2) & ~sticky

    def _mantle(self) -> Mask:
        """Normal B cells with CD5 are a dim minority."""
        return self._most(self._near_t_cells("CD5") & self.mature)

    def _follicular(self) -> Mask:
        """Late haematogones and germinal centres have CD10 too, but with bright CD38."""
        cd10 = self._above("CD10", -parameters.CLEARLY_DIM_BY) & self.mature
        return self._most(cd10 & self._above("CD20", -_FULL_WITHIN))

    def _hairy(self) -> Mask:
        return self._above("CD11c", 0) & (
            self._stained("CD103") | self._above("CD25", -_FULL_WITHIN)
        )


def _are_shrunken(forward: Floats, side: Floats) -> Mask:
    """Dying cells lose forward scatter and gain side scatter. Small living cells lack both."""
    return (forward < parameters.DEAD_FORWARD) & (forward < parameters.DEAD_FORWARD_TO_SIDE * side)

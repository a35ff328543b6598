"""Which clusters of B cells are precursors or plasma cells, and which look like no normal cell."""

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.overview import b_cells_parameters as parameters
from hemastream.flow.overview.b_cells_subsets import BCells

_DIM_IN_CLL = ("CD20", "CD22", "CD79b", "CD81", "FMC7")
_FEWEST_IN_A_CLUSTER = 8


class Patterns:
    """Masks over a tube's clusters. A marker that the tube lacks meets no condition."""

    def __init__(self, cells: BCells) -> None:
        self._cells = cells
        self._none = np.zeros(len(cells.sizes), bool)
        self.genuine = self._clearly("CD19") & ~self._above("CD3", -parameters.CLEARLY_DIM_BY)
        """Not stray cells at the edge of the gate, nor B cells stuck to T cells."""
        self.mature = self.genuine & ~self._precursors_or_plasma_cells()
        self.aberrant = (
            (self._cll() | self._mantle() | self._follicular() | self._hairy())
            & self.mature
            & (cells.sizes >= _FEWEST_IN_A_CLUSTER)
        )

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

    def _most(self, clusters: Mask) -> Mask:
        sizes = self._cells.sizes
        enough = sizes @ clusters >= parameters.MOST_B_CELLS * (sizes @ self.mature)
        return clusters if enough else self._none

    def _precursors_or_plasma_cells(self) -> Mask:
        cells, found = self._cells, self._stained("CD34").copy()
        if self._has("CD45"):
            limit = cells.reference("CD45").usual - parameters.CD45_IMMATURE_BY
            found |= cells.levels["CD45"] < limit
        if self._has("CD38"):
            negative = cells.tube.backgrounds[cells.channels["CD38"]].level
            found |= cells.levels["CD38"] > negative + parameters.CD38_OF_PRECURSORS
        if self._has("CD20"):
            found |= self._stained("CD10") & ~self._above("CD20", -parameters.CLEARLY_DIM_BY)
        return found & ~(self._near_t_cells("CD5") & ~self._stained("CD10"))

    def _cll(self) -> Mask:
        """Normal B cells with CD5 keep their CD20 and CD79b, and have little CD43."""
        signs = sum((self._dim(marker).astype(int) for marker in _DIM_IN_CLL), self._none * 0)
        signs += self._near_t_cells("CD43")
        return self._stained("CD5") & (signs + self._near_t_cells("CD5") >= 2) & (signs >= 1)

    def _mantle(self) -> Mask:
        """Normal B cells with CD5 are a dim minority."""
        return self._most(self._near_t_cells("CD5") & self.mature)

    def _follicular(self) -> Mask:
        """Late haematogones and germinal centres have CD10 too, but with bright CD38."""
        cd10 = self._above("CD10", -parameters.CLEARLY_DIM_BY) & self.mature
        return self._most(cd10 & self._above("CD20", -parameters.CLEARLY_DIM_BY))

    def _hairy(self) -> Mask:
        return self._above("CD11c", 0) & (self._stained("CD103") | self._above("CD25", -0.3))

"""Describes any of a tube's cells as the overview describes its own findings."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from hemastream.arrays import Mask
from hemastream.flow.fcs.markers import marker_order
from hemastream.flow.overview.b_cells import normal_cells
from hemastream.flow.overview.b_cells_clones import Clone, View
from hemastream.flow.overview.b_cells_parameters import FEWEST_CELLS
from hemastream.flow.overview.b_cells_patterns import Patterns
from hemastream.flow.overview.b_cells_restriction import is_beyond_chance, restricted_subsets
from hemastream.flow.overview.b_cells_subsets import CHAINS, KAPPA, LAMBDA, BCells
from hemastream.flow.overview.gated import GatedTube
from hemastream.flow.overview.phenotypes import middle, read_against_backgrounds, restriction_of
from hemastream.flow.overview.t_cells import read_t_cells
from hemastream.flow.overview.t_cells_subsets import TCells, sort_t_cells
from hemastream_schemas.gates import GatedChains
from hemastream_schemas.overview import Expression, Lineage

_PURE_FROM = 0.8
"""A gate with this share of one lineage is read as that lineage. The rest are too few to make
a marker partial, which takes 30% of the cells."""
_MORE_THAN_FRINGE = 0.02
"""Set by judgement: a gate beside a clone catches a few of its cells."""
_LYMPHOCYTE_SUBSETS: tuple[Lineage, ...] = ("T", "B", "NK")


class Reader:
    """It finds the tube's normal cells once. Masks run over the tube's leucocytes."""

    def __init__(self, tube: GatedTube) -> None:
        self._tube = tube

    def lineages(self, cells: Mask) -> dict[Lineage, float]:
        """Shares of the cells, the largest first. No cell counts twice."""
        masks, left = self._tube.masks, cells
        shares: dict[Lineage, float] = {}
        for lineage in dict.fromkeys((*_LYMPHOCYTE_SUBSETS, *self._tube.summary.lineages)):
            if lineage in masks and (count := int(np.count_nonzero(left & masks[lineage]))):
                shares[lineage] = count / int(np.count_nonzero(cells))
                left = left & ~masks[lineage]
        return dict(sorted(shares.items(), key=lambda each: -each[1]))

    def phenotype(self, cells: Mask, chains: GatedChains | None) -> tuple[Expression, ...]:
        """Without the light chains of a mixture, whose median would look like a restriction."""
        if np.count_nonzero(cells) < FEWEST_CELLS:
            return ()
        left_out = CHAINS if chains and chains.restriction in ("polytypic", None) else ()
        read = (each for each in self._expressions(cells) if each.marker not in left_out)
        return tuple(sorted(read, key=lambda each: marker_order(each.marker)))

    def light_chains(self, cells: Mask) -> GatedChains | None:
        view = self._b_cells
        if not (view and view.shows_chains) or view.cells.chains is None:
            return None
        members = cells[view.cells.rows]
        chains = view.cells.chains[members]
        if len(chains) < FEWEST_CELLS:
            return None
        kappas, lambdas = (int(np.count_nonzero(chains == chain)) for chain in (KAPPA, LAMBDA))
        found = restriction_of(kappas / len(chains), lambdas / len(chains))
        by_chance = found in ("kappa", "lambda") and not is_beyond_chance(kappas, lambdas)
        least = max(FEWEST_CELLS, _MORE_THAN_FRINGE * len(chains))
        return GatedChains(
            b_cells=len(chains),
            kappa_share=kappas / len(chains),
            lambda_share=lambdas / len(chains),
            restriction=None if by_chance else found,
            restricted_subset=any(
                np.count_nonzero(members & clone.members) >= least for clone in self._clones
            ),
        )

    def _expressions(self, cells: Mask) -> Iterable[Expression]:
        tube, lineages = self._tube, self.lineages(cells)
        if lineages.get("B", 0) >= _PURE_FROM and (view := self._b_cells):
            members = cells[view.cells.rows]
            return view.cells.phenotype(members, self._normal_b_cells & ~members).values()
        if lineages.get("T", 0) >= _PURE_FROM and (t_cells := self._t_cells):
            return read_t_cells(t_cells, cells[t_cells.lymphocytes.rows])
        whole_channels = {channel: channel for channel in tube.backgrounds}
        return read_against_backgrounds(tube, cells, whole_channels, self._lymphocyte_cd45)

    @cached_property
    def _b_cells(self) -> View | None:
        if np.count_nonzero(self._tube.masks.get("B", ())) < FEWEST_CELLS:
            return None
        cells = BCells(self._tube)
        return View(cells, Patterns(cells))

    @cached_property
    def _clones(self) -> list[Clone]:
        return list(restricted_subsets(self._b_cells)) if self._b_cells else []

    @cached_property
    def _normal_b_cells(self) -> Mask:
        """No clone may serve as the normal cells, whether it is in the gate or not."""
        view = self._b_cells
        assert view is not None
        clones = view.patterns.aberrant.copy()
        for clone in self._clones:
            clones |= clone.subset
        return normal_cells(view, clones)

    @cached_property
    def _t_cells(self) -> TCells | None:
        return sort_t_cells(self._tube)

    @cached_property
    def _lymphocyte_cd45(self) -> float | None:
        cd45, lymphocytes = self._tube.values.get("CD45"), self._tube.masks.get("lymphocytes")
        if cd45 is None or lymphocytes is None or not lymphocytes.any():
            return None
        return middle(cd45[lymphocytes])

"""A tube's B cells as the searches see them, and a suspected clone among them."""

from dataclasses import dataclass, field

from hemastream.arrays import Mask
from hemastream.flow.overview import b_cells_parameters as parameters
from hemastream.flow.overview.b_cells_patterns import Patterns
from hemastream.flow.overview.b_cells_subsets import (
    BOTH,
    KAPPA,
    LAMBDA,
    BCells,
)
from hemastream_schemas.overview import (
    Restriction,
)


@dataclass(frozen=True)
class View:
    cells: BCells
    patterns: Patterns

    @property
    def shows_chains(self) -> bool:
        """Not if most B cells stain for both, as in a sample that was poorly washed."""
        both = self.cells.chain_counts[:, BOTH].sum()
        return self.cells.chains is not None and bool(2 * both < len(self.cells.rows))


@dataclass
class Clone:
    view: View
    subset: Mask
    restriction: Restriction | None
    elsewhere: list[tuple[View, Mask]] = field(default_factory=list)

    @property
    def members(self) -> Mask:
        """The subset's cells, without those of the other light chain."""
        cells = self.view.cells
        members: Mask = self.subset[cells.clusters]
        if self.restriction in ("kappa", "lambda"):
            members &= cells.chains != (LAMBDA if self.restriction == "kappa" else KAPPA)
        return members

    @property
    def size(self) -> float:
        """Each cell with the other chain stands for some normal cells with the clone's."""
        counts, kappa = self.subset @ self.view.cells.chain_counts, parameters.NORMAL_KAPPA
        normal = {"kappa": counts[LAMBDA] / (1 - kappa), "lambda": counts[KAPPA] / kappa}
        return float(self.subset @ self.view.cells.sizes - normal.get(self.restriction or "", 0))

    @property
    def share(self) -> float:
        return self.size / len(self.view.cells.tube)

"""The cells of a sample without lymphoma, and how much people differ in them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hemastream_schemas.overview import Lineage

# Antigen levels, as log10 of the median signal.
NEGATIVE, DIM, POSITIVE, BRIGHT = 1.5, 3.15, 3.95, 4.55


@dataclass(frozen=True)
class Cells:
    """A population. Markers that `levels` leaves out are negative."""

    name: str
    lineage: Lineage | None
    share: float
    forward: float
    side: float
    """Median scatter, as a share of the scale."""
    levels: Mapping[str, float]
    background: float = 2.05
    """Autofluorescence, as log10. Antibodies stick to cells in proportion to it."""
    spread: float = 0.19
    """Standard deviation between cells, in decades."""
    scatter_spread: float = 0.06
    stickiness: float = 0.0
    """Decades by which cells differ in how much of every antibody alike sticks to them."""


def lymphocytes(name: str, lineage: Lineage, share: float, **levels: float) -> Cells:
    return Cells(name, lineage, share, 0.30, 0.075, {"CD45": 4.5, **levels})


_B_CELL = {"CD19": 3.95, "CD20": 4.3, "CD22": 3.95, "CD79b": 3.85, "FMC7": 3.7, "HLA-DR": 4.3}
_NAIVE = {**_B_CELL, "IgM": 3.75, "CD23": 3.2, "CD38": 3.2}
_MEMORY = {**_B_CELL, "IgM": 3.4, "CD25": 3.0, "CD11c": 2.5, "CD38": 2.5, "FMC7": 3.95}
_TRANSITIONAL = {**_NAIVE, "CD5": 3.25, "IgM": 4.1, "CD38": 3.8, "CD10": 2.7}
_B_SUBSETS = {"naive": _NAIVE, "memory": _MEMORY, "transitional": _TRANSITIONAL}
_PRECURSOR = {"CD45": 3.8, "CD19": 3.75, "CD10": 4.05, "CD38": 4.4, "CD22": 3.2, "HLA-DR": 4.2}
_PLASMA_CELL = {"CD45": 3.9, "CD19": 3.6, "CD38": 5.1, "HLA-DR": 3.0}
_NEUTROPHIL = {"CD45": 3.75, "CD10": 3.6, "CD11c": 3.6, "CD38": 2.6}
_MONOCYTE = {"CD45": 4.25, "CD11c": 4.4, "CD4": 3.3, "CD38": 3.9, "HLA-DR": 4.1}


def normal_cells(rng: np.random.Generator) -> list[Cells]:
    """One person's blood or, one time in four, marrow. The shares add up to one."""
    marrow = rng.random() < 0.25

    def about(share: float, spread: float) -> float:
        return share * rng.lognormal(0, spread)

    t_cells, helpers = about(0.17, 0.45), rng.beta(7, 4)
    # Monocytes and NK cells carry serum immunoglobulin of both light chains.
    serum = rng.normal(3.0, 0.3)
    bound = {"Kappa": serum, "Lambda": serum - 0.15}
    faintly_bound = {chain: level - 0.5 for chain, level in bound.items()}
    # fmt: off
    cells = [
        Cells("neutrophils", "granulocytes", about(0.55, 0.35), 0.52, 0.52, _NEUTROPHIL,
              background=2.5, scatter_spread=0.08),
        Cells("eosinophils", "granulocytes", about(0.02, 0.7), 0.42, 0.72,
              {"CD45": 4.1, "CD11c": 3.2}, background=2.95),
        Cells("monocytes", "monocytes", about(0.065, 0.4), 0.50, 0.21, _MONOCYTE | bound,
              background=2.45),
        lymphocytes("basophils", "granulocytes", about(0.005, 0.5),
                    CD45=3.85, CD38=4.2, CD25=3.2, CD22=3.1, CD11c=3.2),
        lymphocytes("CD4 T cells", "T", t_cells * helpers * 0.88,
                    CD3=4.3, CD4=4.2, CD5=4.3, CD38=3.0, CD25=2.5),
        lymphocytes("regulatory T cells", "T", t_cells * helpers * 0.12,
                    CD3=4.25, CD4=4.15, CD5=4.3, CD25=3.6),
        lymphocytes("CD8 T cells", "T", t_cells * (1 - helpers),
                    CD3=4.2, CD8=4.4, CD5=4.1, CD38=2.8),
        lymphocytes("CD56 T cells", "T", about(0.008, 0.9),
                    CD3=4.2, CD8=4.1, CD5=3.7, CD56=3.5, CD20=2.9),
        lymphocytes("NK cells", "NK", about(0.03, 0.6),
                    CD56=3.8, CD38=3.7, CD11c=3.1, CD8=2.8, **faintly_bound),
        *polyclonal_b_cells(about(0.024, 0.7), rng),
        haematogones(about(0.008 if marrow else 0.0001, 1.0)),
        Cells("plasma cells", None, about(0.004 if marrow else 0.0003, 0.8), 0.45, 0.16,
              _PLASMA_CELL),
        Cells("immature granulocytes", "granulocytes", about(0.07 if marrow else 0.002, 0.5),
              0.55, 0.42, {"CD45": 3.55}, background=2.5),
        Cells("erythroblasts", None, about(0.04 if marrow else 0.001, 0.6), 0.22, 0.05,
              {"CD45": 2.3}),
    ]
    # fmt: on
    return scaled([individual(population, rng) for population in cells], 1)


def haematogones(share: float) -> Cells:
    return Cells("haematogones", "B", share, 0.27, 0.06, _PRECURSOR)


def polyclonal_b_cells(share: float, rng: np.random.Generator) -> list[Cells]:
    kappa = rng.beta(48, 32)
    subsets = zip(rng.dirichlet([7, 3.5, 1.4]), _B_SUBSETS.items(), strict=True)
    return [
        lymphocytes(
            f"{subset} B cells", "B", share * part * chain_part, **levels, **{chain: POSITIVE}
        )
        for part, (subset, levels) in subsets
        for chain, chain_part in (("Kappa", kappa), ("Lambda", 1 - kappa))
    ]


def debris(share: float, rng: np.random.Generator) -> Cells:
    fragments = Cells(
        "debris", None, share, 0.11, 0.06, {"CD45": 2.5}, 2.2, spread=0.45, scatter_spread=0.22
    )
    return individual(fragments, rng)


def individual(cells: Cells, rng: np.random.Generator) -> Cells:
    offsets = rng.normal(0, 0.06, len(cells.levels))
    return replace(
        cells,
        forward=cells.forward * rng.lognormal(0, 0.04),
        side=cells.side * rng.lognormal(0, 0.05),
        levels={m: level + x for (m, level), x in zip(cells.levels.items(), offsets, strict=True)},
    )


def scaled(cells: list[Cells], total: float) -> list[Cells]:
    """The same populations in the same proportions, with shares that add up to `total`."""
    factor = total / sum(population.share for population in cells)
    return [replace(population, share=population.share * factor) for population in cells]

"""The clones of each lymphoma: usual phenotypes, their exceptions, and the range of sizes."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from hemastream.errors import InputError
from hemastream.flow.simulation.cells import (
    BRIGHT,
    DIM,
    NEGATIVE,
    POSITIVE,
    Cells,
    normal_cells,
    scaled,
)

B_CLONE = "B-cell clone"
SMALLEST_CLONE, LARGEST_CLONE = 0.002, 0.85
_BETWEEN_PATIENTS = 0.18
_MODERATE = (DIM + POSITIVE) / 2
_STRONG = (POSITIVE + BRIGHT) / 2

Expression = tuple[float, float]
"""The share of patients whose clone has an antigen, and its level when it does."""


@dataclass(frozen=True)
class Lymphoma:
    size: float
    """The median share of events."""
    size_spread: float
    """Its standard deviation, in log odds."""
    kappa: float
    light_chain: Expression
    antigens: Mapping[str, Expression]
    forward: float = 0.31
    side: float = 0.08


# fmt: off
_CLL = Lymphoma(0.45, 1.0, 0.6, (0.9, DIM), forward=0.28, side=0.07, antigens={
    "CD19": (1, 3.85), "CD20": (1, 3.45), "CD5": (0.97, 3.8), "CD23": (0.95, 3.8),
    "FMC7": (0.15, DIM), "CD79b": (0.6, 2.9), "IgM": (0.7, 2.95), "CD22": (0.85, DIM),
    "CD11c": (0.4, DIM), "CD25": (0.6, DIM), "CD38": (0.35, _MODERATE), "CD10": (0.01, DIM),
})
_PL = Lymphoma(0.45, 1.1, 0.6, (0.95, _MODERATE), forward=0.34, antigens={
    "CD19": (1, 3.9), "CD20": (1, 3.85), "CD5": (0.8, 3.75), "CD23": (0.7, _MODERATE),
    "FMC7": (0.55, 3.4), "CD79b": (0.9, 3.4), "IgM": (0.85, 3.4), "CD22": (1, 3.45),
    "CD11c": (0.4, 3.3), "CD25": (0.5, DIM), "CD38": (0.5, _MODERATE),
})
_MCL = Lymphoma(0.15, 1.6, 0.45, (1, _STRONG), antigens={
    "CD19": (1, 3.85), "CD20": (1, 4.35), "CD5": (0.92, 3.8), "CD23": (0.13, DIM),
    "FMC7": (0.95, 3.75), "CD79b": (0.95, 4.1), "IgM": (0.95, _STRONG), "CD22": (1, 3.75),
    "CD11c": (0.13, 2.9), "CD25": (0.6, DIM), "CD38": (0.83, 3.7), "CD10": (0.08, DIM),
})
_MZL = Lymphoma(0.12, 1.5, 0.6, (1, POSITIVE), forward=0.34, side=0.09, antigens={
    "CD19": (1, 4.1), "CD20": (1, 4.45), "CD5": (0.17, DIM), "CD23": (0.3, DIM),
    "FMC7": (0.9, POSITIVE), "CD79b": (0.97, POSITIVE), "IgM": (0.9, 3.85), "CD22": (1, 4.05),
    "CD11c": (0.55, _MODERATE), "CD25": (0.25, DIM), "CD38": (0.3, DIM), "CD10": (0.03, DIM),
    "CD103": (0.08, DIM),
})
_LPL = Lymphoma(0.09, 1.4, 0.72, (1, POSITIVE), antigens={
    "CD19": (1, 3.85), "CD20": (0.98, 4.2), "CD5": (0.14, DIM), "CD23": (0.33, DIM),
    "FMC7": (0.76, _MODERATE), "CD79b": (0.97, POSITIVE), "IgM": (0.95, 4.15), "CD22": (1, 3.4),
    "CD11c": (0.15, DIM), "CD25": (0.86, 3.35), "CD38": (0.56, 3.4), "CD10": (0.06, DIM),
})
_FL = Lymphoma(0.07, 1.7, 0.6, (0.93, POSITIVE), forward=0.29, antigens={
    "CD19": (1, 3.6), "CD20": (1, 4.35), "CD5": (0.03, DIM), "CD23": (0.3, DIM),
    "FMC7": (0.9, 3.8), "CD79b": (0.9, POSITIVE), "IgM": (0.55, 3.75), "CD22": (1, 3.75),
    "CD11c": (0.05, DIM), "CD25": (0.15, DIM), "CD38": (0.8, _MODERATE), "CD10": (0.85, 3.65),
})
_HCL = Lymphoma(0.04, 1.4, 0.55, (1, _STRONG), forward=0.44, side=0.15, antigens={
    "CD19": (1, 4.35), "CD20": (1, 4.75), "CD5": (0.02, DIM), "CD23": (0.2, DIM),
    "FMC7": (0.9, 4.1), "CD79b": (0.85, 3.85), "IgM": (0.5, 3.8), "CD22": (1, BRIGHT),
    "CD11c": (0.99, BRIGHT), "CD25": (0.97, 3.85), "CD38": (0.14, DIM), "CD10": (0.12, 3.4),
    "CD103": (0.96, 3.8),
})
# fmt: on

_LYMPHOMAS = {
    "CLL": _CLL,
    "MBL": replace(_CLL, size=0.05, size_spread=1.2),
    "PL": _PL,
    "HCL": _HCL,
    "MCL": _MCL,
    "MZL": _MZL,
    "LPL": _LPL,
    "FL": _FL,
}
DIAGNOSES = ("normal", *_LYMPHOMAS)


def patient_cells(diagnosis: str, rng: np.random.Generator) -> list[Cells]:
    """One patient's populations, with shares that add up to one."""
    if diagnosis not in DIAGNOSES:
        raise InputError(f"Cannot simulate {diagnosis!r}: choose from {', '.join(DIAGNOSES)}.")
    cells = normal_cells(rng)
    if diagnosis == "normal":
        return cells
    lymphoma = _LYMPHOMAS[diagnosis]
    if diagnosis == "MBL" and rng.random() < 0.1:
        lymphoma = replace(_PL, size=lymphoma.size, size_spread=lymphoma.size_spread)
    odds = lymphoma.size / (1 - lymphoma.size) * rng.lognormal(0, lymphoma.size_spread)
    size = min(max(odds / (1 + odds), SMALLEST_CLONE), LARGEST_CLONE)
    displaced = [_displaced(population, size, rng) for population in cells]
    return [*scaled(displaced, 1 - size), _clone(lymphoma, size, rng)]


def _displaced(cells: Cells, clone: float, rng: np.random.Generator) -> Cells:
    """A large clone crowds out normal B cells more than the other cells."""
    if "CD79b" not in cells.levels:
        return cells
    return replace(cells, share=cells.share * (1 - clone) ** 2 * rng.uniform(0.6, 1))


def draw_levels(antigens: Mapping[str, Expression], rng: np.random.Generator) -> dict[str, float]:
    return {
        marker: rng.normal(level, _BETWEEN_PATIENTS) if rng.random() < frequency else NEGATIVE
        for marker, (frequency, level) in antigens.items()
    }


def _clone(lymphoma: Lymphoma, size: float, rng: np.random.Generator) -> Cells:
    chain = "Kappa" if rng.random() < lymphoma.kappa else "Lambda"
    antigens = {**lymphoma.antigens, chain: lymphoma.light_chain}
    levels = draw_levels(antigens, rng)
    return Cells(
        B_CLONE,
        "B",
        size,
        lymphoma.forward * rng.lognormal(0, 0.08),
        lymphoma.side * rng.lognormal(0, 0.12),
        {"CD45": rng.normal(4.42, 0.08), "HLA-DR": rng.normal(4.25, 0.2), **levels},
        spread=rng.uniform(0.18, 0.28),
    )

"""What can be added to any case: other malignancies, harmless look-alikes and mishaps."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

from numpy.random import Generator

from hemastream.errors import InputError
from hemastream.flow.simulation.cells import (
    NEGATIVE,
    Cells,
    haematogones,
    individual,
    lymphocytes,
    polyclonal_b_cells,
    scaled,
)
from hemastream.flow.simulation.lymphomas import Expression, draw_levels
from hemastream.flow.simulation.panel import VIABILITY

Additions = Iterable[str] | Mapping[str, float | None]
"""Names, each perhaps with its share, as in `["t_lgl", "dead_cells=0.2"]` or `{"t_lgl": 0.1}`."""

DEAD_CELLS, STRAY_TUBE = "dead_cells", "stray_tube"
T_CLONE, BLASTS = "T-cell clone", "leukaemic blasts"
_MOST_ADDED = 0.95

# fmt: off
_T_CELL = {"CD3": 4.25, "CD5": 4.25, "CD7": 4.0, "CD2": 4.1, "CD43": 4.2, "CD81": 3.9}
_MYELOBLAST: dict[str, Expression] = {
    "CD34": (0.75, 4.1), "CD117": (0.85, 3.8), "CD13": (0.9, 3.8), "CD33": (0.9, 3.9),
    "HLA-DR": (0.85, 4.1), "CD38": (0.9, 3.8), "CD123": (0.8, 3.4), "CD43": (1, 4.2),
    "CD7": (0.25, 3.5), "CD56": (0.15, 3.5), "CD4": (0.3, 3.0), "CD11c": (0.4, 3.2),
    "CD200": (0.5, 3.3), "CD81": (0.7, 3.5),
}
_LYMPHOBLAST: dict[str, Expression] = {
    "CD19": (1, 3.9), "CD10": (0.9, 4.5), "CD34": (0.75, 4.0), "CD22": (0.95, 3.4),
    "CD20": (0.35, 3.3), "CD38": (0.95, 3.6), "HLA-DR": (1, 4.3), "CD43": (0.9, 3.9),
    "CD81": (1, 3.5), "CD200": (0.9, 3.7), "CD123": (0.6, 3.3), "CD13": (0.25, 3.2),
}
# fmt: on


def _myeloid_blasts(rng: Generator) -> list[Cells]:
    levels = {"CD45": rng.normal(3.7, 0.12), **draw_levels(_MYELOBLAST, rng)}
    forward, side = rng.uniform(0.38, 0.5), rng.uniform(0.09, 0.15)
    return [Cells(BLASTS, "blasts", 1, forward, side, levels, background=2.25, spread=0.22)]


def _b_lymphoblasts(rng: Generator) -> list[Cells]:
    levels = {"CD45": rng.uniform(2.9, 3.8), **draw_levels(_LYMPHOBLAST, rng)}
    forward, side = rng.uniform(0.3, 0.39), rng.uniform(0.06, 0.09)
    return [Cells(BLASTS, "blasts", 1, forward, side, levels, spread=0.22)]


def _t_clone(subset: str, antigen: str, change: str, rng: Generator) -> list[Cells]:
    level = NEGATIVE if change == "lost" else _T_CELL[antigen] - rng.uniform(0.6, 0.9)
    return [lymphocytes(T_CLONE, "T", 1, **_T_CELL | {subset: 4.25, antigen: level})]


def _t_lgl(rng: Generator) -> list[Cells]:
    """Large granular lymphocytes: CD8 and CD57, with little CD5 and CD7."""
    antigens = {"CD5": (0.7, 3.25), "CD7": (0.85, 3.4), "CD57": (0.95, 4.1), "CD16": (0.8, 3.5)}
    levels = _T_CELL | {"CD8": 4.25} | draw_levels(antigens | {"CD56": (0.25, 3.4)}, rng)
    return [replace(lymphocytes(T_CLONE, "T", 1, **levels), forward=0.33, side=0.095)]


def _activated_cd8(_: Generator) -> list[Cells]:
    """As in a viral infection, which dims CD5 and CD7 a little."""
    levels = _T_CELL | {"CD8": 4.35, "CD38": 4.3, "HLA-DR": 3.9, "CD5": 4.0, "CD7": 3.75}
    cells = lymphocytes("activated CD8 T cells", "T", 1, **levels)
    return [replace(cells, forward=0.36, side=0.095, spread=0.23)]


def _gamma_delta(_: Generator) -> list[Cells]:
    levels = _T_CELL | {"CD3": 4.45, "TCRgd": 3.9, "CD5": 3.85, "CD56": 2.8}
    return [
        lymphocytes("gamma-delta T cells", "T", 0.75, **levels),
        lymphocytes("gamma-delta T cells", "T", 0.25, **levels | {"CD8": 3.4, "CD5": 3.3}),
    ]


def _haematogones(_: Generator) -> list[Cells]:
    """Three stages of maturation, which is what tells them from lymphoblasts."""
    usual = haematogones(0.65)
    early = {"CD45": 3.5, "CD34": 3.9, "CD10": 4.4, "CD19": 3.6}
    late = {"CD45": 4.15, "CD10": 3.6, "CD20": 4.0, "CD19": 3.9, "CD38": 4.2, "IgM": 3.5}
    return [
        replace(usual, share=0.12, levels={**usual.levels, **early}),
        replace(usual, levels={**usual.levels, "CD20": 2.8}),
        *(
            replace(usual, share=share, levels={**usual.levels, **late, chain: 3.5})
            for chain, share in (("Kappa", 0.14), ("Lambda", 0.09))
        ),
    ]


def _nk_cells(_: Generator) -> list[Cells]:
    return [lymphocytes("NK cells", "NK", 1, CD56=3.8, CD38=3.7, CD11c=3.1, CD8=2.8)]


@dataclass(frozen=True)
class _Addition:
    cells: Callable[[Generator], list[Cells]]
    shares: tuple[float, float]
    """The range that a share is drawn from, when none is given."""


_BLASTS = {"myeloid_blasts": _myeloid_blasts, "b_lymphoblasts": _b_lymphoblasts}
_T_CLONES: dict[str, Callable[[Generator], list[Cells]]] = {
    f"{subset}_clone_{antigen}_{change}".lower(): partial(_t_clone, subset, antigen, change)
    for subset in ("CD4", "CD8")
    for antigen in ("CD3", "CD5", "CD7")
    for change in ("lost", "dim")
} | {"t_lgl": _t_lgl}
_REACTIVE = {
    "activated_cd8": _Addition(_activated_cd8, (0.1, 0.35)),
    "gamma_delta": _Addition(_gamma_delta, (0.03, 0.1)),
    "nk_cells": _Addition(_nk_cells, (0.06, 0.2)),
    "polyclonal_b": _Addition(partial(polyclonal_b_cells, 1), (0.06, 0.2)),
    "haematogones": _Addition(_haematogones, (0.03, 0.1)),
}
_POPULATIONS = {
    **{name: _Addition(cells, (0.05, 0.12)) for name, cells in _BLASTS.items()},
    **{name: _Addition(cells, (0.1, 0.35)) for name, cells in _T_CLONES.items()},
    **_REACTIVE,
}
FAMILIES = {"blasts": tuple(_BLASTS), "t_clone": tuple(_T_CLONES), "reactive": tuple(_REACTIVE)}
"""Adding a family adds one of its members, at random."""
ADDITIONS = (*FAMILIES, *_POPULATIONS, DEAD_CELLS, STRAY_TUBE)


def as_additions(add: Additions) -> dict[str, float | None]:
    """The share asked of each addition, or None for a usual one."""
    asked = dict(add) if isinstance(add, Mapping) else dict(map(_parse, add))
    for name, share in asked.items():
        if name not in ADDITIONS:
            raise InputError(f"Cannot add {name!r}: choose from {', '.join(ADDITIONS)}.")
        if share is not None and name == STRAY_TUBE:
            raise InputError(f"{STRAY_TUBE} takes no share.")
        if share is not None and not 0 < share <= _MOST_ADDED:
            raise InputError(f"The share of {name} must be above 0 and at most {_MOST_ADDED}.")
    if sum(share or 0 for name, share in asked.items() if name != DEAD_CELLS) > _MOST_ADDED:
        raise InputError(f"The added cells may make up at most {_MOST_ADDED} of a sample.")
    return asked


def _parse(text: str) -> tuple[str, float | None]:
    name, has_share, share = text.partition("=")
    try:
        return name.strip().lower().replace("-", "_"), float(share) if has_share else None
    except ValueError:
        raise InputError(f"Cannot add {text!r}: write a share as in blasts=0.2.") from None


def added_cells(add: Mapping[str, float | None], rng: Generator) -> dict[str, list[Cells]]:
    """The living cells of each addition, as shares of the leucocytes."""
    added: dict[str, list[Cells]] = {}
    for asked, share in sorted(add.items()):
        name = str(rng.choice(FAMILIES[asked])) if asked in FAMILIES else asked
        if addition := _POPULATIONS.get(name):
            cells = [individual(population, rng) for population in addition.cells(rng)]
            added[name] = added.get(name, []) + scaled(
                cells, share or rng.uniform(*addition.shares)
            )
    if sum(population.share for cells in added.values() for population in cells) >= 1:
        raise InputError("The added cells leave room for no others. Give them smaller shares.")
    return added


def minor_subsets(cells: list[Cells], rng: Generator) -> list[Cells]:
    """Small subsets of healthy people that a careless gate takes for disease."""
    t_cells = sum(population.share for population in cells if population.lineage == "T")
    immature = sum(c.share for c in cells if c.name == "immature granulocytes")
    progenitor = {"CD45": 3.7, "CD34": 4.1, "CD117": 3.8, "CD38": 3.9, "HLA-DR": 4.0, "CD13": 3.6}
    memory = _T_CELL | {"CD4": 4.2, "CD7": 2.5}
    subsets = [
        *scaled(_gamma_delta(rng), t_cells * 0.035 * rng.lognormal(0, 0.6)),
        lymphocytes("CD7-negative T cells", "T", t_cells * 0.05 * rng.lognormal(0, 0.45), **memory),
        Cells("progenitors", "blasts", immature * rng.uniform(0.06, 0.16), 0.42, 0.11, progenitor),
    ]
    return [individual(population, rng) for population in subsets]


def dead(cells: Cells) -> Cells:
    """Dead cells shrink, lose some antigen, take up the viability dye and bind any antibody."""
    return replace(
        cells,
        name="dead cells",
        lineage=None,
        forward=cells.forward * 0.65,
        side=cells.side * 1.2,
        levels={marker: level - 0.25 for marker, level in cells.levels.items()} | {VIABILITY: 4.4},
        background=max(cells.background, 2.9),
        scatter_spread=0.11,
        stickiness=0.28,
    )

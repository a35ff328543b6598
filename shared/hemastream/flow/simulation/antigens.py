"""The antigens that the default panel lacks.

They are drawn from a generator of their own, so that adding one changes no default case.
"""

from dataclasses import replace

import numpy as np

from hemastream.flow.simulation.cells import DIM, Cells
from hemastream.flow.simulation.lymphomas import B_CLONE, Expression, draw_levels

_T_CELL = {"CD2": 4.1, "CD7": 4.0, "CD43": 4.2, "CD81": 3.9, "CD27": 3.9}
_B_CELL = {"CD200": 3.55, "CD81": 3.9, "IgD": 4.0}
# fmt: off
_NORMAL = {
    "neutrophils": {"CD16": 4.6, "CD13": 4.0, "CD33": 3.3, "CD43": 4.2},
    "eosinophils": {"CD13": 3.6, "CD33": 3.2, "CD43": 4.1, "CD81": 3.8},
    "basophils": {"CD13": 3.8, "CD33": 3.6, "CD123": 4.4, "CD43": 4.3},
    "immature granulocytes": {"CD16": 3.0, "CD13": 3.3, "CD33": 3.7, "CD43": 4.2},
    "monocytes": {"CD14": 4.4, "CD13": 4.1, "CD33": 4.4, "CD43": 4.2, "CD81": 3.8, "CD123": 3.0},
    "CD4 T cells": _T_CELL,
    "regulatory T cells": _T_CELL | {"CD7": 3.75},
    "CD8 T cells": _T_CELL | {"CD7": 4.1},
    "CD56 T cells": _T_CELL | {"CD7": 3.8, "CD57": 4.0, "CD27": 2.5},
    "NK cells": {"CD2": 3.7, "CD7": 4.25, "CD16": 4.1, "CD57": 3.5, "CD43": 4.3, "CD81": 3.6},
    "naive B cells": _B_CELL,
    "memory B cells": _B_CELL | {"CD200": 3.2, "CD27": 3.7, "IgD": 3.0},
    "transitional B cells": _B_CELL | {"CD81": 4.1},
    "haematogones": {"CD81": 4.4, "CD43": 3.7, "CD200": 3.1},
    "plasma cells": {"CD27": 4.4, "CD43": 4.3, "CD81": 4.0},
}
_CLL: dict[str, Expression] = {
    "CD200": (0.97, 4.05), "CD43": (0.95, 3.8), "CD81": (0.8, 3.0), "CD27": (0.97, 3.8),
    "IgD": (0.7, DIM),
}
_CLONES: dict[str, dict[str, Expression]] = {
    "CLL": _CLL,
    "MBL": _CLL,
    "PL": _CLL | {"CD200": (0.75, 3.8), "CD43": (0.7, 3.7), "CD81": (0.9, 3.4)},
    "MCL": {"CD200": (0.08, DIM), "CD43": (0.75, 3.5), "CD81": (1, 3.9), "CD27": (0.8, 3.6),
            "IgD": (0.85, 3.7)},
    "MZL": {"CD200": (0.5, DIM), "CD43": (0.2, 3.3), "CD81": (1, 3.8), "CD27": (0.75, 3.6),
            "IgD": (0.6, 3.4)},
    "LPL": {"CD200": (0.75, 3.45), "CD43": (0.12, 3.3), "CD81": (1, 3.8), "CD27": (0.65, 3.5),
            "IgD": (0.4, DIM)},
    "FL": {"CD200": (0.4, 3.0), "CD43": (0.04, DIM), "CD81": (1, 4.1), "CD27": (0.6, 3.4),
           "IgD": (0.25, 3.4)},
    "HCL": {"CD200": (0.97, 4.4), "CD43": (0.2, DIM), "CD81": (0.9, 3.5), "CD27": (0.1, DIM),
            "IgD": (0.4, 3.5), "CD123": (0.95, 3.7)},
}
# fmt: on


def with_further_antigens(cells: Cells, diagnosis: str, rng: np.random.Generator) -> Cells:
    if cells.name == B_CLONE:
        further = draw_levels(_CLONES[diagnosis], rng)
    else:
        usual = _NORMAL.get(cells.name, {})
        further = {marker: rng.normal(level, 0.06) for marker, level in usual.items()}
    return replace(cells, levels={**further, **cells.levels})

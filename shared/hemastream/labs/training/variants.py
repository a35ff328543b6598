"""The same patient as another laboratory might report them.

Both sides of every question get the same treatment, so that neither an analyser's habits nor a
missing test can give away which hospital, and hence which answer, a row came from.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.labs.rules.decisions import Labels
from hemastream.labs.values import COLUMNS, COUNTS, INDEX, PERCENTAGES, complete_differential

Variant = Callable[[Floats], Floats]


def without(*names: str) -> Variant:
    def variant(patients: Floats) -> Floats:
        changed = patients.copy()
        changed[:, [INDEX[name] for name in names]] = np.nan
        return changed

    return variant


def blasts_counted_as(cell: str) -> Variant:
    """An analyser that has no class for blasts puts them with the cells they resemble."""

    def variant(patients: Floats) -> Floats:
        changed = without(f"{cell}_percent", *_SEEN)(patients)
        left_over = patients[:, INDEX["WBC_G_L"]] - patients[:, COUNTS].sum(axis=1)
        changed[:, INDEX[f"{cell}_G_L"]] += np.fmax(left_over - 1e-9, 0)
        complete_differential(changed)
        return changed

    return variant


_SEEN = ("Blasts_percent", "Promyelocytes_percent", "Blasts_G_L", "Promyelocytes_G_L", "Auer_rods")
_MONOCYTES = ("Monocytes_G_L", "Monocytes_percent")
_DIFFERENTIAL = (
    *("ANC_G_L", "ANC_percent", "Lymphocytes_G_L", "Lymphocytes_percent"),
    *(*_MONOCYTES, *_SEEN),
)
_PT = ("PT_percent", "PT_s", "INR")
without_coagulation = without("Fibrinogen_g_L", "No_clot", *_PT)
_without_differential = without(*_DIFFERENTIAL)
_BLOOD_COUNT = ("age", "WBC_G_L", "Hb_g_L", "MCV_fL", "MCHC_g_L", "Platelets_G_L")

PARTIAL_PANELS: dict[str, Variant] = {
    "count only": without(*(name for name in COLUMNS if name not in _BLOOD_COUNT)),
    "no differential": _without_differential,
    "no coagulation": without_coagulation,
}

# Each with the share of training copies that it is applied to.
VARIANTS: dict[str, tuple[Variant, float]] = {
    "blasts counted as neutrophils": (blasts_counted_as("ANC"), 0.06),
    "blasts counted as monocytes": (blasts_counted_as("Monocytes"), 0.06),
    "blasts counted as lymphocytes": (blasts_counted_as("Lymphocytes"), 0.02),
    "no differential": (_without_differential, 0.1),
    "no monocytes": (without(*_MONOCYTES), 0.08),
    "no WBC or differential": (without("WBC_G_L", *_DIFFERENTIAL), 0.015),
    "no platelets": (without("Platelets_G_L"), 0.03),
    "no red cell indices": (without("MCV_fL", "MCHC_g_L"), 0.05),
    "no fibrinogen": (without("Fibrinogen_g_L"), 0.15),
    "no PT": (without(*_PT), 0.08),
    "no coagulation": (without_coagulation, 0.02),
    "no LDH": (without("LDH_UI_L"), 0.2),
    "no age": (without("age"), 0.1),
}

# Standard deviations of the logarithm: between analysers, reagents and one day and the next.
_SCATTER = {
    "age": 0.12,
    "MCV_fL": 0.03,
    "MCHC_g_L": 0.018,
    "ANC_G_L": 0.19,
    "Lymphocytes_G_L": 0.19,
    "Monocytes_G_L": 0.22,
    "Platelets_G_L": 0.37,
    "PT_percent": 0.12,
    "Fibrinogen_g_L": 0.15,
    "LDH_UI_L": 0.3,
}
_WHITE_CELL_SCATTER = 0.3


def varied_copies(patients: Floats, copies: int, rng: np.random.Generator) -> Floats:
    rows = np.repeat(patients, copies, axis=0)
    rows[:, [INDEX["WBC_G_L"], *COUNTS]] *= rng.lognormal(0, _WHITE_CELL_SCATTER, (len(rows), 1))
    for name, scatter in _SCATTER.items():
        rows[:, INDEX[name]] *= rng.lognormal(0, scatter, len(rows))
    rows[:, PERCENTAGES] = np.nan
    for variant, share in VARIANTS.values():
        chosen = rng.random(len(rows)) < share
        rows[chosen] = variant(rows[chosen])
    return rows


Actions = Callable[[Floats], Labels]


class Tally(NamedTuple):
    panel: str
    is_apl: bool
    """It counts patients with APL, or else controls."""
    urgent: bool
    """It counts only the actions that go to a doctor."""
    flags: Mask

    @property
    def counted(self) -> str:
        who = "APL" if self.is_apl else "controls"
        return f"{who} with {'a doctor called' if self.urgent else 'any action'}"


def reaches_a_doctor(actions: Labels) -> Mask:
    return ~np.isin(actions, ("none", "review_smear"))


def tallies(actions_of: Actions, values: Floats, *, is_apl: bool) -> Iterator[Tally]:
    """Two for each partial panel of these cleaned rows."""
    for panel, variant in PARTIAL_PANELS.items():
        actions = actions_of(variant(values))
        yield Tally(panel, is_apl, False, actions != "none")
        yield Tally(panel, is_apl, True, reaches_a_doctor(actions))

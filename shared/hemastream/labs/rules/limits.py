"""The clinical limits that choose no action: they decide what is said of a patient.

Units are as in `table`. Each is Hemastream's own choice unless it names a source.
"""

from collections.abc import Callable
from typing import NamedTuple

# APL is "unlikely" only if no rule applies, the alert score is below the model's `doubt`
# threshold, and all three of these hold.
ESSENTIAL = ("WBC_G_L", "Platelets_G_L", "Fibrinogen_g_L", "PT_percent")
"""These are known."""
UNLIKELY_ABOVE_FIBRINOGEN = 1.5
"""This much is too little for an action by itself, but enough not to exclude APL."""
UNLIKELY_UP_TO_IMMATURE_PERCENT = 0

UNREMARKABLE = {
    "WBC_G_L": (3.5, 15),
    "Hb_g_L": (100, 270),
    "ANC_G_L": (1.5, 20),
    "Monocytes_G_L": (0.1, 3),
    "Blasts_percent": (0, 0),
    "Promyelocytes_percent": (0, 0),
    "Platelets_G_L": (150, 1000),
    "Fibrinogen_g_L": (2, 20),
    "PT_percent": (70, 200),
}
"""A value outside its inclusive range is listed as abnormal. These are no reference ranges."""

OUTRANK_THE_PROBABILITIES = ("Promyelocytes_percent", "Auer_rods")
"""If one is seen on the smear, which AIPAL does not use."""


class BloodCount(NamedTuple):
    wbc: float
    platelets: float
    anc: float
    anc_percent: float


STUDY_SIGNS: dict[str, Callable[[BloodCount], bool]] = {
    "WBC above 20 with neutrophils above 20%": lambda c: c.wbc > 20 and c.anc_percent > 20,
    "neutrophils above 80% or 20.5 ×10⁹/L": lambda c: c.anc_percent > 80 or c.anc > 20.5,
    "WBC of 12 to 18 with platelets above 150": lambda c: 12 <= c.wbc <= 18 and c.platelets > 150,
    "WBC below 3 with neutrophils above 50%": lambda c: c.wbc < 3 and c.anc_percent > 50,
    "neutrophils below 1 with platelets above 150": lambda c: c.anc < 1 and c.platelets > 150,
}
"""The international AIPAL study's signs against leukaemia. Some APL show them: they only note."""

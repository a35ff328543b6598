"""The unit of a table's column whose heading names none, if the values leave only one."""

from collections.abc import Mapping
from math import inf, nan

import numpy as np

from hemastream.arrays import Floats, Mask
from hemastream.labs.intake.vocabulary.spellings import NamedTest
from hemastream.labs.intake.vocabulary.units import conversion

# Where each unit puts a column's median, and no other unit in common use does.
_MEDIANS: dict[str, dict[str, tuple[float, float]]] = {
    "age": {"years": (0, inf)},
    "WBC": {"G/L": (0, 99.9), "/uL": (1000, inf)},
    "Platelets": {"G/L": (0, 999), "/uL": (5000, inf)},
    "Hb": {"g/dL": (12, 25), "g/L": (26, 270)},
    "INR": {"INR": (0, inf)},
    "MCV": {"fL": (0, inf)},
    "MCHC": {"g/L": (26, 500)},
    "Fibrinogen": {"g/L": (0, 9.9), "mg/dL": (25, 600)},
    "LDH": {"U/L": (80, inf)},
}
_BY_KIND: dict[str, dict[str, tuple[float, float]]] = {
    "G/L": {"G/L": (0, 9.9), "/uL": (1500, inf)},
    "%": {"%": (2, 200)},
}
# One patient may have a PT of 60 s or of 15%, but not half of a ward.
_WARD_PT: dict[str, tuple[float, float]] = {"s": (9, 18), "%": (55, 130)}
_WARD_ROWS = 5
_LOWEST = {("WBC", "/uL"): 100, ("Platelets", "/uL"): 1000, ("Fibrinogen", "mg/dL"): 10}
_DIFFERENTIAL = ("Neutrophils", "Lymphocytes", "Monocytes")
# With rounding, a differential adds up to this much at most.
MOST_PERCENT = 102
MOST_SHARE_OF_WBC = 1.1


def unit_by_values(named: NamedTest, values: Floats) -> str:
    """Empty if the column's own values do not settle it."""
    known = values[~np.isnan(values)]
    medians = _MEDIANS.get(named.test) or _BY_KIND.get(named.implies, {})
    if named.test == "PT" and not named.implies and known.size >= _WARD_ROWS:
        medians = _WARD_PT
    if not known.size:
        return next(iter(medians), "")  # No value depends on it.
    median = np.sort(known)[known.size // 2]
    # Cells per microlitre come in whole numbers, and the WBC in whole tens.
    step = 10 if named.test == "WBC" and median < 500 else 1
    if "G/L" in medians and median < 1000 and median % step:
        return "G/L"
    if named.test in ("Blasts", "Promyelocytes") and not medians:
        return "" if (known % 1).any() or known.max() > 100 else "%"
    return next((unit for unit, (low, high) in medians.items() if low <= median <= high), "")


def strays(test: str, unit: str, values: Floats) -> Mask:
    """The values that look like another unit than the one inferred, as when sites are pooled."""
    return (values > 0) & (values < _LOWEST.get((test, unit), 0))


def suggests_another_unit(test: str, unit: str, value: float) -> bool:
    """Whether one possible value is rare in its stated unit, and more usual in another."""
    stated, values = conversion(test, unit), np.array([value])
    if test == "PT":
        shortest, longest = _WARD_PT["s"]
        if stated == conversion(test, "INR"):
            return value >= shortest
        return stated == conversion(test, "%") and value <= longest
    for named, small in _LOWEST:
        if named == test and stated == conversion(test, small):
            return bool(strays(test, small, values)[0])
        if named == test and stated and stated.factor == 1:
            return conversion(test, unit_by_values(NamedTest(test), values)) != stated
    return False


def units_by_company(
    doubtful: Mapping[NamedTest, Floats], known: Mapping[str, Floats]
) -> dict[NamedTest, str]:
    """The units of those `doubtful` tests that the `known` quantities of the same rows settle."""
    units = {}
    for named, values in doubtful.items():
        # Whoever gives haemoglobin in mmol/L gives the MCHC so too, at about 21.
        if named.test == "Hb" and _median(values) < 26 <= _median(known.get("MCHC_g_L")):
            units[named] = "g/dL"
        elif named.test in _DIFFERENTIAL and named.implies == "G/L" and "WBC_G_L" in known:
            units[named] = _count_unit(_median(values / known["WBC_G_L"].clip(0.01)))
    cells = [named for named in doubtful if named.test in _DIFFERENTIAL and not named.implies]
    if "WBC_G_L" in known and any(named.test != "Monocytes" for named in cells):
        total = np.sum([doubtful[named] for named in cells], axis=0)
        units |= dict.fromkeys(cells, _differential_unit(total, known["WBC_G_L"]))
    return units


def _count_unit(share_of_wbc: float) -> str:
    if share_of_wbc <= MOST_SHARE_OF_WBC:
        return "G/L"
    return "/uL" if 5 <= share_of_wbc <= 1100 else ""


def _differential_unit(total: Floats, wbc: Floats) -> str:
    """Counts add up to the WBC at most, and percentages to 100."""
    both = np.isfinite(total + wbc)
    total, wbc = total[both], wbc[both]
    # Among many blasts, small percentages would pass for counts.
    if (total <= MOST_SHARE_OF_WBC * wbc).all():
        return "G/L" if ((wbc < 15) & (total > 0.3 * wbc)).any() else ""
    if (total <= MOST_PERCENT).all():
        return "%" if (total > 2 * wbc).mean() >= 0.25 else ""
    return "/uL" if (total <= 1100 * wbc).all() and _median(total) > MOST_PERCENT else ""


def _median(values: Floats | None) -> float:
    return nan if values is None or np.isnan(values).all() else float(np.nanmedian(values))

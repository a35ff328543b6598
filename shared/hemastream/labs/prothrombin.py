"""Prothrombin time as Quick %, from an INR or from seconds.

No formula holds for every reagent, but 1 / Quick is close to linear in both, so each site
fits its own two lines.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import BaseModel, ConfigDict, PositiveFloat

from hemastream.arrays import Floats
from hemastream.errors import InputError
from hemastream.labs.values import INDEX, QUANTITIES

MIN_PAIRS = 20
_HIGHEST_QUICK = 150.0
_FOLDS = 5


class Curve(BaseModel):
    """1 / Quick % = slope × measurement + intercept."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    slope: PositiveFloat
    intercept: float

    def quick(self, measured: ArrayLike) -> Floats:
        """Quick % for one value or many. NaN stays NaN."""
        inverse = self.slope * np.asarray(measured, dtype=float) + self.intercept
        quick: Floats = 1 / np.clip(inverse, 1 / _HIGHEST_QUICK, 1 / QUANTITIES["PT_percent"].low)
        return quick

    def reported_quick(self, measured: ArrayLike) -> Floats:
        return self.quick(measured).round(1)


class Calibration(BaseModel):
    """A site's own curves, as `labs calibrate-pt` prints them."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    inr: Curve | None = None
    seconds: Curve | None = None


def estimate_quick(inr: ArrayLike) -> Floats:
    """Quick % where a site has no calibration. The caller must mark it as estimated."""
    # One analyser's curve (Tongji Hospital). The textbook 100 / INR reads ten points too
    # high between INR 1.2 and 2, which would hide a coagulopathy.
    return Curve.model_construct(slope=0.01654, intercept=-0.00658).quick(inr)


class Fit(NamedTuple):
    curve: Curve
    pairs: int
    error: float
    """Mean absolute error in Quick points, on pairs left out of the fit."""


def fit_curves(specimens: Floats) -> dict[str, Fit]:
    """By the fields of `Calibration`, from rows under `values.COLUMNS`."""
    quick = specimens[:, INDEX["PT_percent"]]
    sources = {"inr": specimens[:, INDEX["INR"]], "seconds": specimens[:, INDEX["PT_s"]]}
    paired = {name: values for name, values in sources.items() if (values * quick > 0).any()}
    if not paired:
        raise InputError("No row pairs 'PT (%)' with 'INR' or with 'PT (s)'.")
    return {name: fit_curve(values, quick) for name, values in paired.items()}


def fit_curve(measured: Floats, quick: Floats) -> Fit:
    """Fit to paired results of the same specimens. Pairs with a NaN are skipped."""
    usable = (measured > 0) & (quick > 0)
    # Many laboratories report everything above 100% as 100%.
    if not (quick > 100).any():
        usable &= quick < 100
    measured, quick = measured[usable], quick[usable]
    if len(quick) < MIN_PAIRS:
        raise InputError(f"A calibration needs {MIN_PAIRS} usable pairs; found {len(quick)}.")
    if (quick < 60).sum() < 3 or (quick > 80).sum() < 3:
        raise InputError("A calibration needs three pairs below 60% and three above 80%.")
    fold = np.argsort(np.argsort(quick, kind="stable")) % _FOLDS
    predicted = np.empty_like(quick)
    for held_out in (fold == number for number in range(_FOLDS)):
        curve = _fit_line(measured[~held_out], quick[~held_out])
        predicted[held_out] = curve.quick(measured[held_out])
    return Fit(_fit_line(measured, quick), len(quick), float(np.abs(predicted - quick).mean()))


def _fit_line(measured: Floats, quick: Floats) -> Curve:
    """Least squares in Quick points, without the pairs that lie far off the curve."""
    order = np.argsort(measured)
    low, high = order[: len(order) // 2], order[-(len(order) // 2) :]
    run, rise = measured[high] - measured[low], 1 / quick[high] - 1 / quick[low]
    slope = np.median(rise[run > 0] / run[run > 0]) if (run > 0).any() else 0.0
    intercept = np.median(1 / quick - slope * measured)
    for _ in range(3):
        if slope <= 0:
            break
        misses = np.abs(Curve(slope=slope, intercept=intercept).quick(measured) - quick)
        near = misses <= max(6 * np.median(misses), 3)
        slope, intercept = np.polyfit(measured[near], 1 / quick[near], 1, w=quick[near] ** 2)
    if slope <= 0:
        raise InputError("Quick % does not fall as the clotting time rises: check the columns.")
    return Curve(slope=float(f"{slope:.6g}"), intercept=float(f"{intercept:.6g}"))

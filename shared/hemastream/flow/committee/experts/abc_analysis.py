"""Computed ABC analysis (Ultsch and Lötsch 2015): the important few and the trivial many."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline

from hemastream.arrays import Floats, Integers


@dataclass(frozen=True)
class AbcSets:
    """Positions in the input, largest value first. A always holds the largest."""

    a: Integers
    b: Integers
    c: Integers
    limits: tuple[float, float, float]
    """The Pareto and break-even points in ascending order, then the end of B, as shares."""


def abc_analysis(values: ArrayLike) -> AbcSets:
    """Split at least one value into three sets. Negative and non-finite values count as 0."""
    cleaned = np.nan_to_num(np.asarray(values, float), posinf=0, neginf=0).clip(min=0)
    order = np.argsort(-cleaned, kind="stable")
    ranked = cleaned[order]
    if ranked[0] == ranked[-1]:
        return AbcSets(order, order[:0], order[:0], (1, 1, 1))
    limits = _limits(ranked)
    end_of_a, _, end_of_b = (ranked[max(round(x * len(ranked)), 1) - 1] for x in limits)
    in_a = (ranked > end_of_a) | (ranked == ranked[0])
    in_c = ranked < end_of_b
    return AbcSets(order[in_a], order[~in_a & ~in_c], order[in_c], limits)


def _limits(ranked: Floats) -> tuple[float, float, float]:
    shares = np.append(0, ranked.cumsum() / ranked.sum())
    points = 101 if len(ranked) <= 100 else 1001
    effort = np.linspace(0, 1, points)
    gain = CubicSpline(np.linspace(0, 1, len(shares)), shares)(effort)
    gain[np.maximum.accumulate(gain >= 1)] = 1

    def nearest_to_full_gain_at(x: float) -> float:
        return float(effort[np.hypot(effort - x, gain - 1).argmin()])

    # The published limits read each grid point's slope slightly to its right.
    slope = CubicSpline(effort, gain)(np.arange(1, points + 1) / points, 1)
    break_even = float(effort[np.abs(slope - 1).argmin()])
    a, b = sorted((nearest_to_full_gain_at(0), break_even))
    return a, b, nearest_to_full_gain_at(b)

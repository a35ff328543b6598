"""Measures of a classifier. A measure that the data cannot give is NaN, never zero."""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np

from hemastream.arrays import Floats, Integers, Mask

FEWEST_IN_CLASS = 10
"""The AIPAL study's minimum for reporting on a diagnosis. The flow report warns below it."""
RESAMPLES = 2000
_Z_95 = 1.959964
_CELLS_AT_ONCE = 2_000_000


class Estimate(NamedTuple):
    """A value and its 95% interval."""

    value: float = nan
    low: float = nan
    high: float = nan


def auroc(positive: Mask, scores: Floats, resamples: int = RESAMPLES, seed: int = 0) -> Estimate:
    """With a percentile bootstrap that resamples positives and negatives separately."""
    if positive.all() or not positive.any():
        return Estimate()
    hits, misses = _runs(positive, scores)
    value = float(_area(hits, misses))
    if not resamples:
        return Estimate(value)
    rng = np.random.default_rng(seed)
    batch = max(1, _CELLS_AT_ONCE // len(hits))
    areas = []
    for done in range(0, resamples, batch):
        size = min(batch, resamples - done)
        drawn = (rng.multinomial(run.sum(), run / run.sum(), size) for run in (hits, misses))
        areas.append(_area(*drawn))
    return Estimate(value, *np.percentile(np.concatenate(areas), [2.5, 97.5]).tolist())


def roc_curve(positive: Mask, scores: Floats) -> tuple[Floats, Floats]:
    """The false and true positive rates at each corner of the curve."""
    hits, misses = (np.append(0, run[::-1]).cumsum() for run in _runs(positive, scores))
    return misses / misses[-1], hits / hits[-1]


def _runs(positive: Mask, scores: Floats) -> tuple[Integers, Integers]:
    """Positives and negatives counted by rising score, with neighbours of one kind merged.

    Patients within a run are interchangeable, so a resample need only draw each run's size.
    """
    distinct, ranks = np.unique(scores, return_inverse=True)
    hits = np.bincount(ranks[positive], minlength=len(distinct))
    misses = np.bincount(ranks[~positive], minlength=len(distinct))
    kind = np.sign(hits) - np.sign(misses)
    starts = np.flatnonzero(np.append(True, kind[1:] != kind[:-1]) | (kind == 0))
    return np.add.reduceat(hits, starts), np.add.reduceat(misses, starts)


def _area(hits: Integers, misses: Integers) -> Floats:
    outranked = misses.cumsum(axis=-1) - misses / 2
    return np.asarray((hits * outranked).sum(axis=-1) / hits.sum(axis=-1) / misses.sum(axis=-1))


def proportion(flags: Mask) -> Estimate:
    """The share that are true, with Wilson's interval, which holds for small counts too."""
    total = len(flags)
    if not total:
        return Estimate()
    share, prior = float(flags.mean()), _Z_95**2 / total
    centre = (share + prior / 2) / (1 + prior)
    reach = _Z_95 * sqrt((share * (1 - share) + prior / 4) / total) / (1 + prior)
    return Estimate(
        share, min(max(centre - reach, 0.0), share), max(min(centre + reach, 1.0), share)
    )


def confusion(truth: Integers, called: Integers, classes: int) -> Integers:
    """Counts, with a row for each true class and a column for each class called."""
    cells = truth.astype(np.intp) * classes + called
    return np.bincount(cells, minlength=classes**2).reshape(classes, classes)


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else nan


def mcc(matrix: Integers) -> float:
    """Matthews' correlation for any number of classes. Always calling one class scores zero."""
    counts = matrix.astype(float)
    total, true, called = counts.sum(), counts.sum(axis=1), counts.sum(axis=0)
    if np.count_nonzero(true) < 2:
        return nan
    spread = sqrt((total**2 - true @ true) * (total**2 - called @ called))
    return float((total * counts.trace() - true @ called) / spread) if spread else 0.0

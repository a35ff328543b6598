"""Limits from a robust normal fit, which a few bad files among the training cases cannot move."""

import numpy as np

from hemastream.arrays import Floats


def upper_limit(values: Floats, chance: float, anchor: float = 0.9) -> Floats:
    """For each column, the value that a new case exceeds with this chance.

    The normal curve runs through the median and the `anchor` quantile, so a skewed measure gets
    the spread of the side that matters. Few cases give wide limits, by Student's t.
    """
    from scipy.special import ndtri, stdtrit

    median, far = np.quantile(values, [0.5, anchor], axis=0)
    # A quantile from one side carries about a third of the information in a standard deviation.
    freedom = max(len(values) // 3, 2)
    limit: Floats = median + (far - median) * stdtrit(freedom, 1 - chance) / ndtri(anchor)
    return limit

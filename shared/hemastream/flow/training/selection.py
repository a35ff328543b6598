"""Chooses the cases to learn from. `classes` is 0 for the controls."""

import numpy as np

from hemastream.arrays import Integers, Mask
from hemastream.flow.cohort import evenly_spaced

_FEWEST_TYPICAL = 8
_CONTROLS_ALWAYS_KEPT = 40


def keep_every_class(typical: Mask, classes: Integers) -> Mask:
    """A class that is small, or mostly atypical and perhaps so by nature, keeps all its cases."""
    left = np.bincount(classes, typical)
    spared = (left < _FEWEST_TYPICAL) | (2 * left < np.bincount(classes))
    kept: Mask = typical | spared[classes]
    return kept


def representatives(classes: Integers, eligible: Mask, most: int) -> list[int]:
    """The largest classes are thinned, evenly through the archive, until the rest fit."""
    members = [np.flatnonzero(eligible & (classes == label)) for label in np.unique(classes)]
    quotas = np.arange(1, most + 1)
    taken = sum(np.minimum(quotas, len(own)) for own in members)
    quota = int(quotas[taken <= most].max())
    return sorted(int(i) for own in members for i in own[evenly_spaced(len(own), quota)])


def half_abnormal(classes: Integers) -> list[int]:
    """With no gate to set their cells aside, the ill must be common, or they seem strange."""
    normal, abnormal = np.flatnonzero(classes == 0), np.flatnonzero(classes)
    kept = normal[evenly_spaced(len(normal), max(len(abnormal), _CONTROLS_ALWAYS_KEPT))]
    return sorted([*kept.tolist(), *abnormal.tolist()])

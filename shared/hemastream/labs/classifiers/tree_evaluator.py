"""A weighted sum of boxes: the one evaluator behind every forest and its SHAP values.

A leaf is a box, with an interval for each feature. For each feature and each stretch between
thresholds we keep the set of boxes that accept such a value, as bits. A patient's boxes are the
intersection of one set per feature. That is a handful of numpy calls whatever the number of trees,
so it is quick for one patient as for many, with nothing to compile.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Floats, Mask

_CELLS_PER_BLOCK = 1 << 18  # Patients × boxes that stay in the processor's cache.
_WORTH_SORTING = 2000


class Boxes(NamedTuple):
    """Boxes × features. A value is inside if low <= value < high."""

    low: Floats
    high: Floats
    accepts_missing: Mask


class BoxSum:
    """For each patient, the sum of the weights (boxes × outputs) of the boxes they are in."""

    def __init__(self, boxes: Boxes, weights: Floats) -> None:
        self._weights = np.ascontiguousarray(weights.T, dtype=np.float32)
        self._features = np.arange(boxes.low.shape[1], dtype=complex)
        edges, members = zip(*map(_members_by_value, *(part.T for part in boxes)), strict=True)
        self._members = np.concatenate(members)
        # Complex numbers sort by their real part first, so one search serves all features.
        self._edges = np.repeat(self._features, [len(each) for each in edges])
        self._edges.imag = np.concatenate(edges)

    def __call__(self, features: Floats) -> Floats:
        keys = np.empty(features.T.shape, dtype=complex)
        keys[:] = self._features[:, None]
        # Both libraries compare in single precision. `fmin` sends NaN to the last set.
        keys.imag = np.fmin(features.T.astype(np.float32), np.inf)
        stretches = self._stretches(keys)
        outputs, boxes = self._weights.shape
        sums = np.empty((len(features), outputs))
        step = max(16, _CELLS_PER_BLOCK // boxes)
        for start in range(0, len(features), step):
            sets = self._members.take(stretches[:, start : start + step], axis=0)
            inside = np.unpackbits(np.bitwise_and.reduce(sets), axis=1, count=boxes)
            sums[start : start + step] = inside.astype(np.float32) @ self._weights.T
        return sums

    def _stretches(self, keys: NDArray[np.complex128]) -> NDArray[np.intp]:
        """The last edge at or below each key."""
        if keys.shape[1] < _WORTH_SORTING:
            return self._edges.searchsorted(keys, side="right") - 1
        # Among many patients it is quicker to sort them, and to search for the few edges.
        order = keys.imag.astype(np.float32).argsort()
        order += np.arange(0, keys.size, keys.shape[1])[:, None]
        starts = keys.take(order.ravel()).searchsorted(self._edges)
        stretches = np.empty(keys.size, dtype=np.intp)
        stretches[order.ravel()] = np.arange(len(starts)).repeat(np.diff(starts, append=keys.size))
        return stretches.reshape(keys.shape)


def _members_by_value(
    low: Floats, high: Floats, accepts_missing: Mask
) -> tuple[Floats, NDArray[np.uint8]]:
    """One feature's edges, and the boxes that accept values from each edge to the next."""
    high = np.maximum(low, high)
    edges = np.unique(np.concatenate([low, high, [-np.inf, np.inf]]))
    box = np.arange(len(low))
    byte, bit = box // 8, (128 >> box % 8).astype(np.uint8)
    changes = np.zeros((len(edges), byte[-1] + 1), dtype=np.uint8)
    for bound in (low, high):
        np.bitwise_xor.at(changes, (edges.searchsorted(bound), byte), bit)
    members = np.bitwise_xor.accumulate(changes)
    members[-1] = np.packbits(accepts_missing)
    return edges, members

"""Sums over boxes: the evaluator behind every forest and its SHAP values.

A leaf is a box, with an interval for each feature. For each feature and each stretch between
thresholds we keep the set of boxes that accept such a value, as bits. A patient's boxes are the
intersection of one set per feature. That is a handful of numpy calls whatever the number of trees,
so it is quick for one patient as for many, with nothing to compile.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hemastream.arrays import Floats, Mask

_BOXES_PER_BLOCK = 1 << 19  # Patients × boxes that stay in the processor's cache.
_WORTH_SORTING = 1000

Places = NDArray[np.intp]


class Boxes(NamedTuple):
    """Boxes × features. A value is inside if low <= value < high."""

    low: Floats
    high: Floats
    accepts_missing: Mask


class BoxSum:
    """For each patient, the sum of the weights (boxes × outputs) of the boxes they are in."""

    def __init__(self, boxes: Boxes, weights: Floats) -> None:
        # In single precision a patient's rounded sums would depend on the size of the batch.
        self._weights = weights
        self._finder = _BoxFinder(boxes, np.arange(len(weights)))

    def __call__(self, features: Floats) -> Floats:
        boxes, outputs = self._weights.shape
        sums = np.empty((len(features), outputs))
        for rows, bits in self._finder.in_blocks(features):
            inside = np.unpackbits(bits.view(np.uint8), axis=1, count=boxes, bitorder="little")
            sums[rows] = inside.astype(float) @ self._weights
        return sums


class LeafSum:
    """The same for the leaves of trees, where a patient is in just one box of each tree.

    No two trees share a word of bits. So a word has one bit set at most, and its leaf is looked
    up rather than multiplied out.
    """

    def __init__(self, leaves: Boxes, values: Floats, trees: Places, outputs: Floats) -> None:
        """Each leaf has a value and a tree, in rising order. `outputs` is trees × outputs."""
        sizes = np.bincount(trees, minlength=len(outputs))
        bits = next((each for each in (8, 16) if sizes.max(initial=0) <= each), 32)
        words = -(-sizes // bits)
        within = np.arange(len(trees)) - (sizes.cumsum() - sizes)[trees]
        word, bit = (words.cumsum() - words)[trees] + within // bits, within % bits
        self._finder = _BoxFinder(leaves, word * bits + bit)
        self._word_type = np.dtype(f"<u{bits // 8}")
        self._outputs = outputs.repeat(words, axis=0)
        # Each word has one more place than bits, which stays 0, for when no bit is set.
        self._starts = np.arange(words.sum()) * (bits + 1)
        self._values = np.zeros(words.sum() * (bits + 1))
        self._values[self._starts[word] + bit] = values

    def __call__(self, features: Floats) -> Floats:
        sums = np.empty((len(features), self._outputs.shape[1]))
        for rows, bits in self._finder.in_blocks(features):
            words = bits.view(self._word_type)[:, : len(self._starts)]
            bits_below = np.bitwise_count(words - 1)
            sums[rows] = self._values.take(self._starts + bits_below) @ self._outputs
        return sums


class _BoxFinder:
    """Which boxes each patient is in, as a row of bits in which each box has the place given."""

    def __init__(self, boxes: Boxes, places: Places) -> None:
        self._edges = [_edges_of(*bounds) for bounds in zip(boxes.low.T, boxes.high.T, strict=True)]
        counts = [len(each) for each in self._edges]
        self._firsts = np.cumsum([0, *counts[:-1]])
        self._sets = np.zeros((sum(counts), places.max(initial=0) // 64 + 1), dtype="<u8")
        for feature, sets in enumerate(np.split(self._sets, self._firsts[1:])):
            own = Boxes._make(part[:, feature] for part in boxes)
            _fill(sets, self._edges[feature], own, places)
        # Complex numbers sort by their real part first, so one search serves all features.
        self._features = np.arange(len(counts), dtype=complex)
        self._all_edges = self._features.repeat(counts)
        self._all_edges.imag = np.concatenate(self._edges)

    def in_blocks(self, features: Floats) -> Iterator[tuple[slice, NDArray[np.uint64]]]:
        # Both libraries compare in single precision. `fmin` sends NaN to the last set.
        stretches = self._stretches(np.fmin(features.T.astype(np.float32, order="C"), np.inf))
        step = max(16, _BOXES_PER_BLOCK // (64 * self._sets.shape[1]))
        for start in range(0, len(features), step):
            rows = slice(start, start + step)
            yield rows, np.bitwise_and.reduce(self._sets.take(stretches[:, rows], axis=0))

    def _stretches(self, values: NDArray[np.float32]) -> Places:
        """Features × patients: the last edge at or below each value."""
        if values.shape[1] < _WORTH_SORTING:
            keys = np.empty(values.shape, dtype=complex)
            keys[:] = self._features[:, None]
            keys.imag = values
            return self._all_edges.searchsorted(keys, side="right") - 1
        # Among many patients it is quicker to sort them, and to search for the few edges.
        stretches = np.empty(values.shape, dtype=np.intp)
        for feature, order in enumerate(values.argsort()):
            starts = values[feature].take(order).searchsorted(self._edges[feature])
            numbers = np.arange(len(starts)) + self._firsts[feature]
            stretches[feature][order] = numbers.repeat(np.diff(starts, append=len(order)))
        return stretches


def _edges_of(low: Floats, high: Floats) -> Floats:
    return np.unique(np.concatenate([low, high, [-np.inf, np.inf]]))


def _fill(sets: NDArray[np.uint64], edges: Floats, boxes: Boxes, places: Places) -> None:
    """For one feature, set the bits of the boxes that accept values from each edge to the next."""
    word, bit = places // 64, np.uint64(1) << (places % 64).astype(np.uint64)
    for bound in (boxes.low, np.maximum(boxes.low, boxes.high)):
        np.bitwise_xor.at(sets, (edges.searchsorted(bound), word), bit)
    np.bitwise_xor.accumulate(sets, out=sets)
    np.bitwise_or.at(sets[-1], word[boxes.accepts_missing], bit[boxes.accepts_missing])

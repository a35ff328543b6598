"""Decision trees as plain lists, which score without the libraries that grew them."""

from functools import cached_property
from math import factorial
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from hemastream.arrays import Floats
from hemastream.labs.classifiers.tree_evaluator import Boxes, BoxSum, LeafSum
from hemastream_schemas.base import Record

LEAF = -1


class Leaves(NamedTuple):
    boxes: Boxes
    shares: Floats
    """Leaves × features: the share of training weight that a feature's splits let through."""
    values: Floats
    trees: NDArray[np.intp]
    """Each leaf's tree, in rising order."""


class Forest(Record):
    """Trees whose leaves add up, stored node by node, each parent before its children."""

    features: int
    base: list[float]
    """For each output, what is added to its trees."""
    roots: list[int]
    outputs: list[int]
    """For each tree, the output that it adds to."""
    feature: list[int]
    """For each node, the feature that it splits on, or `LEAF`."""
    number: list[float]
    """A leaf's value, or a split's threshold: smaller values go left."""
    left: list[int]
    """The right child follows the left one."""
    missing_left: list[bool]
    cover: list[float]
    """The training weight that reached the node."""

    @model_validator(mode="after")
    def _is_a_forest(self) -> Self:
        nodes = len(self.feature)
        per_node = (self.number, self.left, self.missing_left, self.cover)
        if any(len(each) != nodes for each in per_node) or len(self.roots) != len(self.outputs):
            raise ValueError("its lists differ in length")
        children = np.array(self.left, dtype=int)[np.array(self.feature) != LEAF]
        reached = np.sort(np.concatenate([self.roots, children, children + 1]))
        if not np.array_equal(reached, np.arange(nodes)):
            raise ValueError("its nodes do not form trees")
        if not set(self.feature) <= {LEAF, *range(self.features)}:
            raise ValueError("it splits on an unknown feature")
        if not set(self.outputs) <= set(range(len(self.base))) or min(self.cover, default=1) <= 0:
            raise ValueError("a tree has an unknown output or an empty node")
        return self

    def predict(self, features: Floats) -> Floats:
        """Patients × outputs. For XGBoost these are log-odds."""
        return self._sum(features) + self.base

    def contributions(self, features: Floats) -> Floats:
        """Exact TreeSHAP values: patients × outputs × features."""
        return self._shapley_sum(features).reshape(-1, len(self.base), self.features)

    @cached_property
    def _sum(self) -> LeafSum:
        boxes, _, values, trees = self._leaves()
        return LeafSum(boxes, values, trees, self._outputs_of_trees())

    @cached_property
    def _shapley_sum(self) -> BoxSum:
        return BoxSum(*_merged(*_shapley_boxes(self._leaves(), self._outputs_of_trees())))

    def _outputs_of_trees(self) -> Floats:
        return np.eye(len(self.base))[[*self.outputs, 0]]

    def _leaves(self) -> Leaves:
        """Walk all trees at once, level by level, narrowing each node's box."""
        # One more leaf holds everyone and adds nothing, so that there is a box even without trees.
        feature, number = np.array([*self.feature, LEAF]), np.array([*self.number, 0])
        left = np.array(self.left)
        missing_left, cover = np.array(self.missing_left), np.array(self.cover)
        threshold = number.astype(np.float32)
        shares = np.ones((len(feature), self.features))
        boxes = low, high, accepts_missing = Boxes(-np.inf * shares, np.inf * shares, shares > 0)
        tree = np.full(len(feature), len(self.roots))
        tree[self.roots] = range(len(self.roots))
        level = np.array(self.roots, dtype=int)
        while len(parents := level[feature[level] != LEAF]):
            split, lefts, rights = feature[parents], left[parents], left[parents] + 1
            for children in (lefts, rights):
                for inherited in (*boxes, shares, tree):
                    inherited[children] = inherited[parents]
                shares[children, split] *= cover[children] / cover[parents]
            high[lefts, split] = np.minimum(high[lefts, split], threshold[parents])
            low[rights, split] = np.maximum(low[rights, split], threshold[parents])
            accepts_missing[lefts, split] &= missing_left[parents]
            accepts_missing[rights, split] &= ~missing_left[parents]
            level = np.concatenate([lefts, rights])
        leaves = np.flatnonzero(feature == LEAF)
        leaves = leaves[tree[leaves].argsort(kind="stable")]
        return Leaves(_selected(boxes, leaves), shares[leaves], number[leaves], tree[leaves])


def _shapley_boxes(leaves: Leaves, outputs_of_trees: Floats) -> tuple[Boxes, Floats]:
    """SHAP values are themselves a sum of boxes: one for each subset of a leaf's conditions.

    Knowing only the features in a subset, a leaf is expected to add its value times the shares
    of the other features, if the patient meets the subset's conditions, and otherwise nothing.
    Shapley's formula credits that to the features in the subset and debits it to the rest.
    """
    (low, high, accepts_missing), shares, numbers, trees = leaves
    values = outputs_of_trees[trees] * numbers[:, None]
    on_path = np.isfinite(low) | np.isfinite(high)
    bits = 1 << np.arange(on_path.shape[1])
    leaf, subset = np.nonzero(np.arange(2 * bits[-1]) & ~(on_path @ bits)[:, None] == 0)
    known = subset[:, None] & bits > 0
    unknown = on_path[leaf] & ~known
    factorials = np.array([factorial(n) for n in range(len(bits) + 1)], dtype=float)
    size, rest = known.sum(axis=1, keepdims=True), unknown.sum(axis=1, keepdims=True)
    credit = known * factorials[size - 1] * factorials[rest]
    debit = unknown * factorials[size] * factorials[rest - 1]
    expected = values[leaf] * np.where(unknown, shares[leaf], 1).prod(axis=1, keepdims=True)
    weights = expected[:, :, None] * ((credit - debit) / factorials[size + rest])[:, None, :]
    boxes = Boxes(
        np.where(known, low[leaf], -np.inf),
        np.where(known, high[leaf], np.inf),
        accepts_missing[leaf] | ~known,
    )
    return boxes, weights.reshape(len(leaf), -1)


def _merged(boxes: Boxes, weights: Floats) -> tuple[Boxes, Floats]:
    """Equal boxes become one, with the sum of their weights."""
    flat = np.hstack(boxes)
    whole_rows = flat.view(f"V{flat.strides[0]}").ravel()
    _, first, group = np.unique(whole_rows, return_index=True, return_inverse=True)
    sums = np.zeros((len(first), weights.shape[1]))
    np.add.at(sums, group, weights)
    return _selected(boxes, first), sums


def _selected(boxes: Boxes, rows: NDArray[np.intp]) -> Boxes:
    return Boxes._make(part[rows] for part in boxes)

"""From XGBoost's and scikit-learn's trees to our own `Forest`."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hemastream.arrays import Floats
from hemastream.labs.classifiers.trees import LEAF, Forest


class Tree(NamedTuple):
    """As both libraries keep one: lists by node, with no left child at a leaf."""

    output: int
    left: Sequence[int]
    right: Sequence[int]
    feature: Sequence[int]
    number: Sequence[float]
    missing_left: Sequence[int]
    cover: Sequence[float]


def xgboost_trees(document: Mapping[str, Any]) -> list[Tree]:
    """The trees in XGBoost's JSON format, round by round."""
    model = document["learner"]["gradient_booster"]["model"]
    keys = ("left_children", "right_children", "split_indices", "split_conditions")
    return [
        Tree(output, *(tree[key] for key in (*keys, "default_left", "sum_hessian")))
        for output, tree in zip(model["tree_info"], model["trees"], strict=True)
    ]


def isolation_forest(fitted: Any) -> Forest:
    """From a fitted `IsolationForest`. It predicts the exponent of the anomaly score."""
    scale = len(fitted.estimators_) * _mean_path_length(np.array(fitted.max_samples_))
    trees = []
    for tree in (estimator.tree_ for estimator in fitted.estimators_):
        lengths = tree.compute_node_depths() - 1 + _mean_path_length(tree.n_node_samples)
        # scikit-learn sends a value at the threshold to the left, and we to the right.
        nearest = tree.threshold.astype(np.float32)
        above = np.where(nearest > tree.threshold, nearest, np.nextafter(nearest, np.inf))
        number = np.where(tree.children_left == LEAF, lengths / scale, above)
        missing_left = np.zeros(tree.node_count, dtype=bool)
        children = (tree.children_left, tree.children_right)
        lists = (*children, tree.feature, number, missing_left, tree.n_node_samples)
        trees.append(Tree(0, *(each.tolist() for each in lists)))
    return forest_of(trees, fitted.n_features_in_, [0])


def _mean_path_length(samples: Floats) -> Floats:
    """How deep a tree that went on splitting this many samples would be, on average."""
    many = np.maximum(samples, 2)
    harmonic = 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many
    return np.where(samples > 2, harmonic, samples - 1)


def forest_of(trees: Iterable[Tree], features: int, base: Sequence[float]) -> Forest:
    """Renumbers the nodes, drops pruned ones, and folds trees without a split into the base."""
    sums = list(base)
    roots, outputs = [], []
    nodes: list[tuple[int, float, int, bool, float]] = []
    for tree in trees:
        if tree.left[0] == LEAF:
            sums[tree.output] += tree.number[0]
            continue
        roots.append(len(nodes))
        outputs.append(tree.output)
        waiting = deque([0])
        while waiting:
            node = waiting.popleft()
            feature = left = LEAF
            if tree.left[node] != LEAF:
                feature, left = tree.feature[node], len(nodes) + len(waiting) + 1
                waiting += (tree.left[node], tree.right[node])
            number = float(f"{tree.number[node]:.9g}")  # Enough for single precision.
            nodes.append((feature, number, left, bool(tree.missing_left[node]), tree.cover[node]))
    names = ("feature", "number", "left", "missing_left", "cover")
    lists = {name: [node[position] for node in nodes] for position, name in enumerate(names)}
    whole = {"features": features, "base": sums, "roots": roots, "outputs": outputs}
    return Forest.model_validate(whole | lists)

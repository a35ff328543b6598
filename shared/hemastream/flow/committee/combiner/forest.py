"""A forest of Gini trees as plain arrays, which also says what each input contributed."""

import numpy as np

from hemastream.arrays import Floats, Integers, Stored
from hemastream_schemas.base import Record


class Forest(Record):
    """All trees' nodes, end to end. A leaf is its own child."""

    roots: Stored
    inputs: Stored
    thresholds: Stored
    children: Stored
    probabilities: Stored

    def predict(self, values: Floats) -> tuple[Floats, Floats]:
        """One case's class probabilities, and what each input added to them (input, class)."""
        path = [self.roots]
        while not np.array_equal(nodes := self._step(path[-1], values), path[-1]):
            path.append(nodes)
        visited = np.array(path)
        along = self.probabilities[visited]
        added = np.zeros((len(values), along.shape[2]))
        np.add.at(added, self.inputs[visited[:-1]], np.diff(along, axis=0))
        return along[-1].mean(axis=0, dtype=float), added / len(self.roots)

    def _step(self, nodes: Integers, values: Floats) -> Integers:
        right = values[self.inputs[nodes]].astype(np.float32) > self.thresholds[nodes]
        children: Integers = self.children[nodes, right.astype(int)]
        return children


def grow_forest(values: Floats, classes: Integers, trees: int) -> tuple[Forest, Floats]:
    """The forest, and each case's probabilities from the trees that did not see it.

    Thresholds are drawn at random, so the trees differ and none holds a patient's value.
    """
    from sklearn.ensemble import ExtraTreesClassifier

    fitted = ExtraTreesClassifier(
        trees, criterion="gini", max_features=0.25, bootstrap=True, oob_score=True, random_state=0
    ).fit(values, classes)
    grown = [estimator.tree_ for estimator in fitted.estimators_]
    roots = np.cumsum([0, *(tree.node_count for tree in grown)])[:-1]
    children = []
    for root, tree in zip(roots, grown, strict=True):
        pairs = np.column_stack([tree.children_left, tree.children_right])
        children.append(root + np.where(pairs < 0, np.arange(len(pairs))[:, None], pairs))
    forest = Forest(
        roots=roots,
        inputs=np.concatenate([tree.feature.clip(0) for tree in grown]),
        thresholds=np.concatenate([tree.threshold for tree in grown]),
        children=np.concatenate(children),
        probabilities=np.concatenate([tree.value[:, 0] for tree in grown], dtype=np.float32),
    )
    return forest, fitted.oob_decision_function_

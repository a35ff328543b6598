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
        right = values.astype(np.float32).take(self.inputs) > self.thresholds
        following = np.where(right, self.children[:, 1], self.children[:, 0])
        path = [self.roots]
        while ((nodes := following.take(path[-1])) != path[-1]).any():
            path.append(nodes)
        visited = np.array(path)
        along = self.probabilities.take(visited, axis=0)
        inputs = self.inputs.take(visited[:-1]).ravel()
        steps = np.diff(along, axis=0).reshape(-1, along.shape[2])
        added = np.column_stack([np.bincount(inputs, step, len(values)) for step in steps.T])
        return along[-1].mean(axis=0, dtype=float), added / len(self.roots)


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

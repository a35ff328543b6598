"""Two usual ways to classify cytometry cases, to hold the committee against.

Both cluster each tube's pooled events and classify a case by its shares of the clusters.
"""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from sklearn.cluster import MiniBatchKMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.neighbors import NearestCentroid

from hemastream.arrays import Floats
from hemastream.flow.preparation.summary import CaseSummary, TubeSummary

CLUSTERS = 100
_SMALLEST_CITRUS_NODE = 0.05


@dataclass(frozen=True)
class _Clustering:
    centres: Floats
    features: Floats
    """By cluster and feature: 1 if the cluster's events count towards it."""

    def shares(self, tube: TubeSummary) -> Floats:
        # The nearest centre is the one with the greatest x·c - |c|²/2.
        closeness = tube.levels.astype(np.float32) @ self.centres.T
        closeness -= np.square(self.centres).sum(axis=1) / 2
        in_clusters = np.bincount(closeness.argmax(axis=1), tube.weights, len(self.centres))
        shares: Floats = in_clusters @ self.features
        return shares


@dataclass(frozen=True)
class Baseline(ABC):
    clusterings: dict[str, _Clustering]
    classifier: Any

    @classmethod
    def fit(cls, cases: Sequence[CaseSummary], labels: Sequence[str], seed: int = 0) -> Self:
        clusterings = {
            name: cls._cluster([case.tubes[name] for case in cases], seed)
            for name in cases[0].tubes
        }
        return cls(clusterings, cls._train(_features(clusterings, cases), labels, seed))

    def predict(self, cases: Sequence[CaseSummary]) -> list[str]:
        labels: list[str] = self.classifier.predict(_features(self.clusterings, cases)).tolist()
        return labels

    @staticmethod
    @abstractmethod
    def _cluster(tubes: list[TubeSummary], seed: int) -> _Clustering: ...

    @staticmethod
    @abstractmethod
    def _train(features: Floats, labels: Sequence[str], seed: int) -> Any: ...


class ClusterForest(Baseline):
    """100 k-means clusters for each tube, and a random forest."""

    @staticmethod
    def _cluster(tubes: list[TubeSummary], seed: int) -> _Clustering:
        pool = _pool(tubes, 50_000, seed)
        means = MiniBatchKMeans(CLUSTERS, batch_size=2048, n_init=1, random_state=seed).fit(pool)
        return _Clustering(means.cluster_centers_, np.eye(CLUSTERS))

    @staticmethod
    def _train(features: Floats, labels: Sequence[str], seed: int) -> Any:
        return RandomForestClassifier(200, random_state=seed).fit(features, labels)


class Citrus(Baseline):
    """CITRUS (Bruggner 2014): Ward's nested clusters of 5% or more, and shrunken centroids.

    For speed, a new event joins the nearest of 100 branches instead of the nearest pooled event.
    """

    @staticmethod
    def _cluster(tubes: list[TubeSummary], seed: int) -> _Clustering:
        pool = _pool(tubes, 2500, seed)
        merges = linkage(pool, "ward")
        _, branches = np.unique(fcluster(merges, CLUSTERS, "maxclust"), return_inverse=True)
        in_branch = np.eye(branches.max() + 1, dtype=bool)[branches]
        nodes = list(in_branch)
        for left, right in merges[:, :2].astype(int):
            nodes.append(nodes[left] | nodes[right])
        large = np.array(nodes[len(pool) : -1])[merges[:-1, 3] >= _SMALLEST_CITRUS_NODE * len(pool)]
        centres = in_branch.T @ pool / in_branch.sum(axis=0, dtype=np.float32)[:, None]
        return _Clustering(centres, np.unique(large, axis=0).T.astype(float))

    @staticmethod
    def _train(features: Floats, labels: Sequence[str], seed: int) -> Any:
        search = GridSearchCV(
            NearestCentroid(priors="empirical"),
            {"shrink_threshold": [0.01, 0.5, 1, 2, 4]},
            cv=KFold(min(5, len(labels)), shuffle=True, random_state=seed),
            error_score=0,
        )
        with warnings.catch_warnings(action="ignore"):  # A fold may lack a rare class.
            return search.fit(features, labels)


def _pool(tubes: list[TubeSummary], size: int, seed: int) -> Floats:
    """As many events from each case, drawn as if evenly from its whole tube."""
    rng = np.random.default_rng(seed)
    each = -(-size // len(tubes))
    drawn = [rng.choice(tube.levels, each, p=tube.weights / tube.weights.sum()) for tube in tubes]
    return np.concatenate(drawn, dtype=np.float32)


def _features(clusterings: dict[str, _Clustering], cases: Sequence[CaseSummary]) -> Floats:
    return np.hstack(
        [[found.shares(case.tubes[name]) for case in cases] for name, found in clusterings.items()]
    )

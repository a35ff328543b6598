"""Maps two interlocked rings with the Databionic swarm, and clusters them beside k-means."""

import time

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score

from hemastream.arrays import Floats, Integers
from hemastream.validation.swarm import cluster, project, u_matrix


def interlocked_rings(samples: int, seed: int = 0) -> tuple[Floats, Integers]:
    rng = np.random.default_rng(seed)
    angle, ring = rng.uniform(0, 2 * np.pi, samples), np.arange(samples) % 2
    points = np.c_[np.cos(angle) + ring, np.sin(angle) * (1 - ring), np.sin(angle) * ring]
    return points + rng.normal(0, 0.05, points.shape), ring


def main() -> None:
    points, ring = interlocked_rings(2000)
    started = time.perf_counter()
    distances = cdist(points, points)
    projection = project(distances)
    u_matrix(points, projection)
    found = cluster(distances, projection, 2, "connected")
    print(f"Mapped and clustered {len(points):,} points in {time.perf_counter() - started:.1f} s")
    k_means = KMeans(2, n_init=10, random_state=0).fit_predict(points)
    for name, clusters in (("swarm", found), ("k-means", k_means)):
        print(f"Adjusted Rand index, {name}: {adjusted_rand_score(ring, clusters):.2f}")


if __name__ == "__main__":
    main()

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from benchmarks.swarm import interlocked_rings
from hemastream.validation.swarm import cluster, project, u_matrix


@pytest.mark.parametrize("seed", range(3))
def test_the_swarm_separates_interlocked_rings_which_k_means_cannot(seed):
    points, ring = interlocked_rings(400, seed)
    distances = cdist(points, points)
    found = cluster(distances, project(distances, seed), 2, "connected")
    assert adjusted_rand_score(ring, found) == 1
    assert adjusted_rand_score(ring, KMeans(2, random_state=0).fit_predict(points)) < 0.3


def test_compact_groups_lie_in_valleys_with_a_ridge_between():
    points, group = make_blobs([70, 50, 30], n_features=6, random_state=0)
    distances = cdist(points, points)
    projection = project(distances)
    heights = u_matrix(points, projection)
    columns, rows = (projection.points / projection.size * heights.shape[::-1]).astype(int).T
    assert cluster(distances, projection, 3).tolist() == group.tolist()
    assert np.median(heights[rows, columns]) < 0.25
    assert heights.max() == 1


def test_a_seed_gives_one_map_with_a_node_for_each_sample():
    points, _ = interlocked_rings(60)
    first, second = (project(cdist(points, points), seed=4).points for _ in range(2))
    assert np.array_equal(first, second)
    assert len(np.unique(first, axis=0)) == 60


def test_identical_samples_can_be_mapped():
    distances = np.zeros((5, 5))
    projection = project(distances)
    assert not u_matrix(np.ones((5, 2)), projection).any()
    assert len(cluster(distances, projection, 2)) == 5

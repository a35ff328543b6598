"""Clusters in which two samples are near only by way of their neighbours on the map."""

from itertools import product
from typing import Literal

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path
from scipy.spatial import Delaunay
from scipy.spatial.distance import squareform

from hemastream.arrays import Floats, Integers
from hemastream.validation.swarm.pswarm import Projection

Structure = Literal["compact", "connected"]


def cluster(
    distances: Floats, projection: Projection, clusters: int, structure: Structure = "compact"
) -> Integers:
    """Each sample's cluster, numbered from 0 by falling size.

    `compact` looks for round groups; `connected` follows chains of any shape.
    """
    start, end = _neighbours(projection)
    # A sparse graph has no edges of length zero, which identical samples would need.
    lengths = np.maximum(distances[start, end], 1e-12)
    paths = shortest_path(csr_array((lengths, (start, end)), distances.shape), directed=False)
    tree = linkage(squareform(paths, checks=False), "ward" if structure == "compact" else "single")
    found = fcluster(tree, clusters, "maxclust") - 1
    by_size = np.argsort(-np.bincount(found), kind="stable")
    return np.asarray(np.argsort(by_size)[found])


def _neighbours(projection: Projection) -> tuple[Integers, Integers]:
    """The edges of the Delaunay graph on the torus, found by laying nine copies side by side."""
    samples = len(projection.points)
    shifts = np.array(list(product((0, -1, 1), repeat=2))) * projection.size
    triangles = Delaunay((shifts[:, None] + projection.points).reshape(-1, 2)).simplices
    edges = triangles[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)
    from_middle = edges[edges.min(axis=1) < samples] % samples
    start, end = np.unique(np.sort(from_middle, axis=1), axis=0).T
    return start, end

"""Divides B cells into nested subsets: small clusters first, then the nearest two at a time.

Every subset is a candidate for a clone, so nothing has to decide how many populations there are.
"""

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.kernels import kernel

_MOST_CLUSTERS = 10
"""Room for the five normal stages of B cells, a clone or two, and stray events."""
_CELLS_PER_CLUSTER = 15
_ROUNDS = 6


def nested_subsets(cells: Floats) -> tuple[Integers, Mask]:
    """Each cell's cluster, and for each subset the clusters that it holds. The last holds all.

    `cells` has one row for each cell.
    """
    count = min(_MOST_CLUSTERS, len(cells) // _CELLS_PER_CLUSTER + 1)
    clusters, centres, sizes = _k_means(np.ascontiguousarray(cells, np.float32), count)
    return clusters, _merge_nearest(centres, sizes)


@kernel
def _k_means(cells: Floats, count: int) -> tuple[Integers, Floats, Floats]:
    """Each start is the cell farthest from the earlier ones, so a small clone gets its own."""
    total, markers = cells.shape
    columns = np.ascontiguousarray(cells.T)
    clusters = np.zeros(total, np.int32)
    nearest = np.full(total, np.inf, np.float32)
    centres = np.empty((count, markers), np.float32)
    sizes = np.zeros(count, np.float32)
    for cluster in range(count):
        centres[cluster] = cells[np.argmax(nearest)]
        _claim(columns, centres[cluster], cluster, nearest, clusters)
    for done in range(_ROUNDS + 1):
        if done:
            nearest[:] = np.inf
            for cluster in np.flatnonzero(sizes):
                _claim(columns, centres[cluster], cluster, nearest, clusters)
        centres[:], sizes[:] = 0, 0
        for cell in range(total):
            sizes[clusters[cell]] += 1
            for marker in range(markers):
                centres[clusters[cell], marker] += cells[cell, marker]
        for cluster in np.flatnonzero(sizes):
            centres[cluster] /= sizes[cluster]
    return clusters, centres, sizes


@kernel
def _claim(
    columns: Floats, centre: Floats, cluster: int, nearest: Floats, clusters: Integers
) -> None:
    distances = np.zeros(len(nearest), np.float32)
    for marker in range(len(centre)):
        row, middle = columns[marker], centre[marker]
        for cell in range(len(row)):
            distances[cell] += (row[cell] - middle) * (row[cell] - middle)
    for cell in range(len(nearest)):
        closer = distances[cell] < nearest[cell]
        clusters[cell] = cluster if closer else clusters[cell]
        nearest[cell] = min(distances[cell], nearest[cell])


@kernel
def _merge_nearest(centres: Floats, sizes: Floats) -> Mask:
    """Centroid linkage, which keeps a small population apart from a large one."""
    left = list(np.flatnonzero(sizes))
    held = np.eye(len(sizes), dtype=np.bool_)
    subsets = np.zeros((2 * len(left) - 1, len(sizes)), np.bool_)
    for row, cluster in enumerate(left):
        subsets[row, cluster] = True
    for row in range(len(left), len(subsets)):
        least, kept, joined = np.inf, 0, 0
        for one in left:
            for other in left:
                if one < other:
                    distance = 0.0
                    for marker in range(centres.shape[1]):
                        distance += (centres[one, marker] - centres[other, marker]) ** 2
                    if distance < least:
                        least, kept, joined = distance, one, other
        sizes[kept] += sizes[joined]
        centres[kept] += (centres[joined] - centres[kept]) * (sizes[joined] / sizes[kept])
        held[kept] |= held[joined]
        subsets[row] = held[kept]
        left.remove(joined)
    return subsets

"""Divides B cells into nested subsets: small clusters first, then the nearest two at a time.

Every subset is a candidate for a clone, so nothing has to decide how many populations there are.
"""

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.kernels import kernel

_MOST_CLUSTERS = 10
"""Room for the five normal stages of B cells, a clone or two, and stray events."""
_CELLS_PER_CLUSTER = 15
_MOST_FITTED, _ROUNDS = 1200, 5


def nested_subsets(columns: Floats) -> tuple[Integers, Floats, Mask]:
    """Each cell's cluster, the clusters' means, and for each subset the clusters that it holds.

    `columns` has one row for each marker. The last subset holds every cell.
    """
    total = columns.shape[1]
    sample = np.ascontiguousarray(columns[:, :: total // _MOST_FITTED + 1])
    centres = _k_means(sample, min(_MOST_CLUSTERS, total // _CELLS_PER_CLUSTER + 1))
    clusters, centres, sizes = _assign(columns, centres)
    return clusters, centres, _merge_nearest(centres.copy(), sizes)


@kernel
def _k_means(columns: Floats, count: int) -> Floats:
    """Each start is the cell farthest from the earlier ones, so a small clone gets its own."""
    clusters = np.zeros(columns.shape[1], np.int32)
    nearest = np.full(columns.shape[1], np.inf, np.float32)
    centres = np.empty((count, len(columns)), np.float32)
    for cluster in range(count):
        centres[cluster] = columns[:, np.argmax(nearest)]
        _claim(columns, centres[cluster], cluster, nearest, clusters)
    for _ in range(_ROUNDS):
        centres = _assign(columns, centres)[1]
    return centres


@kernel
def _assign(columns: Floats, centres: Floats) -> tuple[Integers, Floats, Floats]:
    """Each cell's nearest centre, and the mean and the number of each centre's cells."""
    clusters = np.zeros(columns.shape[1], np.int32)
    nearest = np.full(columns.shape[1], np.inf, np.float32)
    for cluster in range(len(centres)):
        _claim(columns, centres[cluster], cluster, nearest, clusters)
    sums, sizes = np.zeros_like(centres), np.zeros(len(centres), np.float32)
    for cell in range(len(clusters)):
        own = np.uint32(clusters[cell])
        sizes[own] += 1
        for marker in range(len(columns)):
            sums[own, marker] += columns[marker, cell]
    for cluster in range(len(centres)):
        for marker in range(len(columns)):
            mean = sums[cluster, marker] / max(sizes[cluster], 1)
            sums[cluster, marker] = mean if sizes[cluster] else centres[cluster, marker]
    return clusters, sums, sizes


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
    left = [cluster for cluster in range(len(sizes)) if sizes[cluster]]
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

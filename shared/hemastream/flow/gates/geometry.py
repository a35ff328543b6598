"""Which points lie in a polygon."""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Mask


def inside(vertices: Sequence[tuple[float, float]], x: Floats, y: Floats) -> Mask:
    """By the even-odd rule. A point on an edge that two polygons share is in just one of them."""
    (left, bottom), (right, top) = np.min(vertices, axis=0), np.max(vertices, axis=0)
    found: Mask = (x >= left) & (x <= right) & (y >= bottom) & (y <= top)
    across, up = x[found].astype(float), y[found].astype(float)
    odd = np.zeros(len(across), bool)
    for ends in zip(vertices, [*vertices[1:], vertices[0]], strict=True):
        # From its lower end, so that an edge is rounded alike in whichever direction it was drawn.
        (x0, y0), (x1, y1) = sorted(ends, key=lambda end: end[1])
        level = np.flatnonzero((up >= y0) & (up < y1))
        odd[level] ^= (across[level] - x0) * (y1 - y0) < (up[level] - y0) * (x1 - x0)
    found[found] = odd
    return found

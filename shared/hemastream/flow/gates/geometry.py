"""Which points lie in a polygon, and which part of it lies in a plot."""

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


def cropped(vertices: Sequence[tuple[float, float]], size: float) -> list[tuple[float, float]]:
    """The part within a square at the origin, cut off at each side in turn (Sutherland-Hodgman)."""
    corners = [np.array(vertex) for vertex in vertices]
    for axis, side, inwards in ((0, 0, 1), (0, size, -1), (1, 0, 1), (1, size, -1)):
        kept = []
        for start, end in zip(corners[-1:] + corners[:-1], corners, strict=True):
            before, after = (inwards * (point[axis] - side) for point in (start, end))
            if (before < 0) != (after < 0):
                kept.append(start + (end - start) * before / (before - after))
            if after >= 0:
                kept.append(end)
        corners = kept
    return [(float(x), float(y)) for x, y in corners]

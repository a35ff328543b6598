"""Shares of events in a grid of tiles over every pair of markers."""

from functools import cache

import numpy as np

from hemastream.arrays import Floats, Integers, Levels, Mask
from hemastream.flow.kernels import kernel


@cache
def marker_pairs(markers: int) -> Integers:
    """One row for each pair of columns, in the order of `tile_shares`."""
    return np.column_stack(np.triu_indices(markers, 1))


def pairs_without(markers: int, absent: tuple[int, ...]) -> Mask:
    """For each pair: whether neither of its columns is absent."""
    return np.asarray(~np.isin(marker_pairs(markers), absent).any(axis=1))


def tile_shares(
    levels: Levels, weights: Floats, per_side: int, shifts: Floats | None = None
) -> Floats:
    """By pair, tile on its first marker and tile on its second. `shifts` moves each marker."""
    shifts = np.zeros(levels.shape[1]) if shifts is None else shifts
    return _count(levels, weights.astype(np.float32, copy=False), per_side, shifts)


@kernel
def _count(levels: Levels, weights: Floats, per_side: int, shifts: Floats) -> Floats:
    """One marker against two others at a time, since the additions to memory are what costs."""
    markers = levels.shape[1]
    tiles = _tiles(levels, per_side, shifts)
    shares = np.zeros((markers * (markers - 1) // 2, per_side, per_side), np.float32)
    # With few tiles, events take turns among copies, so as not to wait for each other's sums.
    copies = 8 if per_side <= 4 else 1
    cubes = np.empty((copies, per_side, per_side, per_side), np.float32)
    flat, places = cubes.reshape(-1), np.empty(len(levels), np.uint16)
    side, turns, pair = np.uint16(per_side), np.empty(len(levels), np.uint16), 0
    for event in range(len(levels)):
        turns[event] = (event & (copies - 1)) * side
    for first in range(markers):
        for second in range(first + 1, markers, 2):
            x, y, z = tiles[first], tiles[second], tiles[second + 1]
            for event in range(len(levels)):
                places[event] = ((turns[event] + x[event]) * side + y[event]) * side + z[event]
            flat[:] = 0
            for event in range(len(levels)):
                flat[places[event]] += weights[event]
            pairs = min(markers - second, 2)
            _flatten(cubes, shares[pair : pair + pairs])
            pair += pairs
    return shares


@kernel
def _tiles(levels: Levels, per_side: int, shifts: Floats) -> Levels:
    """By marker and event. A last row of zeros stands in where a marker is left over."""
    tiles, of_level = np.zeros((len(shifts) + 1, len(levels)), np.uint8), np.empty(256, np.uint8)
    for marker, shift in enumerate(shifts):
        for level in range(256):
            of_level[level] = min(max((level + shift) * per_side / 256, 0), per_side - 1)
        for event in range(len(levels)):
            tiles[marker, event] = of_level[levels[event, marker]]
    return tiles


@kernel
def _flatten(cubes: Floats, shares: Floats) -> None:
    """Adds up the first marker against the second and, if there is room, against the third."""
    side = cubes.shape[1]
    for cube in cubes:
        for x in range(side):
            for y in range(side):
                total = np.float32(0)
                for z in range(side):
                    total += cube[x, y, z]
                shares[0, x, y] += total
                for z in range(side if len(shares) > 1 else 0):
                    shares[1, x, z] += cube[x, y, z]

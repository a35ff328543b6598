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
    moved = np.arange(256) + (np.zeros(levels.shape[1]) if shifts is None else shifts)[:, None]
    tiles = (moved * per_side / 256).clip(0, per_side - 1).astype(np.uint8)
    shares = np.zeros((len(marker_pairs(levels.shape[1])), per_side, per_side), np.float32)
    _count(levels, weights.astype(np.float32), tiles, shares)
    return shares


@kernel
def _count(levels: Levels, weights: Floats, tiles: Levels, shares: Floats) -> None:
    place = np.zeros(levels.shape[1], np.uint8)
    for event in range(len(levels)):
        for marker in range(len(place)):
            place[marker] = tiles[marker, levels[event, marker]]
        pair, weight = np.uint64(0), weights[event]
        for first in range(len(place)):
            row = place[first]
            for column in place[first + 1 :]:
                shares[pair, row, column] += weight
                pair += np.uint64(1)

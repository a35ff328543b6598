"""Pswarm: each sample is a bot on a hexagonal torus, and jumps to where its neighbours are alike.

The neighbourhood shrinks each time that the swarm stops improving, so the coarse order forms first.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, pi, sqrt
from typing import ParamSpec, TypeVar

import numpy as np
from numba import njit

from hemastream.arrays import Floats, Integers, Mask
from hemastream.progress import Progress, silent
from hemastream.validation.swarm import parameters

_ROW_HEIGHT = sqrt(3) / 2
P = ParamSpec("P")
R = TypeVar("R")


def vectorised(function: Callable[P, R]) -> Callable[P, R]:
    """Sums may be reordered, which lets the processor add eight terms at once."""
    compiled: Callable[P, R] = njit(cache=True, nogil=True, fastmath=True)(function)
    return compiled


@dataclass(frozen=True)
class Projection:
    points: Floats
    """A row of x and y for each sample."""
    size: Floats
    """The torus's width and height: opposite edges meet."""


def project(distances: Floats, seed: int = 0, progress: Progress = silent) -> Projection:
    """Lay out samples, given the square matrix of distances between them."""
    rng, bots = np.random.default_rng(seed), len(distances)
    wanted = parameters.NODES_PER_BOT * bots
    rows = 2 * max(4, ceil(sqrt(wanted * parameters.ROWS_PER_COLUMN) / 2))
    columns = 4 * ceil(max(rows, wanted / rows) / 4)
    row, column = np.divmod(np.arange(rows * columns), columns)
    places = np.array([column + row % 2 / 2, row * _ROW_HEIGHT], np.float32)
    size = np.array([columns, rows * _ROW_HEIGHT], np.float32)
    scaled = (distances / (distances.mean() or 1)).astype(np.float32)

    nodes = rng.choice(rows * columns, bots, replace=False)
    taken = np.isin(np.arange(rows * columns), nodes)
    last_radius = max(1, round(sqrt(parameters.LAST_COVERAGE * rows * columns / pi)))
    radii = range(rows // 2, last_radius - 1, -1)
    shares = np.linspace(parameters.FIRST_MOVING_SHARE, parameters.LAST_MOVING_SHARE, len(radii))
    for done, (radius, share) in enumerate(zip(radii, shares, strict=True), start=1):
        totals: list[float] = []
        while not _settled(totals):
            movers = rng.choice(bots, ceil(share * bots), replace=False)
            targets = _targets(nodes[movers], rows, columns, rng)
            totals.append(_move(scaled, nodes, taken, movers, targets, places, size, radius))
        progress("Swarming", done, len(radii))
    return Projection(places[:, nodes].T.astype(float), size.astype(float))


def _settled(totals: list[float]) -> bool:
    if len(totals) <= parameters.WINDOW:
        return False
    slope = np.polyfit(np.arange(parameters.WINDOW), totals[-parameters.WINDOW :], 1)[0]
    return bool(slope > -parameters.SETTLED_SLOPE) or len(totals) >= parameters.MOST_ITERATIONS


def _targets(nodes: Integers, rows: int, columns: int, rng: np.random.Generator) -> Integers:
    """For each bot, a few nodes at a random angle and distance."""
    shape = (len(nodes), parameters.JUMPS)
    length, angle = rng.uniform(1, rows / 2, shape), rng.uniform(0, 2 * pi, shape)
    row, column = np.divmod(nodes[:, None], columns)
    row = np.rint(row + length * np.sin(angle) / _ROW_HEIGHT) % rows
    column = np.rint(column + length * np.cos(angle)) % columns
    return np.asarray(row * columns + column, np.int64)


@vectorised
def _move(
    distances: Floats,
    nodes: Integers,
    taken: Mask,
    movers: Integers,
    targets: Integers,
    places: Floats,
    size: Floats,
    radius: int,
) -> float:
    """Each mover takes its best free target, if that beats staying. Returns the total cost."""
    xs, ys = places[0][nodes], places[1][nodes]
    falloff = np.float32(1 / (pi * radius**2))
    for turn, bot in enumerate(movers):
        best = nodes[bot]
        least = _cost(distances[bot], bot, xs, ys, size, falloff)
        for node in targets[turn]:
            if not taken[node]:
                xs[bot], ys[bot] = places[0, node], places[1, node]
                cost = _cost(distances[bot], bot, xs, ys, size, falloff)
                if cost < least:
                    best, least = node, cost
        taken[nodes[bot]] = False
        taken[best] = True
        nodes[bot], xs[bot], ys[bot] = best, places[0, best], places[1, best]
    total = 0.0
    for bot in range(len(nodes)):
        total += _cost(distances[bot], bot, xs, ys, size, falloff)
    return total


@vectorised
def _cost(
    distances: Floats, bot: int, xs: Floats, ys: Floats, size: Floats, falloff: np.float32
) -> float:
    """The bot's mean distance to the others, weighted by how near they stand."""
    zero, one = np.float32(0), np.float32(1)
    x, y, width, height = xs[bot], ys[bot], size[0], size[1]
    weighted, weights = zero, -one  # The loop counts the bot itself.
    for other in range(len(xs)):
        across, down = abs(xs[other] - x), abs(ys[other] - y)
        across, down = min(across, width - across), min(down, height - down)
        weight = max(zero, one - (across * across + down * down) * falloff)
        weighted += weight * distances[other]
        weights += weight
    # Standing alone is as good as standing among average strangers.
    return float(weighted / weights) if weights > 1e-3 else 1.0

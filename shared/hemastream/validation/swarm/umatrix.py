"""The generalized U-matrix: how different the data are on either side of each spot on a map."""

from itertools import product
from math import pi, sqrt

import numpy as np
from scipy.ndimage import gaussian_filter

from hemastream.arrays import Floats, Integers
from hemastream.validation.swarm import parameters
from hemastream.validation.swarm.pswarm import Projection, vectorised


def u_matrix(data: Floats, projection: Projection, seed: int = 0) -> Floats:
    """Heights from 0 to 1 on a grid over the torus, with rows along y."""
    rng = np.random.default_rng(seed)
    nodes = max(parameters.FEWEST_NODES, parameters.NODES_PER_SAMPLE * len(data))
    columns, rows = np.ceil(projection.size * sqrt(nodes / projection.size.prod())).astype(int)
    homes = (projection.points / projection.size * [columns, rows]).astype(np.int64)
    samples = np.ascontiguousarray(data, np.float32)
    shape = (rows, columns, data.shape[1])
    weights = rng.uniform(data.min(axis=0), data.max(axis=0), shape).astype(np.float32)
    for radius in range(
        max(parameters.FIRST_RADIUS, columns // parameters.COLUMNS_PER_RADIUS), 0, -1
    ):
        _learn(weights, samples, homes, rng.permutation(len(data)), radius)

    # Samples with many features are all somewhat unlike their neighbours. Unless that noise is
    # averaged out, each crowd of them stands on a hill instead of in a valley.
    blur = min(sqrt(nodes / len(data)), parameters.WIDEST_BLUR)
    weights = gaussian_filter(weights, blur, mode="wrap", axes=(0, 1))
    steps = [step for step in product((-1, 0, 1), repeat=2) if any(step)]
    gaps = [np.linalg.norm(weights - np.roll(weights, step, (0, 1)), axis=2) for step in steps]
    heights = np.mean(gaps, axis=0)
    floor, ceiling = np.percentile(heights, parameters.HEIGHT_PERCENTILES)
    return np.asarray(np.clip((heights - floor) / (ceiling - floor or 1), 0, 1))


@vectorised
def _learn(weights: Floats, samples: Floats, homes: Integers, order: Integers, radius: int) -> None:
    """Pull the nodes round each sample's home towards the sample."""
    rows, columns, features = weights.shape
    reach = min(int(radius * sqrt(pi)), (min(rows, columns) - 1) // 2)
    for index in order:
        sample = samples[index]
        for down in range(-reach, reach + 1):
            row = weights[(homes[index, 1] + down) % rows]
            for across in range(-reach, reach + 1):
                pull = np.float32(1 - (down**2 + across**2) / (pi * radius**2))
                if pull > 0:
                    column = (homes[index, 0] + across) % columns
                    for feature in range(features):
                        row[column, feature] += pull * (sample[feature] - row[column, feature])

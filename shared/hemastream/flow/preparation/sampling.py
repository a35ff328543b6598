"""Thins a tube to a few thousand weighted events, keeping the rare ones.

An even sample of this size would hold ten cells of a 0.2% clone. Here events are grouped by which
third of each marker's scale they are in, and large groups are thinned most. Weights undo the
thinning, so shares stay unbiased.
"""

import numpy as np

from hemastream.arrays import Floats, Integers, Levels
from hemastream.flow.kernels import kernel

SAMPLE_SIZE = 5000
_THINNING_POWER = 0.6
_GROUPS = 2**16


def sample_events(levels: Levels) -> tuple[Levels, Floats]:
    """From one row per marker: one row per kept event, and weights that add up to one."""
    groups, sizes = _group(levels)
    occupied = np.flatnonzero(sizes > 0)
    chances = np.zeros(_GROUPS, np.float32)
    chances[occupied] = _chances(sizes[occupied])
    kept = np.flatnonzero(_draw(groups, chances).view(bool))
    weights = 1 / chances[groups[kept]]
    return np.ascontiguousarray(levels.take(kept, axis=1).T), weights / weights.sum()


def _chances(sizes: Integers) -> Floats:
    if sizes.sum() <= SAMPLE_SIZE:
        return np.ones(len(sizes))
    chances: Floats = sizes**-_THINNING_POWER
    for _ in range(10):  # Chances stop at one, so the others must make up for it.
        chances = np.minimum(chances * SAMPLE_SIZE / (chances @ sizes), 1)
    return chances


@kernel
def _group(levels: Levels) -> tuple[Integers, Integers]:
    """Past ten markers some groups share a number, which costs precision but adds no bias."""
    groups = np.zeros(levels.shape[1], np.uint16)
    for marker in range(len(levels)):
        row = levels[marker]
        for event in range(len(row)):
            groups[event] = groups[event] * 3 + (row[event] > 85) + (row[event] > 170)
    sizes = np.zeros(_GROUPS, np.int32)
    for group in groups:
        sizes[group] += 1
    return groups, sizes


@kernel
def _draw(groups: Integers, chances: Floats) -> Levels:
    """Systematic sampling within each group: a tube always gives the same sample."""
    drawn = np.zeros(len(groups), np.uint8)
    owed = np.zeros(_GROUPS)
    for event in range(len(groups)):
        group = groups[event]
        # Each group starts at its own phase, or none of the smallest would ever be drawn.
        phase = (group * 40503 % _GROUPS) / _GROUPS
        before = owed[group]
        owed[group] = before + chances[group]
        drawn[event] = int(owed[group] + phase) - int(before + phase)
    return drawn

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
_POINT = 40
"""Bits after the point of a fixed-point chance: enough to hold a float32 exactly."""


def sample_events(levels: Levels) -> tuple[Levels, Floats]:
    """From one row per marker: one row per kept event, and weights that add up to one."""
    groups, sizes = _group(levels)
    occupied = np.flatnonzero(sizes > 0)
    sample, weights = _draw(levels, groups, occupied, _chances(sizes.take(occupied)))
    return sample, weights / weights.sum()


def _chances(sizes: Integers) -> Floats:
    if sizes.sum() <= SAMPLE_SIZE:
        return np.ones(len(sizes))
    chances: Floats = sizes**-_THINNING_POWER
    _fill_sample(chances, sizes)
    return chances


@kernel
def _fill_sample(chances: Floats, sizes: Integers) -> None:
    """Scales the chances in place. They stop at one, so the others must make up for it."""
    for _ in range(10):
        expected = 0.0
        for group in range(len(sizes)):
            expected += chances[group] * sizes[group]
        factor = SAMPLE_SIZE / expected
        for group in range(len(sizes)):
            chances[group] = min(chances[group] * factor, 1.0)


@kernel
def _group(levels: Levels) -> tuple[Integers, Integers]:
    """Past ten markers some groups share a number, which costs precision but adds no bias."""
    groups = np.zeros(levels.shape[1], np.uint16)
    for marker in range(len(levels)):
        row = levels[marker]
        for event in range(len(row)):
            third = (row[event] > np.uint8(85)) + (row[event] > np.uint8(170))
            groups[event] = groups[event] * 3 + third
    sizes = np.zeros(_GROUPS, np.int32)
    for group in groups:
        sizes[group] += 1
    return groups, sizes


@kernel
def _draw(
    levels: Levels, groups: Integers, occupied: Integers, chances: Floats
) -> tuple[Levels, Floats]:
    """Systematic sampling within each group: a tube always gives the same sample."""
    places = np.empty(_GROUPS, np.uint16)
    steps, owed = np.empty(len(occupied), np.int64), np.empty(len(occupied), np.int64)
    for place, group in enumerate(occupied):
        places[group] = place
        steps[place] = np.float32(chances[place]) * 2.0**_POINT
        # Each group starts at its own phase, or none of the smallest would ever be drawn.
        owed[place] = (group * 40503 % _GROUPS) * (2**_POINT // _GROUPS)
    drawn, count = np.empty(len(groups), np.uint32), np.uint64(0)
    for event in range(len(groups)):
        own = places[groups[event]]
        due = owed[own] + steps[own]
        owed[own] = due & (2**_POINT - 1)
        drawn[count] = event
        count += np.uint64(due >> _POINT)
    sample, weights = np.empty((int(count), len(levels)), np.uint8), np.empty(count, np.float32)
    for row, kept in enumerate(drawn[:count]):
        weights[row] = np.float32(1) / np.float32(chances[places[groups[kept]]])
        for marker in range(len(levels)):
            sample[row, marker] = levels[marker, kept]
    return sample, weights

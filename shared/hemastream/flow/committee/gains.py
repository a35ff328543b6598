"""Varies the training cases' gains, so that the experts outlast a service visit."""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Integers, Levels
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.events import TOP, Events
from hemastream.flow.preparation.panel import Scale

_ON_ARCSINH_SCALES, _ON_LINEAR_SCALES = 0.15, 0.045
"""Standard deviations of the logarithm of the gain."""


def vary_gains(events: Events, scales: Sequence[Scale], rng: np.random.Generator) -> None:
    """Changes the events in place, by one random gain for each case and marker."""
    tables = np.empty((events.cases, len(scales), TOP + 1), np.uint8)
    for column, scale in enumerate(scales):
        spread = _ON_ARCSINH_SCALES if scale.cofactor else _ON_LINEAR_SCALES
        gains = rng.lognormal(0, spread, (events.cases, 1))
        tables[:, column] = scale.level(scale.value(np.arange(TOP + 1) + 0.5) * gains).clip(0, TOP)
    _translate(events.levels, events.starts, tables)


@kernel
def _translate(levels: Levels, starts: Integers, tables: Levels) -> None:
    for case in range(len(tables)):
        for event in range(starts[case], starts[case + 1]):
            for marker in range(levels.shape[1]):
                levels[event, marker] = tables[case, marker, levels[event, marker]]

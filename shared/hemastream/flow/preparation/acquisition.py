"""Measures how one file's acquisition went: its flow, its steadiness and its saturation."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from hemastream.arrays import Floats, Levels
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.panel import measured_columns
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import TubeDescription

_STRETCHES = 20
_SHORTEST_STRETCH = 100
_EVENTS_FOR_SATURATION = 2048
_EVENTS_FOR_SPREAD = 1000
_FEWEST_TICKS = 10
_CHANCE_ERRORS = 4


@dataclass(frozen=True)
class Acquisition:
    events: int
    compensation: str
    simulated: bool
    unevenness: float
    """How many times slower or faster than usual the worst stretch ran; 1 without a clock."""
    drift: Floats
    """For each marker, the furthest that a stretch's mean level strays, beyond chance."""
    saturation: Floats
    """For each marker, the share of events piled up at the top of the detector's range."""
    description: TubeDescription


def measure_acquisition(tube: Tube, markers: tuple[str, ...], levels: Levels) -> Acquisition:
    stretches = min(_STRETCHES, max(len(tube.events) // _SHORTEST_STRETCH, 1))
    return Acquisition(
        events=len(tube.events),
        compensation=tube.description.compensation,
        simulated=tube.description.simulated,
        unevenness=_unevenness(tube, stretches),
        drift=_drift(levels, stretches),
        saturation=_saturation(tube, markers),
        description=tube.description,
    )


def _unevenness(tube: Tube, stretches: int) -> float:
    roles = [channel.role for channel in tube.description.channels]
    if "time" not in roles:
        return 1.0
    times = tube.events[:, roles.index("time")]
    step = (len(times) - 1) / stretches
    bounds = [*(times.item(int(n * step)) for n in range(stretches)), times.item(-1)]
    # Some clocks wrap round.
    durations = [end - start for start, end in pairwise(bounds) if end >= start]
    usual = median(durations) if durations else 0
    if usual < _FEWEST_TICKS * _tick(times[: _SHORTEST_STRETCH * 10]):
        return 1.0
    return float(max(max(durations) / usual, usual / max(min(durations), usual / 100)))


@kernel
def _tick(times: Floats) -> float:
    """The clock's resolution: a coarse one says nothing about the flow."""
    tick = np.inf
    for event in range(1, len(times)):
        step = times[event] - times[event - 1]
        tick = step if 0 < step < tick else tick
    return tick


def _drift(levels: Levels, stretches: int) -> Floats:
    means, errors = _stretch_means(levels, stretches)
    middle = np.sort(means, axis=1)[:, stretches // 2, None]
    drift: Floats = np.maximum(np.abs(means - middle).max(axis=1) - _CHANCE_ERRORS * errors, 0)
    return drift


@kernel
def _stretch_means(levels: Levels, stretches: int) -> tuple[Floats, Floats]:
    """By marker: each stretch's mean level, and the standard error of such a mean."""
    length, step = levels.shape[1] // stretches, levels.shape[1] // _EVENTS_FOR_SPREAD + 1
    means, errors = np.empty((len(levels), stretches)), np.empty(len(levels))
    for marker in range(len(levels)):
        for stretch in range(stretches):
            own, total = levels[marker][stretch * length :], np.uint32(0)
            for event in range(length):
                total = np.uint32(total + own[event])
            means[marker, stretch] = total / length
        some, sums, squares = levels[marker][::step], np.int64(0), np.int64(0)
        for level in some:
            sums += np.int64(level)
            squares += np.int64(level) * np.int64(level)
        errors[marker] = np.sqrt((squares * len(some) - sums * sums) / length) / len(some)
    return means, errors


def _saturation(tube: Tube, markers: tuple[str, ...]) -> Floats:
    """Ties at the highest value, since a file's stated range is often not its detector's."""
    columns = measured_columns(tube.description)
    shares = _ties_at_top(tube.events, len(tube.events) // _EVENTS_FOR_SATURATION + 1).tolist()
    return np.array([shares[columns[marker]] if marker in columns else 0.0 for marker in markers])


@kernel
def _ties_at_top(events: Floats, step: int) -> Floats:
    tops, ties = events[0].copy(), np.zeros(events.shape[1])
    rows = range(step, len(events), step)
    for row in rows:
        for column, value in enumerate(events[row]):
            if value >= tops[column]:
                ties[column] = ties[column] + 1 if value == tops[column] else 0
                tops[column] = value
    for column in range(len(ties)):
        ties[column] /= len(rows) + 1
    return ties

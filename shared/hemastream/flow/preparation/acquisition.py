"""Measures how one file's acquisition went: its flow, its steadiness and its saturation."""

from dataclasses import dataclass
from statistics import median

import numpy as np

from hemastream.arrays import Floats, Levels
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
    bounds = np.linspace(0, len(tube.events) - 1, stretches + 1).astype(int)
    durations = np.diff(tube.events[bounds, roles.index("time")].astype(float))
    durations = durations[durations >= 0]  # Some clocks wrap round.
    usual = median(durations.tolist()) if len(durations) else 0
    if usual < _FEWEST_TICKS * _tick(tube.events[: _SHORTEST_STRETCH * 10, roles.index("time")]):
        return 1.0
    return float(max(durations.max() / usual, usual / max(durations.min(), usual / 100)))


def _tick(times: Floats) -> float:
    """The clock's resolution: a coarse one says nothing about the flow."""
    steps = np.diff(times)
    return float(steps[steps > 0].min(initial=np.inf))


def _drift(levels: Levels, stretches: int) -> Floats:
    length = levels.shape[1] // stretches
    in_stretches = levels[:, : length * stretches].reshape(len(levels), stretches, length)
    means = in_stretches.sum(axis=2, dtype=np.uint32) / length
    middle = np.sort(means, axis=1)[:, stretches // 2, None]
    chance = (
        _CHANCE_ERRORS
        * levels[:, :: levels.shape[1] // _EVENTS_FOR_SPREAD + 1].std(axis=1)
        / np.sqrt(length)
    )
    drift: Floats = np.maximum(np.abs(means - middle).max(axis=1) - chance, 0)
    return drift


def _saturation(tube: Tube, markers: tuple[str, ...]) -> Floats:
    """Ties at the highest value, since a file's stated range is often not its detector's."""
    columns = measured_columns(tube.description)
    some = tube.events[:: len(tube.events) // _EVENTS_FOR_SATURATION + 1]
    values = np.ascontiguousarray(some.T[[columns.get(marker, 0) for marker in markers]])
    shares: Floats = ((values == values.max(axis=1, keepdims=True)).sum(axis=1) - 1) / len(some)
    shares[[marker not in columns for marker in markers]] = 0
    return shares

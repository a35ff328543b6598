"""Samples a tube and puts its stains on a scale of decades."""

import re
from dataclasses import dataclass
from math import isfinite
from statistics import median
from typing import Literal

import numpy as np

from hemastream.arrays import Floats, Integers
from hemastream.flow.fcs.markers import detector_of, signal_of
from hemastream.flow.kernels import kernel
from hemastream.flow.linear import linear_map, linear_range, without_log_amplification
from hemastream.flow.overview import parameters
from hemastream.flow.preparation.panel import ScaleMode
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Channel

_EVENTS_FOR_SCALES = 1000
_WIDTH = re.compile(r"[ ._-](?:W|TOF|Width)\b", re.IGNORECASE)


@dataclass(frozen=True)
class ScaledTube:
    rows: Integers
    stains: dict[str, Floats]
    scatter: dict[str, Floats]
    """Linear, in the file's units."""
    pulse: tuple[Floats, Floats] | None
    """The height and the length of each scatter pulse, if the file holds enough to tell."""
    source: Literal["linear", "stored"]


def scale_tube(
    tube: Tube, scale: ScaleMode, most_events: int = parameters.MOST_EVENTS
) -> ScaledTube:
    channels = tube.description.channels
    rows, events = _sample(tube.events, most_events)
    stained = [i for i, channel in enumerate(channels) if channel.role == "fluorescence"]
    stored = scale == "stored" or _is_on_display_scale(tube, _thinned(events.T)[stained])
    if stored:
        values = events.T.copy()
    else:
        amplified = without_log_amplification(Tube(tube.description, events))
        values = linear_map(tube.description).T @ amplified.astype(np.float32, copy=False).T
    thinned = np.sort(_thinned(values)[stained])
    if thinned.size and stored:
        values[stained] *= parameters.DISPLAY_DECADES / _brightest(thinned)
    elif thinned.size:
        cofactors = _cofactors(thinned, [channels[i] for i in stained])
        for i, cofactor in zip(stained, cofactors, strict=True):
            _to_decades(values[i], cofactor, _DECADES)
    return ScaledTube(
        rows,
        {channels[i].marker: values[i] for i in stained if _varies(values[i])},
        {c.marker: values[i] for i, c in enumerate(channels) if c.role == "scatter"},
        _pulse(channels, values),
        "stored" if stored else "linear",
    )


def _sample(events: Floats, most_events: int) -> tuple[Integers, Floats]:
    """Evenly through the run, without events that hold no number."""
    size = min(len(events), most_events)
    rows = np.arange(size) * len(events) // max(size, 1)
    sample = events.take(rows, axis=0)
    with np.errstate(all="ignore"):
        squares = sample.ravel().dot(sample.ravel())
    if not isfinite(squares):
        rows = rows[np.isfinite(sample).all(axis=1)]
        sample = events.take(rows, axis=0)
    return rows, sample


def _decades_table() -> Floats:
    """By a float32's top 16 bits: the line that stands for arcsinh over ln 10 among such values."""
    with np.errstate(all="ignore"):
        ends = (np.arange(2**16 + 1, dtype=np.uint32) << 16).view(np.float32).astype(float)
        decades = np.arcsinh(ends) / np.log(10)
        slopes = np.diff(decades) / np.diff(ends)
        lines = np.column_stack([decades[:-1] - slopes * ends[:-1], slopes])
    table: Floats = np.nan_to_num(lines, posinf=0, neginf=0).astype(np.float32).ravel()
    return table


_DECADES = _decades_table()


@kernel
def _to_decades(values: Floats, cofactor: float, lines: Floats) -> None:
    """In place, to within 0.00001 of a decade."""
    bits, factor = values.view(np.uint32), np.float32(1 / cofactor)
    for event in range(len(values)):
        values[event] *= factor
    for event in range(len(values)):
        line = np.uint64(bits[event] >> 16) << np.uint64(1)
        values[event] = lines[line] + lines[line + np.uint64(1)] * values[event]


@kernel
def _varies(values: Floats) -> bool:
    """A detector that was switched off shows nothing, not even that cells are negative."""
    event = 0
    while event < len(values) and values[event] == values[0]:
        event += 1
    return event < len(values)


def _thinned(values: Floats) -> Floats:
    return values[:, :: values.shape[1] // _EVENTS_FOR_SCALES + 1]


def _brightest(ordered: Floats) -> float:
    return float(max(*ordered[:, int(0.995 * ordered.shape[1])].tolist(), 1e-6))


def _is_on_display_scale(tube: Tube, stains: Floats) -> bool:
    """Linear stains span decades. On a display scale no channel's top is far from its middle."""
    description = tube.description
    amplified = any(c.log_decades for c in description.channels if c.role == "fluorescence")
    if amplified or not stains.size:
        return False
    ordered = np.sort(stains)
    lower_quartiles = ordered[:, ordered.shape[1] // 4]
    return bool(median(lower_quartiles.tolist()) > _brightest(ordered) / 10)


def _cofactors(ordered: Floats, channels: list[Channel]) -> list[float]:
    """Wide enough that the noise about zero makes one peak, not two."""
    top = _brightest(ordered)
    cofactors = []
    for channel, values in zip(channels, ordered, strict=True):
        usual = min(max(linear_range(channel) * parameters.COFACTOR_OF_RANGE, top / 2000), top / 60)
        noise = -values.item(values.searchsorted(np.float32(0)) // 2)
        cofactors.append(min(max(3 * noise, usual), 5 * usual))
    return cofactors


def _pulse(channels: tuple[Channel, ...], values: Floats) -> tuple[Floats, Floats] | None:
    spare = any(channel.role == "unused" for channel in channels)
    for marker in ("FSC", "SSC") if spare else ():
        detectors = {detector_of(c.name) for c in channels if c.marker == marker}
        signals = {
            signal_of(c.name): values[i]
            for i, c in enumerate(channels)
            if detector_of(c.name) in detectors
            and not c.log_decades
            and (signal_of(c.name) != "W" or _WIDTH.search(c.name))
        }
        if "A" in signals and "H" in signals:
            return signals["H"], signals["A"] / np.maximum(signals["H"], 1e-6)
        if "W" in signals and "H" in signals:
            return signals["H"], signals["W"]
        if "W" in signals and "A" in signals:
            return signals["A"] / np.maximum(signals["W"], 1e-6), signals["W"]
    return None

"""Turns a tube's stored values into linear, compensated ones."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Channel, Spillover, TubeDescription


def linear_events(tube: Tube) -> NDArray[np.float32]:
    """One row per event and one column per channel. Do not write to it: it may be the tube's."""
    events = without_log_amplification(tube)
    matrix = linear_map(tube.description)
    if np.array_equal(matrix, np.eye(len(matrix))):
        return events
    return events @ matrix


def without_log_amplification(tube: Tube) -> NDArray[np.float32]:
    """The events with log-amplified channels expanded; the tube's own array if there is none."""
    channels = tube.description.channels
    if not any(channel.log_decades for channel in channels):
        return tube.events
    events = tube.events.copy()
    for column, channel in enumerate(channels):
        if channel.log_decades:
            decades = np.clip(events[:, column] / channel.range, 0, 1) * channel.log_decades
            events[:, column] = channel.log_offset * 10**decades
    return events


def linear_map(description: TubeDescription) -> NDArray[np.float32]:
    """The square matrix that divides by gain and then compensates: `events @ matrix`."""
    spillover = description.spillover if description.compensation == "needed" else None
    return _linear_map(tuple(channel.gain for channel in description.channels), spillover).copy()


@lru_cache(maxsize=32)
def _linear_map(gains: tuple[float, ...], spillover: Spillover | None) -> NDArray[np.float32]:
    """Cached, since the committee and the overview both need it for every tube."""
    matrix = np.eye(len(gains))
    if spillover:
        columns = np.array(spillover.channels)
        matrix[columns[:, None], columns] = np.linalg.inv(spillover.matrix)
    return np.asarray(matrix / np.array(gains)[:, None], np.float32)


def linear_range(channel: Channel) -> float:
    """The top of a channel's scale in linear values."""
    if channel.log_decades:
        return float(channel.log_offset * 10**channel.log_decades)
    return channel.range / channel.gain

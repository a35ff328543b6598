"""What a dataset's keywords say about each of its channels."""

from collections.abc import Sequence
from functools import lru_cache
from math import isclose

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.fcs.datasets import Dataset
from hemastream.flow.fcs.keywords import parse_number
from hemastream.flow.fcs.limits import MAX_LABEL_CHARACTERS
from hemastream.flow.fcs.markers import (
    Signal,
    antigens_in,
    detector_of,
    interpret_channels,
    signal_of,
)
from hemastream_schemas.tubes import Channel

_MOST_DECADES = 12

Scale = tuple[float, float, float, float]
"""Range, decades of log amplification, the value at zero of a log scale, and gain."""


def names_of(dataset: Dataset) -> list[str]:
    return [name or f"P{number}" for number, name in enumerate(_each(dataset, "$P{}N"), start=1)]


def labels_of(dataset: Dataset) -> list[str]:
    stains, analytes = _each(dataset, "$P{}S"), _each(dataset, "$P{}ANALYTE")
    # The analyte is by definition the antigen, while the stain's label is free text.
    return [
        analyte if not stain or (antigens_in(analyte) and not antigens_in(stain)) else stain
        for stain, analyte in zip(stains, analytes, strict=True)
    ]


def _each(dataset: Dataset, key: str) -> list[str]:
    numbers = range(1, len(dataset.layout.columns) + 1)
    return [dataset.keywords.get(key.format(n), "")[:MAX_LABEL_CHARACTERS] for n in numbers]


def borrowed_labels(raw: Dataset, labelled: Dataset) -> list[str]:
    """An LMD names its stains only in the first dataset, whose channels are in another order."""
    labels = labels_of(labelled)
    by_address = dict(zip(_each(labelled, "@P{}ADDRESS"), labels, strict=True))
    by_signal: dict[tuple[str, str], str] = {}
    for name, label in zip(names_of(labelled), labels, strict=True):
        if label != name:
            by_signal.setdefault((detector_of(name), signal_of(name)), label)
    return [
        by_signal.get((detector_of(name), signal_of(name)))
        or (by_address.get(address, "") if address else "")
        or own
        for name, address, own in zip(
            names_of(raw), _each(raw, "@P{}ADDRESS"), labels_of(raw), strict=True
        )
    ]


def describe_channels(
    dataset: Dataset, labels: Sequence[str], events: NDArray[np.float32]
) -> tuple[Channel, ...]:
    scales = tuple(_scale(dataset, column, events) for column in range(len(labels)))
    kinds = map(
        " ".join, zip(_each(dataset, "$P{}TYPE"), _each(dataset, "$P{}FEATURE"), strict=True)
    )
    signals = tuple(
        Signal(name, label, scale[1] > 0, kind.strip())
        for name, label, scale, kind in zip(names_of(dataset), labels, scales, kinds, strict=True)
    )
    return _channels(signals, scales)


@lru_cache(maxsize=256)
def _channels(signals: tuple[Signal, ...], scales: tuple[Scale, ...]) -> tuple[Channel, ...]:
    return tuple(
        Channel(
            name=name,
            label=label,
            marker=meaning.marker,
            role=meaning.role,
            range=top,
            log_decades=decades,
            log_offset=offset,
            gain=1 if meaning.role == "time" else gain,
        )
        for (name, label, *_), meaning, (top, decades, offset, gain) in zip(
            signals, interpret_channels(signals), scales, strict=True
        )
    )


def _scale(dataset: Dataset, column: int, events: NDArray[np.float32]) -> Scale:
    keywords, prefix = dataset.keywords, f"$P{column + 1}"
    # R's flowCore rescales values, but leaves $PnR and sometimes $PnE as they were.
    rescaled = keywords.get("TRANSFORMATION", "").lower() == "applied"
    top = keywords.number(f"FLOWCORE_{prefix}RMAX", 0) if rescaled else 0
    top = top if top > 0 else _range(dataset, column, events)
    decades, offset = _amplification(keywords.get(f"{prefix}E") or "0,0", f"{prefix}E")
    if not decades:
        gain = keywords.number(f"{prefix}G", 1)
        return top, 0, 1, gain if 1e-6 < gain < 1e6 else 1
    linear_top = offset * 10**decades
    if not dataset.layout.columns[column].integer and (
        # Floats are linear from FCS 3.1 on. Before it, they may be a log amplifier's channels.
        dataset.version >= "3.1"
        or rescaled
        or isclose(top, linear_top, rel_tol=0.01)
        or events[:, column].max(initial=0) > top
    ):
        return linear_top, 0, 1, 1
    return top, decades, offset, 1


def _range(dataset: Dataset, column: int, events: NDArray[np.float32]) -> float:
    """Floats are read without `$PnR`, so their own values stand in for one that is no number."""
    try:
        return max(dataset.keywords.number(f"$P{column + 1}R"), 1)
    except InputError:
        values = events[:, column]
        return float(values.max(initial=1, where=np.isfinite(values)))


@lru_cache(maxsize=64)
def _amplification(text: str, key: str) -> tuple[float, float]:
    fields = text.split(",")
    if len(fields) == 4:  # written with decimal commas
        fields = [".".join(fields[:2]), ".".join(fields[2:])]
    numbers = [parse_number(field, key) for field in fields]
    decades, offset = numbers[0], numbers[-1] if len(numbers) > 1 else 0
    if len(numbers) > 2 or not (0 <= decades <= _MOST_DECADES and 0 <= offset < 1e6):
        raise InputError(f"The keyword {key} describes no amplifier: {text[:40]!r}.")
    return decades, offset or 1

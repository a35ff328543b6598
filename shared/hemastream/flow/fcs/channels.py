"""What a dataset's keywords say about each of its channels."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.fcs.datasets import Dataset
from hemastream.flow.fcs.keywords import parse_number
from hemastream.flow.fcs.limits import MAX_LABEL_CHARACTERS
from hemastream.flow.markers import Signal, detector_of, interpret_channels, signal_of
from hemastream_schemas.tubes import Channel

_MOST_DECADES = 12

Scale = tuple[float, float, float, float]
"""Range, decades of log amplification, the value at zero of a log scale, and gain."""


def names_of(dataset: Dataset) -> list[str]:
    return [name or f"P{number}" for number, name in enumerate(_each(dataset, "$P{}N"), start=1)]


def labels_of(dataset: Dataset) -> list[str]:
    stains, analytes = _each(dataset, "$P{}S"), _each(dataset, "$P{}ANALYTE")
    return [stain or analyte for stain, analyte in zip(stains, analytes, strict=True)]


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
    return _channels(tuple(zip(names_of(dataset), labels, strict=True)), scales)


@lru_cache(maxsize=256)
def _channels(named: tuple[tuple[str, str], ...], scales: tuple[Scale, ...]) -> tuple[Channel, ...]:
    signals = (Signal(*pair, scale[1] > 0) for pair, scale in zip(named, scales, strict=True))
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
        for (name, label), meaning, (top, decades, offset, gain) in zip(
            named, interpret_channels(tuple(signals)), scales, strict=True
        )
    )


def _scale(dataset: Dataset, column: int, events: NDArray[np.float32]) -> Scale:
    keywords, prefix = dataset.keywords, f"$P{column + 1}"
    # R's flowCore rescales values, but leaves $PnR and sometimes $PnE as they were.
    rescaled = keywords.get("TRANSFORMATION", "").lower() == "applied"
    top = keywords.number(f"FLOWCORE_{prefix}RMAX", 0) if rescaled else 0
    top = top if top > 0 else max(keywords.number(f"{prefix}R", 0), 1)
    decades, offset = _amplification(keywords.get(f"{prefix}E") or "0,0", f"{prefix}E")
    if not decades:
        gain = keywords.number(f"{prefix}G", 1)
        return top, 0, 1, gain if 1e-6 < gain < 1e6 else 1
    if not dataset.layout.columns[column].integer and (rescaled or events[:, column].max() > top):
        return offset * 10**decades, 0, 1, 1
    return top, decades, offset, 1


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

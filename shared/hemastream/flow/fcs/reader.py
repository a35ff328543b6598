"""Reads a file as one tube."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.fcs.channels import borrowed_labels, describe_channels, labels_of
from hemastream.flow.fcs.compensation import find_compensation
from hemastream.flow.fcs.datasets import Dataset, FcsFile, open_fcs
from hemastream.flow.fcs.keywords import Keywords
from hemastream.flow.fcs.limits import MAX_LABEL_CHARACTERS
from hemastream.flow.fcs.spill_evidence import is_compensated_already
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Channel, TubeDescription

SUFFIXES = (".fcs", ".lmd", *(f".{number:03}" for number in range(1000)))
"""A FACSCalibur numbers its files instead."""

SIMULATED_KEYWORD = "HEMASTREAM SIMULATED"
PASSED_ON = (
    "$CYTSN",
    "@CYTOMETERID",
    "CYTNUM",
    "$TIMESTEP",
    "$ETIM",
    "TUBE NAME",
    "@TESTNAME",
    "TESTNAME",
    "@PANEL",
    "PANEL NAME",
)
"""The only keywords that leave the reader with a tube. Others may name patients or staff."""

_LARGEST_VALUE = 1e15


@dataclass(frozen=True)
class TubeFile:
    tube: Tube
    keywords: Keywords
    """All of them, patients' names included: for finding the case id, not for passing on."""


def read_tube(source: Path | bytes) -> Tube:
    """The tube in an FCS or LMD file. A damaged or incomplete file raises `InputError`."""
    return read_tube_file(source).tube


def read_tube_file(source: Path | bytes) -> TubeFile:
    with open_fcs(source) as file:
        keywords = _tube_keywords(file)
        tubes = [read_dataset(file, dataset) for dataset in file.datasets]
    tube = tubes[-1]
    if not len(tube.events):
        raise InputError("The file holds no events.")
    _require_numbers(tube.events, tube.description.channels)
    return TubeFile(tube, keywords)


def read_keywords(source: Path | bytes) -> Keywords:
    """A tube's keywords, without reading its events."""
    with open_fcs(source) as file:
        return _tube_keywords(file)


def read_dataset(file: FcsFile, dataset: Dataset) -> Tube:
    """One dataset as it is stored. An LMD's raw dataset gets the first one's stains and matrix."""
    events = file.events(dataset)
    first = file.datasets[0] if is_lmd(file) and dataset is file.datasets[1] else None
    labels = borrowed_labels(dataset, first) if first else labels_of(dataset)
    channels = describe_channels(dataset, labels, events)
    state, spillover = find_compensation(
        dataset.keywords, channels, first.keywords if first else None
    )
    keywords = Keywords(dataset.keywords | first.keywords) if first else dataset.keywords

    def text(key: str) -> str:
        return keywords.get(key, "")[:MAX_LABEL_CHARACTERS]

    description = TubeDescription(
        channels=channels,
        events=len(events),
        compensation=state,
        spillover=spillover,
        instrument=text("$CYT"),
        acquired=keywords.acquired,
        keywords={key: text(key) for key in PASSED_ON if keywords.get(key)},
        simulated=bool(text(SIMULATED_KEYWORD)),
    )
    tube = Tube(description, events)
    # An LMD's second dataset is raw by construction: no analysis program writes one.
    if not first and is_compensated_already(tube):
        applied = {"compensation": "applied", "spillover": None}
        return Tube(description.model_copy(update=applied), events)
    return tube


def is_lmd(file: FcsFile) -> bool:
    """Beckman Coulter stores each event twice: compensated as FCS 2.0, then raw as FCS 3.0."""
    first, last = file.datasets[0], file.datasets[-1]
    versions = (first.version, last.version)
    return len(file.datasets) == 2 and versions == ("2.0", "3.0") and first.count == last.count


def _tube_keywords(file: FcsFile) -> Keywords:
    if len(file.datasets) > 1 and not is_lmd(file):
        raise InputError(
            f"The file holds {len(file.datasets)} datasets, which may be different patients'. "
            "Export one file for each tube."
        )
    return Keywords(file.datasets[-1].keywords | file.datasets[0].keywords)


def _require_numbers(events: NDArray[np.float32], channels: tuple[Channel, ...]) -> None:
    """A derived channel, such as a ratio, may be undefined: that is set to zero."""
    values = events.ravel()
    with np.errstate(all="ignore"):
        if values @ values < _LARGEST_VALUE**2:
            return
    for column, channel in zip(events.T, channels, strict=True):
        impossible = ~(np.abs(column) < _LARGEST_VALUE)
        if channel.role != "unused" and impossible.any():
            raise InputError(
                f"Channel {channel.name} has {impossible.sum():,} values that are no measurements "
                "(infinite or not a number): the file is damaged."
            )
        column[impossible] = 0

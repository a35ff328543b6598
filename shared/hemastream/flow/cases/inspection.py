"""What a file holds, dataset by dataset, for a person who is setting up an instrument."""

from collections.abc import Callable
from functools import partial
from pathlib import Path, PurePath
from typing import Literal

import numpy as np

from hemastream.flow.cases.identity import DEFAULT_RULES, Identity, IdentityRules, identify
from hemastream.flow.fcs.channels import labels_of
from hemastream.flow.fcs.compensation import MEANINGS, State
from hemastream.flow.fcs.datasets import Dataset, FcsFile, open_fcs
from hemastream.flow.fcs.keywords import Keywords
from hemastream.flow.fcs.markers import scatter_warning
from hemastream.flow.fcs.reader import is_lmd, read_dataset
from hemastream_schemas.base import Record
from hemastream_schemas.tubes import ChannelRole


class InspectedChannel(Record):
    name: str
    label: str
    """As this dataset has it."""
    marker: str
    role: ChannelRole
    median: float | None
    """Of the stored values: no gain, log amplification or compensation is undone."""


class InspectedDataset(Record):
    schema_version: Literal[1] = 1
    file: str
    dataset: int
    version: str
    scored: bool
    """Whether scoring reads this dataset."""
    case_id: str
    instrument: str
    simulated: bool
    events: int
    compensation: State
    channels: tuple[InspectedChannel, ...]

    def heading(self) -> str:
        return (
            f"{self.file}, dataset {self.dataset}{'' if self.scored else ' (not scored)'}\n"
            f"FCS {self.version}, {self.instrument or 'unnamed instrument'}, "
            f"{self.events:,} {'simulated ' if self.simulated else ''}events\n"
            f"Case: {self.case_id}\n"
            f"Compensation: {MEANINGS[self.compensation]}\n"
            f"{scatter_warning(each.marker for each in self.channels if each.role == 'scatter')}"
        ).rstrip()


def inspect_file(
    path: Path, rules: IdentityRules = DEFAULT_RULES, name: PurePath | None = None
) -> list[InspectedDataset]:
    """`name` is the file's path below the watched folder, which may give its case id."""
    with open_fcs(path) as file:
        identifying = partial(identify, path=name or PurePath(path.name), rules=rules)
        return [_inspect(path, file, dataset, identifying) for dataset in file.datasets]


def _inspect(
    path: Path, file: FcsFile, dataset: Dataset, identifying: Callable[[Keywords], Identity]
) -> InspectedDataset:
    tube = read_dataset(file, dataset)
    description = tube.description
    keywords = dataset.keywords | file.datasets[0].keywords if is_lmd(file) else dataset.keywords
    channels = zip(description.channels, labels_of(dataset), tube.events.T, strict=True)
    return InspectedDataset(
        file=str(path),
        dataset=file.datasets.index(dataset) + 1,
        version=dataset.version,
        scored=dataset is file.datasets[-1] and (len(file.datasets) == 1 or is_lmd(file)),
        case_id=identifying(Keywords(keywords)).case_id,
        instrument=description.instrument,
        simulated=description.simulated,
        events=description.events,
        compensation=description.compensation,
        channels=tuple(
            InspectedChannel(
                name=channel.name,
                label=label,
                marker=channel.marker,
                role=channel.role,
                median=_median(values),
            )
            for channel, label, values in channels
        ),
    )


def _median(values: np.ndarray) -> float | None:
    numbers = values[np.isfinite(values)].astype(float)
    return float(np.median(numbers)) if len(numbers) else None

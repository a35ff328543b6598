"""A laboratory's tubes, their markers and display scales, learned from its own files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from hemastream.arrays import Floats
from hemastream.errors import InputError
from hemastream.flow.linear import linear_events
from hemastream.flow.tube import Tube
from hemastream_schemas.base import Record
from hemastream_schemas.tubes import TubeDescription

ScaleMode = Literal["auto", "stored"]
"""`stored` takes the files' values as already compensated and transformed."""

MOST_MARKERS = 64
MOST_LACKING = 2
"""Stains that a file may lack and still be its tube, if it has twice as many of the others."""
_QUANTILES = (0.002, 0.02, 0.25, 0.999)
_EVENTS_FOR_QUANTILES = 10_000
_HEADROOM = 0.06
_DECADE = 10


class Scale(Record):
    """Maps a marker's values to levels 0-255: `low` and `high` are the ends, after transform."""

    marker: str
    scatter: bool
    cofactor: float | None
    """The transform is arcsinh(value / cofactor); None if the scale is linear."""
    low: float
    high: float

    def level(self, value: ArrayLike) -> Floats:
        """Where linear, compensated values fall on the scale, neither rounded nor clipped."""
        shown = np.asarray(value, float)
        shown = np.arcsinh(shown / self.cofactor) if self.cofactor else shown
        levels: Floats = 256 * (shown - self.low) / (self.high - self.low)
        return levels

    def value(self, level: ArrayLike) -> Floats:
        shown = self.low + np.asarray(level, float) / 256 * (self.high - self.low)
        values: Floats = self.cofactor * np.sinh(shown) if self.cofactor else shown
        return values


class PanelTube(Record):
    name: str
    scales: tuple[Scale, ...]
    gated_on: tuple[str, ...] = Field(default=(), exclude=True)
    """The markers of the parent gate, once a model has one. No file can do without them."""

    @property
    def markers(self) -> tuple[str, ...]:
        return tuple(scale.marker for scale in self.scales)

    def lacking(self, description: TubeDescription) -> tuple[str, ...]:
        present = measured_columns(description)
        return tuple(scale.marker for scale in self.scales if scale.marker not in present)

    def can_spare(self, markers: Collection[str]) -> bool:
        stains = {scale.marker for scale in self.scales if not scale.scatter}
        few = len(markers) <= min(MOST_LACKING, len(stains) // 3)
        return few and stains.difference(self.gated_on).issuperset(markers)


class Panel(Record):
    tubes: tuple[PanelTube, ...]
    scale: ScaleMode

    @property
    def tube_names(self) -> tuple[str, ...]:
        return tuple(tube.name for tube in self.tubes)

    @property
    def backbone(self) -> set[str]:
        """The markers that every tube has: those that the laboratory gates on."""
        return set.intersection(*(set(tube.markers) for tube in self.tubes))

    def tube(self, name: str) -> PanelTube:
        return self.tubes[self.tube_names.index(name)]

    def recognise(self, description: TubeDescription) -> str | None:
        """The fullest tube whose markers are all in the file, or else the one that nearly is."""
        present = measured_columns(description).keys()
        fitting = [tube for tube in self.tubes if present >= set(tube.markers)]
        if fitting:
            return max(fitting, key=lambda tube: len(tube.scales)).name
        gaps = {tube.name: set(tube.markers) - present for tube in self.tubes}
        near = {
            tube.name: len(gaps[tube.name])
            for tube in self.tubes
            # What all tubes have in common cannot show which one a file is.
            if tube.can_spare(gaps[tube.name])
            and (len(self.tubes) == 1 or present & set(tube.markers) - self.backbone)
        }
        nearest = [name for name, gap in near.items() if gap == min(near.values())]
        return nearest[0] if len(nearest) == 1 else None

    def match(self, files: Sequence[TubeDescription]) -> dict[str, list[int]]:
        """By tube, the positions of its files. One that lacks more markers than another is not."""
        found: dict[str, dict[int, list[int]]] = {}
        for position, file in enumerate(files):
            if name := self.recognise(file):
                gap = len(self.tube(name).lacking(file))
                found.setdefault(name, {}).setdefault(gap, []).append(position)
        return {name: by_gap[min(by_gap)] for name, by_gap in found.items()}


def measured_columns(description: TubeDescription) -> dict[str, int]:
    """The column of each scatter and fluorescence marker."""
    return {
        channel.marker: column
        for column, channel in enumerate(description.channels)
        if channel.role in ("scatter", "fluorescence")
    }


@dataclass(frozen=True)
class _Signal:
    """One marker in one file."""

    scatter: bool
    linear: bool
    quantiles: Floats


_File = dict[str, _Signal]


def learn_panel(cases: Iterable[Sequence[tuple[str, Tube]]], scale: ScaleMode = "auto") -> Panel:
    """From some cases' named tubes. Tubes that fewer than half of them have are left out."""
    files: dict[str, list[_File]] = defaultdict(list)
    count = 0
    for named_tubes in cases:
        count += 1
        for name, tube in named_tubes:
            if len(tube.events):
                files[name].append(_measure(tube, scale))
    tubes = [
        _learn_tube(name, files[name]) for name in sorted(files) if 2 * len(files[name]) >= count
    ]
    if not tubes:
        raise InputError("No tube is common to half of the cases: train one model for each panel.")
    names_by_markers: dict[frozenset[str], str] = {}
    for learned in tubes:
        first = names_by_markers.setdefault(frozenset(learned.markers), learned.name)
        if first != learned.name:
            raise InputError(
                f"Tubes {first} and {learned.name} have the same markers "
                f"({', '.join(learned.markers)}), so their files cannot be told apart."
            )
    return Panel(tubes=tuple(tubes), scale=scale)


def _measure(tube: Tube, scale: ScaleMode) -> _File:
    thinned = Tube(tube.description, tube.events[:: len(tube.events) // _EVENTS_FOR_QUANTILES + 1])
    values = thinned.events if scale == "stored" else linear_events(thinned)
    quantiles = np.quantile(np.nan_to_num(values, posinf=0, neginf=0), _QUANTILES, axis=0)
    signals = {}
    for marker, column in measured_columns(tube.description).items():
        channel = tube.description.channels[column]
        scatter = channel.role == "scatter"
        linear = scale == "stored" or (scatter and not channel.log_decades)
        signals[marker] = _Signal(scatter, linear, quantiles[:, column])
    return signals


def _learn_tube(name: str, files: list[_File]) -> PanelTube:
    seen = Counter(marker for file in files for marker in file)
    markers = [marker for marker, count in seen.items() if count >= 0.8 * len(files)]
    signals = {marker: [file[marker] for file in files if marker in file] for marker in markers}
    stains = [marker for marker in markers if not signals[marker][0].scatter]
    if not stains or len(markers) < 2:
        raise InputError(
            f"The files of tube {name} have too few markers in common ({', '.join(seen)} were "
            "seen). Check the manifest's tube column, and train one model for each panel."
        )
    if len(markers) > MOST_MARKERS:
        raise InputError(f"Tube {name} has {len(markers)} markers; the limit is {MOST_MARKERS}.")

    quantiles = {m: np.array([signal.quantiles for signal in signals[m]]) for m in markers}
    # A marker that nearly every cell has, such as CD45, shows no noise of its own; one that
    # hardly any has, such as CD103, shows no top. The tube's other stains stand in.
    noise = {marker: _noise_width(quantiles[marker]) for marker in markers}
    top = {marker: float(np.quantile(quantiles[marker][:, -1], 0.9)) for marker in markers}
    usual_noise = float(np.median([noise[marker] for marker in stains]))
    usual_top = float(np.median([top[marker] for marker in stains]))
    # Linear stains span decades above their noise. If none does, they are on a display scale
    # already, and a second transform would squeeze the bright cells together.
    transformed = max(top[m] for m in stains) < _DECADE * min(noise[m] for m in stains)
    scales = []
    for marker in markers:
        first = signals[marker][0]
        if not first.scatter:
            noise[marker] = min(noise[marker], 1.5 * usual_noise)
            top[marker] = max(top[marker], usual_top)
        width = max(noise[marker], abs(top[marker]) * 1e-4) or 1.0
        cofactor = None if first.linear or transformed else width
        ends = np.array([np.median(quantiles[marker][:, 0]), top[marker]])
        low, high = np.arcsinh(ends / cofactor) if cofactor else ends
        margin = _HEADROOM * (high - low) or 1.0
        scales.append(
            Scale(
                marker=marker,
                scatter=first.scatter,
                cofactor=cofactor,
                low=low - margin / 2,
                high=high + margin,
            )
        )
    return PanelTube(name=name, scales=tuple(scales))


def _noise_width(quantiles: Floats) -> float:
    """About three standard deviations of the unstained cells, which should stay one peak."""
    _, dimmest, quartile, _ = quantiles.T
    return float(np.median(np.maximum(np.abs(dimmest), 2 * (quartile - dimmest))))

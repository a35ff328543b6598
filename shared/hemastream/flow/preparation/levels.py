"""Turns a case's stored values into 8-bit levels on the panel's display scales."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from hemastream.arrays import Floats, Levels, Mask
from hemastream.errors import InputError
from hemastream.flow.kernels import kernel
from hemastream.flow.linear import linear_map, without_log_amplification
from hemastream.flow.preparation.acquisition import measure_acquisition
from hemastream.flow.preparation.events import keep_between
from hemastream.flow.preparation.panel import Panel, measured_columns
from hemastream.flow.preparation.sampling import sample_events
from hemastream.flow.preparation.summary import CaseSummary, TubeSummary
from hemastream.flow.tube import Tube
from hemastream_schemas.diagnoses import Condition, Population

_BLOCK = 4096
"""Events converted at a time, so that their float values stay in the processor's cache."""


@dataclass(frozen=True)
class PreparedTube:
    markers: tuple[str, ...]
    levels: Levels
    """One row per marker, one column per event, in the order of the source's events."""
    source: Tube
    absent: tuple[tuple[int, str], ...] = ()
    """The panel's markers that the file lacks, each after its place in the panel's tube."""

    def __getitem__(self, marker: str) -> Levels:
        row: Levels = self.levels[self.markers.index(marker)]
        return row

    def mask(self, conditions: Iterable[Condition]) -> Mask:
        """The events that meet every condition."""
        inside = np.ones(self.levels.shape[1], bool)
        for condition in conditions:
            keep_between(self[condition.marker], condition.low, condition.high, inside)
        return inside


@dataclass(frozen=True)
class PreparedCase:
    tubes: dict[str, PreparedTube]
    """By the panel's tube names, in its order. Missing tubes are absent."""

    def mask(self, population: Population) -> Mask:
        """The population's events, among those of its tube."""
        return self.tubes[population.tube].mask(population.gate + population.conditions)

    @cached_property
    def summary(self) -> CaseSummary:
        return CaseSummary({name: _summarise(tube) for name, tube in self.tubes.items()})


def prepare_case(panel: Panel, tubes: Sequence[Tube], *, whole: bool = True) -> PreparedCase:
    """Tubes are known by their markers, in any order. Those of other panels are passed over.

    So are those that lack a marker, if they must be `whole`, as for training.
    """
    filled = [tube for tube in tubes if len(tube.events)]
    found: dict[str, Tube] = {}
    for name, (first, *others) in panel.match([tube.description for tube in filled]).items():
        if whole and panel.tube(name).lacking(filled[first].description):
            continue
        if others:
            raise InputError(f"Two of the case's files have the markers of tube {name}.")
        found[name] = filled[first]
    if not found:
        raise InputError(why_nothing_fits(panel, tubes))
    names = [name for name in panel.tube_names if name in found]
    return PreparedCase({name: _prepare_tube(panel, name, found[name]) for name in names})


def why_nothing_fits(panel: Panel, tubes: Sequence[Tube]) -> str:
    present = [measured_columns(tube.description) for tube in tubes if len(tube.events)]
    if not present:
        return "The case has no events."
    lacking, name = min(
        (
            ([m for m in tube.markers if m not in columns], tube.name)
            for tube in panel.tubes
            for columns in present
        ),
        key=lambda gap: len(gap[0]),
    )
    return (
        "None of the case's files fits the model's panel. "
        f"The nearest lacks {', '.join(lacking)} of tube {name}."
    )


def _prepare_tube(panel: Panel, name: str, tube: Tube) -> PreparedTube:
    columns = measured_columns(tube.description)
    scales = [scale for scale in panel.tube(name).scales if scale.marker in columns]
    markers = tuple(scale.marker for scale in scales)
    absent = tuple(each for each in enumerate(panel.tube(name).markers) if each[1] not in columns)
    if panel.scale == "stored":
        events, mixing = tube.events, np.eye(tube.events.shape[1], dtype=np.float32)
    else:
        events, mixing = without_log_amplification(tube), linear_map(tube.description)
    cofactors = np.array([[scale.cofactor or 1] for scale in scales], np.float32)
    mixing = mixing.T[[columns[marker] for marker in markers]] / cofactors
    curved = np.array([scale.cofactor is not None for scale in scales])
    ends, tables = _level_tables(tuple((scale.low, scale.high) for scale in scales))

    levels = np.empty((len(scales), len(events)), np.uint8)
    for start in range(0, len(events), _BLOCK):
        values = mixing @ events[start : start + _BLOCK].T
        _quantise(values, curved, ends, tables, levels, start)
    return PreparedTube(markers, levels, tube, absent)


def _summarise(tube: PreparedTube) -> TubeSummary:
    markers, rows = tube.markers, tube.levels
    for column, marker in tube.absent:
        markers = (*markers[:column], marker, *markers[column:])
        rows = np.insert(rows, column, 0, axis=0)
    levels, weights = sample_events(rows)
    acquisition = measure_acquisition(tube.source, markers, rows)
    return TubeSummary(levels, weights, acquisition, tuple(column for column, _ in tube.absent))


@lru_cache(maxsize=32)
def _level_tables(scales: tuple[tuple[float, float], ...]) -> tuple[Floats, Levels]:
    """The scales' ends, and by scale the level of a float32's arcsinh.

    A table is indexed by the float's top 16 bits, which fix that to a fraction of a level.
    """
    middles = ((np.arange(2**16, dtype=np.uint32) << 16) | 0x8000).view(np.float32)
    curve = np.arcsinh(np.nan_to_num(middles).astype(float)).astype(np.float32)
    ends, tables = np.array(scales, np.float32), np.empty((len(scales), len(curve)), np.uint8)
    for (low, high), table in zip(ends, tables, strict=True):
        _to_levels(curve, low, high, table)
    return ends, tables


@kernel
def _quantise(
    values: Floats, curved: Mask, ends: Floats, tables: Levels, levels: Levels, start: int
) -> None:
    bits = values.view(np.uint32)
    for marker in range(len(values)):
        row, table, out = bits[marker], tables[marker], levels[marker][start:]
        if curved[marker]:
            for event in range(len(row)):
                out[event] = table[np.uint16(row[event] >> 16)]
        else:
            _to_levels(values[marker], ends[marker, 0], ends[marker, 1], out)


@kernel
def _to_levels(values: Floats, low: np.float32, high: np.float32, out: Levels) -> None:
    factor = np.float32(256) / (high - low)
    for event in range(len(values)):
        level = (values[event] - low) * factor
        level = level if level > 0 else np.float32(0)  # Not a number becomes 0 too.
        out[event] = np.int32(min(level, np.float32(255)))

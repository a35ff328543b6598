"""Matches an old panel's tubes with a new panel's, and aligns the scales of shared markers.

A model holds no events, but its quality control knows where each marker's quantiles usually lie.
The new files' quantiles are moved onto those. No label has a part in it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from hemastream.arrays import Floats, Levels
from hemastream.flow.committee.prior import TubeView
from hemastream.flow.preparation.events import TOP, Events
from hemastream.flow.preparation.panel import Panel, PanelTube, Scale
from hemastream.flow.preparation.summary import CaseSummary, TubeSummary
from hemastream.flow.quality.brightness import find_landmarks
from hemastream.flow.quality.control import TubeControl

# By judgement, not measured.
_ROUNDS = 2  # Quantiles are taken outside the gate, whose place depends on the scales.
_LANDMARK_ERROR = np.array([3, 3, 3, 3, 3, 2])  # In levels. Only the last shows stained cells.
_LOG_GAIN_SD = 1.0  # How far a gain may be from what the files' own noise suggests.
_LOG_SLOPE_SD = 0.03  # A decade of a linear signal stays a decade.
_LOG_STRETCH_SD = 0.5  # Any other scale may be stretched.

_LEVELS = np.arange(TOP + 1) + 0.5


def align(control: TubeControl, panel: Panel, cases: Sequence[CaseSummary]) -> TubeView | None:
    """The view of the new tube that is most like the old one. None if none has its gate."""
    old, gate = control.tube, control.gate
    candidates = [
        (tube, columns)
        for tube in panel.tubes
        if (columns := [_column(tube, marker) for marker in old.markers])
        and all(columns[place] is not None for place in gate.intervals)
    ]

    def shared_stains(candidate: tuple[PanelTube, list[int | None]]) -> int:
        pairs = enumerate(zip(old.scales, candidate[1], strict=True))
        return sum(
            c is not None and not s.scatter and i not in gate.intervals for i, (s, c) in pairs
        )

    best = max(candidates, key=shared_stains, default=None)
    if best is None or not shared_stains(best):
        return None
    new, columns = best
    files = [case.tubes[new.name] for case in cases if new.name in case.tubes]
    tables = np.tile(np.arange(TOP + 1, dtype=np.uint8), (len(columns), 1))
    for _ in range(_ROUNDS):
        view = TubeView(old=old, source=new.name, columns=tuple(columns), tables=tables)
        found = np.median([_landmarks(file, view, control) for file in files], axis=0)
        for place, column in enumerate(columns):
            if column is not None:
                usual = control.brightness.usual[place]
                tables[place] = _table(new.scales[column], found[column], old.scales[place], usual)
    return TubeView(old=old, source=new.name, columns=tuple(columns), tables=tables)


def _column(tube: PanelTube, marker: str) -> int | None:
    """A channel with two antibodies stands for either, since they stain different lineages."""
    if marker in tube.markers:
        return tube.markers.index(marker)
    return next((i for i, each in enumerate(tube.markers) if marker in each.split("+")), None)


def _landmarks(file: TubeSummary, view: TubeView, control: TubeControl) -> Floats:
    outside = everything = Events.of([file])
    if control.gate.intervals:
        outside = everything.rows(np.flatnonzero(~control.gate.contains(view.show(file).levels)))
    return find_landmarks(outside, everything)


def _table(new: Scale, found: Floats, old: Scale, usual: Floats) -> Levels:
    """The old level for each new one, such that the landmarks `found` fall near the `usual`."""
    curved = bool(new.cofactor and old.cofactor)

    def mapped(point: Floats, levels: Floats) -> Floats:
        shift, log_slope, log_gain = point
        if curved:
            levels = np.arcsinh(new.value(levels) / (new.cofactor or 1) * np.exp(log_gain))
            levels = 256 * (levels - old.low) / (old.high - old.low)
        moved: Floats = shift + np.exp(log_slope) * levels
        return moved

    # Quality control sets no lower limit on scatter's last landmark, so its middle is not known.
    weights = np.append(np.ones(len(usual) - 1), not old.scatter) / _LANDMARK_ERROR
    spreads = np.array([_LOG_SLOPE_SD if curved else _LOG_STRETCH_SD, _LOG_GAIN_SD])

    def errors(point: Floats) -> Floats:
        return np.append((mapped(point, found + 0.5) - usual - 0.5) * weights, point[1:] / spreads)

    best = least_squares(errors, np.zeros(3), loss="soft_l1").x
    return mapped(best, _LEVELS).clip(0, TOP).astype(np.uint8)

"""Stains a simulated patient's cells and runs them through the cytometer, well or badly."""

from functools import cache
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.simulation.cells import NEGATIVE, Cells
from hemastream.flow.simulation.panel import DISPLAY_RANGE, EMPTY, SCATTER, Panel
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Spillover, TubeDescription

Spoil = Literal[
    "missing_antibody", "no_compensation", "debris", "gain_drift", "wrong_stain", "clog"
]
SPOILS: tuple[Spoil, ...] = get_args(Spoil)

Floats = NDArray[np.float32]

_SHIFT_PATTERN = np.array([0.3, -0.3, 1, -1, 0.6, -0.6, 1, -0.8, -1, 0.8, -0.5])
_STAINING_SPREAD = 0.05
_SIGNAL_PER_PHOTON = 14.0
_TICKS_PER_EVENT = 1.0
_NOISE_POOL = 2**22
_HEIGHT_PER_AREA, _HEIGHT_SPREAD = 0.8, 0.035


def as_spoil(text: str) -> Spoil:
    for spoil in SPOILS:
        if spoil == text.replace("-", "_"):
            return spoil
    raise InputError(f"Cannot spoil a case by {text!r}: choose from {', '.join(SPOILS)}.")


def daily_gains(panel: Panel, shift: float, rng: np.random.Generator) -> NDArray[np.float64]:
    spread = [0.04, 0.05] + [0.13] * len(panel.dyes)
    return rng.lognormal(0, spread) * (1 + shift) ** np.resize(_SHIFT_PATTERN, len(spread))


def acquire(
    panel: Panel,
    name: str,
    cells: list[Cells],
    gains: NDArray[np.float64],
    count: int,
    fault: Spoil | None,
    rng: np.random.Generator,
) -> Tube:
    """One tube. Its columns are scatter, the dyes, time and, on some panels, the pulse's height."""
    signals = _emit(panel, cells, _cocktail(panel, name, fault, rng), gains, count, rng)
    time = panel.fluorescence.stop
    events = np.empty((count, time + 1 + panel.height), np.float32)
    first, second = rng.integers(count, size=(2, int(count * rng.uniform(*panel.doublets))))
    if panel.height:
        events[:, -1] = _heights(signals[:, 0], first, second, rng)
    signals[first] += signals[second]
    events[:, :time] = _detect(panel, signals, rng)
    gaps = rng.standard_exponential(count) * _TICKS_PER_EVENT * rng.lognormal(0, 0.3)
    if fault == "gain_drift":
        _drift(panel, events, name, rng)
    if fault == "clog":
        _clog(panel, events, gaps, rng)
    elapsed = np.cumsum(gaps)
    events[:, time] = np.floor(elapsed * min(1, (panel.range - 1) / elapsed[-1]))
    np.minimum(events, panel.range - 1, out=events)
    spillover = None if fault == "no_compensation" else _recorded_spillover(panel, rng)
    if panel.display_scale:
        _to_display_scale(panel, events, spillover)
    description = TubeDescription(
        channels=panel.channels_of(name),
        events=count,
        compensation="absent" if not spillover else "applied" if panel.display_scale else "needed",
        spillover=None if panel.display_scale else spillover,
        instrument=panel.instrument,
        keywords={"TUBE NAME": name},
        simulated=True,
    )
    return Tube(description, events)


def _cocktail(
    panel: Panel, name: str, fault: Spoil | None, rng: np.random.Generator
) -> tuple[str, ...]:
    stains = panel.stains
    if fault == "wrong_stain":
        return stains[rng.choice([other for other in stains if other != name])]
    if fault == "missing_antibody":
        # No normal cell has CD103, so nothing in a tube could show that it was left out.
        missing = rng.choice([m for m in stains[name] if m not in (EMPTY, "CD103")])
        return tuple(EMPTY if marker == missing else marker for marker in stains[name])
    return stains[name]


def _emit(
    panel: Panel,
    cells: list[Cells],
    cocktail: tuple[str, ...],
    gains: NDArray[np.float64],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Each event's scatter and the light of each of its dyes."""
    stained = np.array([marker != EMPTY for marker in cocktail])
    bound = np.array([[_bound(c, stain) for stain in cocktail] for c in cells])
    bound *= [panel.brightness.get(dye, 1.0) for dye in panel.dyes]
    background = 10 ** np.array([[c.background] for c in cells])
    staining = stained * 10 ** rng.normal(0, _STAINING_SPREAD, len(cocktail))
    light = (background * 0.5 + staining * (bound + background * 0.7)) * panel.amplification
    scatter = np.array([[c.forward, c.side] for c in cells]) * panel.scatter_gains * panel.range
    medians = np.log(np.hstack([scatter, light]) * gains).astype(np.float32)
    spreads = np.array(
        [[c.scatter_spread * 0.7, c.scatter_spread] + [c.spread] * len(cocktail) for c in cells]
    )
    shares = rng.dirichlet([c.share * 20_000 for c in cells])
    kinds = np.repeat(np.arange(len(cells)), rng.multinomial(count, shares))
    rng.shuffle(kinds)

    signals = _noise(count, medians.shape[1], rng) + 0.45 * _noise(count, 1, rng)  # cell size
    signals *= (spreads * np.log(10) / np.hypot(1, 0.45)).astype(np.float32).take(kinds, axis=0)
    signals += medians.take(kinds, axis=0)
    stickiness = np.array([[c.stickiness] for c in cells]) * np.log(10)
    if stickiness.any():
        signals[:, panel.fluorescence] += stickiness[kinds] * _noise(count, 1, rng)
    np.exp(signals, out=signals)
    return signals


def _bound(cells: Cells, stain: str) -> float:
    """Two antibodies with one dye, as in `CD8+Lambda`, add their light."""
    return sum(10.0 ** cells.levels.get(marker, NEGATIVE) for marker in stain.split("+"))


def _heights(
    areas: Floats, first: NDArray[np.int64], second: NDArray[np.int64], rng: np.random.Generator
) -> Floats:
    """Two cells that pass together give the area of both, but little more than one's height."""
    heights = areas.copy()
    pair = np.sort([areas[first], areas[second]], axis=0)
    heights[first] = pair[1] + pair[0] * rng.beta(1, 5, len(first))
    heights *= _HEIGHT_PER_AREA * np.exp(_HEIGHT_SPREAD * _noise(len(areas), 1, rng)[:, 0])
    return heights


def _detect(panel: Panel, signals: Floats, rng: np.random.Generator) -> Floats:
    """Dyes spill into their neighbours' detectors, which count photons and add their own noise."""
    mixing = np.eye(signals.shape[1], dtype=np.float32)
    mixing[panel.fluorescence, panel.fluorescence] = panel.spillover
    observed: Floats = signals @ mixing
    noise = np.sqrt(observed * (_SIGNAL_PER_PHOTON * panel.amplification) + panel.noise**2)
    noise *= _noise(len(signals), signals.shape[1], rng)
    observed += noise
    return observed


def _recorded_spillover(panel: Panel, rng: np.random.Generator) -> Spillover:
    """The laboratory's matrix is never quite the instrument's."""
    matrix = panel.spillover * rng.normal(1, 0.025, panel.spillover.shape)
    np.fill_diagonal(matrix, 1)
    return Spillover(
        channels=tuple(range(panel.fluorescence.start, panel.fluorescence.stop)),
        matrix=matrix.round(5).tolist(),
    )


def _to_display_scale(panel: Panel, events: Floats, spillover: Spillover | None) -> None:
    """As an analysis program exports a tube: compensated, and in the coordinates of its plots."""
    light = events[:, panel.fluorescence]
    if spillover:
        light = light @ np.linalg.inv(spillover.matrix).astype(np.float32)
    cofactor = 3 * panel.noise
    low, high = np.arcsinh([-3, panel.range / cofactor])
    events /= panel.range
    events[:, panel.fluorescence] = (np.arcsinh(light / cofactor) - low) / (high - low)
    np.clip(np.floor(events * DISPLAY_RANGE), 0, DISPLAY_RANGE - 1, out=events)


def _drift(panel: Panel, events: Floats, name: str, rng: np.random.Generator) -> None:
    """One to three detectors are three to six times off, and the matrix is not renewed."""
    stained = np.flatnonzero([marker != EMPTY for marker in panel.stains[name]]) + SCATTER.stop
    for column in rng.choice(stained, rng.integers(1, 4), replace=False):
        events[:, column] *= rng.uniform(3, 6) ** rng.choice([-1, 1])


def _clog(
    panel: Panel, events: Floats, gaps: NDArray[np.float64], rng: np.random.Generator
) -> None:
    """For a stretch of the run, cells come slowly and off the laser's focus."""
    length = rng.uniform(0.1, 0.3)
    start = rng.uniform(0.05, 1 - length)
    stretch = slice(int(start * len(events)), int((start + length) * len(events)))
    gaps[stretch] *= rng.uniform(3, 10)
    focus = rng.uniform(0.3, 0.65) * rng.lognormal(0, 0.25, (len(gaps[stretch]), 1))
    events[stretch, SCATTER] *= np.sqrt(focus)
    events[stretch, panel.fluorescence] *= focus


def _noise(rows: int, columns: int, rng: np.random.Generator) -> Floats:
    """Standard normal values. A random stretch of a fixed pool costs nothing to draw."""
    size = rows * columns
    if size > _NOISE_POOL // 4:
        return rng.standard_normal((rows, columns), np.float32)
    start = rng.integers(_NOISE_POOL - size)
    return _noise_pool()[start : start + size].reshape(rows, columns)


@cache
def _noise_pool() -> Floats:
    return np.random.default_rng(0).standard_normal(_NOISE_POOL, np.float32)

"""Stains a simulated patient's cells and runs them through the cytometer, well or badly."""

from functools import cache
from typing import Literal, get_args
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from hemastream.errors import InputError
from hemastream.flow.simulation import panel
from hemastream.flow.simulation.cells import NEGATIVE, Cells, debris, scaled
from hemastream.flow.simulation.lymphomas import patient_cells
from hemastream.flow.simulation.panel import EMPTY, FLUORESCENCE, SCATTER, SIGNALS, STAINS, TIME
from hemastream.flow.tube import Tube
from hemastream_schemas.tubes import Spillover, TubeDescription

Spoil = Literal[
    "missing_antibody", "no_compensation", "debris", "gain_drift", "wrong_stain", "clog"
]
SPOILS: tuple[Spoil, ...] = get_args(Spoil)

Floats = NDArray[np.float32]

_DAILY_GAIN_SPREAD = np.array([0.04, 0.05] + [0.13] * len(panel.DYES))
_SHIFT_PATTERN = np.array([0.3, -0.3, 1, -1, 0.6, -0.6, 1, -0.8, -1, 0.8, -0.5])
_STAINING_SPREAD = 0.05
_ELECTRONIC_NOISE = 90.0
_SIGNAL_PER_PHOTON = 14.0
_TICKS_PER_EVENT = 1.0
_NOISE_POOL = 2**22


def as_spoil(text: str) -> Spoil:
    for spoil in SPOILS:
        if spoil == text.replace("-", "_"):
            return spoil
    raise InputError(f"Cannot spoil a case by {text!r}: choose from {', '.join(SPOILS)}.")


def simulate_case(
    diagnosis: str,
    seed: int,
    *,
    events: int = 50_000,
    gain_shift: float = 0.0,
    spoil: Spoil | None = None,
) -> list[Tube]:
    """A patient's three tubes, uncompensated. The same arguments give the same tubes.

    `gain_shift` moves each detector's gain up or down by as much as that fraction, in the same
    direction for every case, as a service visit would. `spoil` does one thing wrong: debris and
    a lack of compensation affect every tube, the others one tube.
    """
    spoil = as_spoil(spoil) if spoil else None
    rng = np.random.default_rng([seed, crc32(diagnosis.encode())])
    cells = patient_cells(diagnosis, rng)
    gains = rng.lognormal(0, _DAILY_GAIN_SPREAD) * (1 + gain_shift) ** _SHIFT_PATTERN
    spoiled_tube = rng.choice(panel.TUBE_NAMES)
    junk = rng.uniform(0.35, 0.7) if spoil == "debris" else min(rng.lognormal(-3.7, 0.6), 0.12)
    cells = [*scaled(cells, 1 - junk), debris(junk, rng)]
    tubes = []
    for name in panel.TUBE_NAMES:
        fault = spoil if name == spoiled_tube or spoil == "no_compensation" else None
        tubes.append(_acquire(name, cells, gains, events, fault, rng))
    return tubes


def _acquire(
    name: str,
    cells: list[Cells],
    gains: NDArray[np.float64],
    count: int,
    fault: Spoil | None,
    rng: np.random.Generator,
) -> Tube:
    signals = _emit(cells, _cocktail(name, fault, rng), gains, count, rng)
    events = np.empty((count, TIME + 1), np.float32)
    events[:, SIGNALS] = _detect(signals, rng)
    gaps = rng.standard_exponential(count) * _TICKS_PER_EVENT * rng.lognormal(0, 0.3)
    if fault == "gain_drift":
        _drift(events, name, rng)
    if fault == "clog":
        _clog(events, gaps, rng)
    elapsed = np.cumsum(gaps)
    events[:, TIME] = np.floor(elapsed * min(1, (panel.RANGE - 1) / elapsed[-1]))
    np.minimum(events, panel.RANGE - 1, out=events)
    description = TubeDescription(
        channels=panel.channels_of(name),
        events=count,
        compensation="absent" if fault == "no_compensation" else "needed",
        spillover=None if fault == "no_compensation" else _recorded_spillover(rng),
        instrument="Simulator",
        keywords={"TUBE NAME": name},
        simulated=True,
    )
    return Tube(description, events)


def _cocktail(name: str, fault: Spoil | None, rng: np.random.Generator) -> tuple[str, ...]:
    if fault == "wrong_stain":
        return STAINS[rng.choice([other for other in STAINS if other != name])]
    if fault == "missing_antibody":
        # No normal cell has CD103, so nothing in a tube could show that it was left out.
        missing = rng.choice([m for m in STAINS[name] if m not in (EMPTY, "CD103")])
        return tuple(EMPTY if marker == missing else marker for marker in STAINS[name])
    return STAINS[name]


def _emit(
    cells: list[Cells],
    cocktail: tuple[str, ...],
    gains: NDArray[np.float64],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Each event's scatter and the light of each of its dyes."""
    stained = np.array([marker != EMPTY for marker in cocktail])
    levels = np.array([[c.levels.get(marker, NEGATIVE) for marker in cocktail] for c in cells])
    background = 10 ** np.array([[c.background] for c in cells])
    staining = stained * 10 ** rng.normal(0, _STAINING_SPREAD, len(cocktail))
    light = background * 0.5 + staining * (10**levels + background * 0.7)
    scatter = np.array([[c.forward, c.side] for c in cells]) * panel.RANGE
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
    np.exp(signals, out=signals)
    first, second = rng.integers(count, size=(2, int(count * rng.uniform(0.002, 0.015))))
    signals[first] += signals[second]  # doublets
    return signals


def _detect(signals: Floats, rng: np.random.Generator) -> Floats:
    """Dyes spill into their neighbours' detectors, which count photons and add their own noise."""
    mixing = np.eye(signals.shape[1], dtype=np.float32)
    mixing[FLUORESCENCE, FLUORESCENCE] = panel.SPILLOVER
    observed: Floats = signals @ mixing
    noise = np.sqrt(observed * _SIGNAL_PER_PHOTON + _ELECTRONIC_NOISE**2)
    noise *= _noise(len(signals), signals.shape[1], rng)
    observed += noise
    return observed


def _recorded_spillover(rng: np.random.Generator) -> Spillover:
    """The laboratory's matrix is never quite the instrument's."""
    matrix = panel.SPILLOVER * rng.normal(1, 0.025, panel.SPILLOVER.shape)
    np.fill_diagonal(matrix, 1)
    return Spillover(
        channels=tuple(range(FLUORESCENCE.start, FLUORESCENCE.stop)),
        matrix=matrix.round(5).tolist(),
    )


def _drift(events: Floats, name: str, rng: np.random.Generator) -> None:
    """One to three detectors are three to six times off, and the matrix is not renewed."""
    stained = np.flatnonzero([marker != EMPTY for marker in STAINS[name]]) + FLUORESCENCE.start
    for column in rng.choice(stained, rng.integers(1, 4), replace=False):
        events[:, column] *= rng.uniform(3, 6) ** rng.choice([-1, 1])


def _clog(events: Floats, gaps: NDArray[np.float64], rng: np.random.Generator) -> None:
    """For a stretch of the run, cells come slowly and off the laser's focus."""
    length = rng.uniform(0.1, 0.3)
    start = rng.uniform(0.05, 1 - length)
    stretch = slice(int(start * len(events)), int((start + length) * len(events)))
    gaps[stretch] *= rng.uniform(3, 10)
    focus = rng.uniform(0.3, 0.65) * rng.lognormal(0, 0.25, (len(gaps[stretch]), 1))
    events[stretch, SCATTER] *= np.sqrt(focus)
    events[stretch, FLUORESCENCE] *= focus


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

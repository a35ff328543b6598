"""Matches an old panel's tubes with a new panel's, and aligns the scales of shared markers.

A model holds no events, but it knows what share of a control's cells each population has. Each
marker's scale is moved until the new controls fill those populations as the old ones did.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np

from hemastream.arrays import Floats, Levels
from hemastream.flow.cohort import evenly_spaced
from hemastream.flow.committee.populations.shares import PopulationSet
from hemastream.flow.committee.prior import TubeView
from hemastream.flow.preparation.events import TOP, Events
from hemastream.flow.preparation.panel import Panel, PanelTube, Scale
from hemastream.flow.preparation.summary import CaseSummary

# By judgement, not measured.
_MOST_CONTROLS, _MOST_EVENTS = 12, 2500  # Of each tube, and of each control.
_STEPS = (10, 5, 2)  # In levels, from coarse to fine.
_MOVE_SD = np.array([3.0, 10.0])  # Levels by which all cells, and stained ones, may well move.
_MOST_MOVE = 60  # Levels.
_STAINED = (0.7, 2.7)  # Where cells begin to count as stained, and fully do, in arcsinh units.

_LEVELS = np.arange(TOP + 1) + 0.5


def align(
    old: PanelTube, known: Sequence[PopulationSet], panel: Panel, controls: Sequence[CaseSummary]
) -> TubeView | None:
    """The view of the new tube that is most like the old one. None if no tube is enough like it."""
    measured = [tube for tube in panel.tubes if any(tube.name in case.tubes for case in controls)]
    new = max(measured, key=lambda tube: _shared_stains(old, tube))
    if not _shared_stains(old, new):
        return None
    columns = tuple(_column(new, marker) for marker in old.markers)
    files = [case.tubes[new.name] for case in controls if new.name in case.tubes]
    events = Events.of([files[i] for i in evenly_spaced(len(files), _MOST_CONTROLS)])
    events = events.thinned(_MOST_EVENTS, np.ones(events.cases, bool))
    tables = _fit_tables(old, new, columns, known, events)
    return TubeView(old=old, source=new.name, columns=columns, tables=tables)


def _shared_stains(old: PanelTube, new: PanelTube) -> int:
    """Besides those of the gate and CD45, which tell no diseases apart. Zero without the gate."""
    if any(_column(new, marker) is None for marker in old.gated_on):
        return 0
    stains = {scale.marker for scale in old.scales if not scale.scatter} - {*old.gated_on, "CD45"}
    return sum(_column(new, marker) is not None for marker in stains)


def _column(tube: PanelTube, marker: str) -> int | None:
    """A channel with two antibodies stands for either, since they stain different lineages."""
    if marker in tube.markers:
        return tube.markers.index(marker)
    return next((i for i, each in enumerate(tube.markers) if marker in each.split("+")), None)


def _fit_tables(
    old: PanelTube,
    new: PanelTube,
    columns: Sequence[int | None],
    known: Sequence[PopulationSet],
    controls: Events,
) -> Levels:
    """Moves one marker at a time, for as long as that brings the controls nearer."""
    shared = {place: column for place, column in enumerate(columns) if column is not None}
    absent = [place for place in range(len(columns)) if place not in shared]
    countable = [each.trees.reachable(absent) & each.trees.distinct for each in known]
    curves = {place: _curves(old.scales[place], new.scales[c]) for place, c in shared.items()}
    moves = np.zeros((len(columns), 2))
    tables = np.zeros((len(columns), TOP + 1), np.uint8)
    levels = np.zeros((len(controls.levels), len(columns)), np.uint8)
    shown = Events(levels, controls.weights, controls.starts)

    def move(place: int, change: Floats) -> None:
        moves[place] += change
        start, stained = curves[place]
        moved = start + moves[place, 0] + moves[place, 1] * stained
        tables[place] = np.maximum.accumulate(moved).clip(0, TOP)
        levels[:, place] = tables[place].take(controls.levels[:, shared[place]])

    def misfit() -> float:
        total = np.square(moves / _MOVE_SD).sum()
        for populations, nodes in zip(known, countable, strict=True):
            counted = populations.count(shown.within(populations.gate))
            total += np.log1p(populations.deviations(counted).mean(axis=1)[:, nodes] ** 2).sum()
        return float(total)

    for place in shared:
        move(place, np.zeros(2))
    best = misfit()
    for step, place, direction in product(_STEPS, shared, ((0, 1), (0, -1), (1, 0), (-1, 0))):
        change = step * np.array(direction, float)
        move(place, change)
        while np.abs(moves[place]).max() <= _MOST_MOVE and (tried := misfit()) < best:
            best = tried
            move(place, change)
        move(place, -change)
    return tables


def _curves(old: Scale, new: Scale) -> tuple[Floats, Floats]:
    """By new level: the old level to start from, and how far it follows the stained cells."""
    if not (old.cofactor and new.cofactor):
        return _LEVELS, _LEVELS / 128
    # Each cofactor is the width of its unstained cells, so these fall on each other.
    values = new.value(_LEVELS) / new.cofactor
    return old.level(values * old.cofactor), np.interp(np.arcsinh(values), _STAINED, (0, 1))

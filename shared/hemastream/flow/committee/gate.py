"""Learns a tube's parent gate: a small region of the controls that holds every abnormal cell.

On a lymphoma panel it finds the B cells. Where no such region exists, the gate is all events.
"""

import numpy as np

from hemastream.flow.arrays import Floats, Integers, Mask
from hemastream.flow.committee.alpods import LEAVES, Trees
from hemastream.flow.events import TOP, Box, Events

_EVENTS_PER_CASE = 1500
_MOST_CUTS = 3
_CLEAR_SURPLUS = 0.02
_STRAY_EVENTS = 0.15
_STRAY_CASES = 0.08
_FEWEST_IN_A_CLASS = 4
_MOST_KEPT_BY_A_CUT = 0.85
_MOST_KEPT_BY_THE_GATE = 0.3
_SLACK = 1.12
_WIDEST_MARGIN = 40


def learn_gate(events: Events, classes: Integers) -> Box:
    """`classes` is 0 for the controls."""
    events = events.thinned(_EVENTS_PER_CASE)
    normal = classes == 0
    surplus = _surplus(events, classes)
    clear = ~normal & (events.totals(surplus) >= _CLEAR_SURPLUS)
    if clear.sum() < 3:
        return Box()
    floors, ceilings = _extent(events, surplus, clear, classes)

    controls = events.thinned(_EVENTS_PER_CASE, normal)
    everything = controls.weights.sum()
    gate = Box()
    for _ in range(_MOST_CUTS):
        kept, column, low, high = min(
            cut
            for column in range(events.levels.shape[1])
            for cut in _cuts(controls, column, floors[column], ceilings[column])
        )
        if kept > _MOST_KEPT_BY_A_CUT:
            break
        gate = gate.narrowed(column, low, high)
        controls = controls.within(gate)
        if not len(controls.weights):
            return Box()
    return gate if controls.weights.sum() <= _MOST_KEPT_BY_THE_GATE * everything else Box()


def _surplus(events: Events, classes: Integers) -> Floats:
    """The weight of events in leaves that are several times fuller than in nearly any control."""
    leaves, shares = Trees.grow(events, [np.minimum(classes, 1)]).sort(events)
    shares = shares[:, 0, -LEAVES:]
    usual_most = np.quantile(shares[classes == 0], 0.95, axis=0) + 1e-4
    overfull = shares > 3 * usual_most
    surplus: Floats = events.weights * overfull[events.each(np.arange(events.cases)), leaves[0]]
    return surplus


def _extent(
    events: Events, surplus: Floats, clear: Mask, classes: Integers
) -> tuple[Integers, Integers]:
    """For each marker, the levels between which nearly all of each class's surplus lies."""
    cells = events.each(np.arange(events.cases)) * (TOP + 1)
    bounds = []
    for column in events.levels.T:
        histograms = np.bincount(cells + column, surplus, events.cases * (TOP + 1))
        below = histograms.reshape(events.cases, -1)[clear].cumsum(axis=1)
        below /= below[:, -1:]
        bounds.append([(below < part).sum(axis=1) for part in (_STRAY_EVENTS, 1 - _STRAY_EVENTS)])
    lows, highs = np.transpose(bounds, (1, 2, 0))
    # Rare classes are taken together, so that one odd marrow cannot undo the gate.
    groups = np.where(np.bincount(classes[clear]) < _FEWEST_IN_A_CLASS, 0, 1)[classes[clear]] * classes[clear]
    members = [groups == group for group in np.unique(groups) if (groups == group).sum() > 1]
    floors = [np.quantile(lows[own], _STRAY_CASES, axis=0, method="higher") for own in members]
    ceilings = [
        np.quantile(highs[own], 1 - _STRAY_CASES, axis=0, method="lower") for own in members
    ]
    return np.min(floors, axis=0), np.max(ceilings, axis=0)


def _cuts(
    controls: Events, column: int, floor: int, ceiling: int
) -> list[tuple[float, int, int, int]]:
    """The cuts below and above the surplus, with the share of the controls that each keeps."""
    histogram = np.bincount(controls.levels[:, column], controls.weights, TOP + 1)
    histogram /= histogram.sum()
    kept_below, high = _widened(histogram, ceiling)
    kept_above, from_top = _widened(histogram[::-1], TOP - floor)
    return [(kept_below, column, 0, high), (kept_above, column, TOP - from_top, TOP)]


def _widened(histogram: Floats, edge: int) -> tuple[float, int]:
    """Moves an upper edge outwards while that costs little: room for gain and for unseen clones."""
    kept = histogram.cumsum()
    furthest = np.searchsorted(kept, kept[edge] * _SLACK + 0.002, side="right") - 1
    edge = min(int(furthest), edge + _WIDEST_MARGIN)
    return float(kept[edge]), edge

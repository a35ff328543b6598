"""Learns a tube's parent gate: a small region of the controls that holds the abnormal cells.

On a lymphoma panel it finds the B cells. Where no such region exists, the gate is all events.
"""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee.populations.reference_density import KnownGround
from hemastream.flow.preparation.events import TOP, Box, Events
from hemastream.flow.preparation.summary import TubeSummary

_CASES_PER_CLASS = 40
_FEWEST_CASES = 3
_FEWEST_IN_A_CLASS = 5
_CLEAR_EXCESS = 0.01
_STRAY_EVENTS = 0.1
_STRAY_CASES = 0.1
_MOST_CUTS = 3
_CASES_PER_CUT = 15
_MOST_KEPT_BY_A_CUT = 0.85
_MOST_KEPT_BY_THE_BACKBONE, _MOST_KEPT_BY_ANY_GATE = 0.12, 0.3
_SLACK = 1.12
_WIDEST_MARGIN = 50


def learn_gate(tubes: Sequence[TubeSummary], classes: Integers, backbone: Mask) -> Box:
    """`classes` is 0 for the controls. The `backbone` markers are preferred if they do well."""
    by_class = [
        [tubes[case] for case in np.flatnonzero(classes == label)[:_CASES_PER_CLASS]]
        for label in np.unique(classes)
    ]
    ground = KnownGround.of_controls(by_class[0], Box())
    extents = [_extents(cases, ground) for cases in by_class[1:]]
    # Rare classes are taken together, so that one odd marrow cannot undo the gate.
    rare = [extent for own in extents if len(own) < _FEWEST_IN_A_CLASS for extent in own]
    groups = [own for own in extents if len(own) >= _FEWEST_IN_A_CLASS]
    groups += [rare] * (len(rare) >= _FEWEST_CASES)
    if not groups:
        return Box()
    lows = [np.quantile(own, _STRAY_CASES, axis=0, method="higher")[0] for own in groups]
    highs = [np.quantile(own, 1 - _STRAY_CASES, axis=0, method="lower")[1] for own in groups]
    # A few clones have much in common by chance, such as their light chain.
    most_cuts = min(1 + sum(map(len, groups)) // _CASES_PER_CUT, _MOST_CUTS)
    controls, floors, ceilings = Events.of(by_class[0]), np.min(lows, axis=0), np.max(highs, axis=0)
    for markers, most_kept in (
        (backbone, _MOST_KEPT_BY_THE_BACKBONE),
        (np.ones_like(backbone), _MOST_KEPT_BY_ANY_GATE),
    ):
        gate = _enclose(controls, floors * markers, np.where(markers, ceilings, TOP), most_cuts)
        if 0 < controls.within(gate).weights.sum() <= most_kept * controls.cases:
            return gate
    return Box()


def _extents(tubes: list[TubeSummary], ground: KnownGround) -> list[Integers]:
    """For each case with a clear clone: its lowest and its highest levels, strays apart."""
    extents = []
    for tube in tubes:
        stranger = ground.stranger(tube)
        if stranger and stranger.excess >= _CLEAR_EXCESS:
            clone = Events.of([tube]).within(stranger.box)
            extents.append(clone.quantiles(np.array([_STRAY_EVENTS, 1 - _STRAY_EVENTS])).T)
    return extents


def _enclose(controls: Events, floors: Integers, ceilings: Integers, most_cuts: int) -> Box:
    """Makes the cuts that shed the most control events and spare the clones."""
    gate = Box()
    for _ in range(most_cuts):
        cuts = []
        for column, histogram in enumerate(controls.histograms() / controls.weights.sum()):
            kept_below, high = _widened(histogram, int(ceilings[column]))
            kept_above, from_top = _widened(histogram[::-1], TOP - int(floors[column]))
            cuts += [(kept_below, column, 0, high), (kept_above, column, TOP - from_top, TOP)]
        kept, column, low, high = min(cuts)
        if kept > _MOST_KEPT_BY_A_CUT:
            break
        gate = gate.narrowed(column, low, high)
        controls = controls.within(gate)
        if not len(controls.weights):
            break
    return gate


def _widened(histogram: Floats, edge: int) -> tuple[float, int]:
    """Moves an upper edge outwards while that costs little: room for gain and for unseen clones."""
    kept = histogram.cumsum()
    furthest = np.searchsorted(kept, kept[edge] * _SLACK + 0.002, side="right") - 1
    edge = min(int(furthest), edge + _WIDEST_MARGIN)
    return float(kept[edge]), edge

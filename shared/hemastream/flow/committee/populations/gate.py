"""Learns a tube's parent gate: a small region of the controls that holds the abnormal cells.

On a lymphoma panel it finds the B cells. Where no such region exists, the gate is all events.
"""

from collections.abc import Sequence

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.populations.reference_density import ReferenceDensity
from hemastream.flow.preparation.events import TOP, Box, Events
from hemastream.flow.preparation.summary import TubeSummary


def learn_gate(tubes: Sequence[TubeSummary], classes: Integers, backbone: Mask) -> Box:
    """`classes` is 0 for the controls. The `backbone` markers are preferred if they do well."""
    by_class = [
        [tubes[case] for case in np.flatnonzero(classes == label)[: params.GATE_CASES_PER_CLASS]]
        for label in np.unique(classes)
    ]
    reference = ReferenceDensity.of_controls(by_class[0], Box())
    extents = [_extents(cases, reference) for cases in by_class[1:]]
    # Rare classes are taken together, so that one odd marrow cannot undo the gate.
    rare = [extent for own in extents if len(own) < params.GATE_RARE_CLASS for extent in own]
    groups = [own for own in extents if len(own) >= params.GATE_RARE_CLASS]
    groups += [rare] * (len(rare) >= params.GATE_FEWEST_CLONES)
    if not groups:
        return Box()
    lows = [np.quantile(own, params.GATE_STRAYS, axis=0, method="higher")[0] for own in groups]
    highs = [np.quantile(own, 1 - params.GATE_STRAYS, axis=0, method="lower")[1] for own in groups]
    # A few clones have much in common by chance, such as their light chain.
    most_cuts = min(1 + sum(map(len, groups)) // params.GATE_CLONES_PER_CUT, params.GATE_MOST_CUTS)
    controls, floors, ceilings = Events.of(by_class[0]), np.min(lows, axis=0), np.max(highs, axis=0)
    for markers, most_kept in (
        (backbone, params.BACKBONE_GATE_MOST_KEPT),
        (np.ones_like(backbone), params.GATE_MOST_KEPT),
    ):
        gate = _enclose(controls, floors * markers, np.where(markers, ceilings, TOP), most_cuts)
        if 0 < controls.within(gate).weights.sum() <= most_kept * controls.cases:
            return gate
    return Box()


def _extents(tubes: list[TubeSummary], reference: ReferenceDensity) -> list[Integers]:
    """For each case with a clear clone: its lowest and its highest levels, strays apart."""
    extents = []
    for tube in tubes:
        unexpected = reference.unexpected_population(tube)
        if unexpected and unexpected.excess >= params.GATE_CLONE_EXCESS:
            clone = Events.of([tube]).within(unexpected.box)
            extents.append(
                clone.quantiles(np.array([params.GATE_STRAYS, 1 - params.GATE_STRAYS])).T
            )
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
        if kept > params.CUT_MOST_KEPT:
            break
        gate = gate.narrowed(column, low, high)
        controls = controls.within(gate)
        if not len(controls.weights):
            break
    return gate


def _widened(histogram: Floats, edge: int) -> tuple[float, int]:
    """Moves an upper edge outwards while that costs little: room for gain and for unseen clones."""
    kept = histogram.cumsum()
    furthest = np.searchsorted(kept, kept[edge] * params.GATE_WIDENING + 0.002, side="right") - 1
    edge = min(int(furthest), edge + params.GATE_WIDEST_MARGIN)
    return float(kept[edge]), edge

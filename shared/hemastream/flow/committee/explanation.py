"""Traces a verdict back through the experts to the populations that made it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers
from hemastream.flow.committee.combiner.pooling import Verdict
from hemastream.flow.committee.experts.expert_set import Bench
from hemastream.flow.committee.populations.alpods import PARENTS
from hemastream.flow.committee.populations.features import Reading
from hemastream.flow.committee.populations.shares import OF_EVENTS, OF_GATE, OF_PARENT
from hemastream.flow.preparation.events import Box
from hemastream.flow.preparation.panel import Panel, PanelTube
from hemastream_schemas.diagnoses import Population

_MOST_SHOWN = 5
_SMALLEST_PART_OF_THE_FIRST = 0.03
_SAME_CELLS = 0.5
_TIMES_THE_CONTROLS = 2


@dataclass(frozen=True)
class _Reason:
    tube: str
    population: int
    push: float


def explain(
    panel: Panel, bench: Bench, readings: Mapping[str, Reading], verdict: Verdict
) -> list[Population]:
    """Cells that are there explain an abnormal verdict, and cells that are not a normal one."""
    pushes, on_surplus = _pushes(bench, readings, verdict)
    total = float(sum(push.sum() for push in pushes.values()) + sum(on_surplus.values()))
    reasons = [
        reason
        for tube in (readings if verdict.winner else ())
        for reason in _raised(tube, readings[tube], pushes[tube], on_surplus[tube])
    ] or [
        _Reason(tube, int(population), float(push[population]))
        for tube, push in pushes.items()
        for population in np.argsort(-push, kind="stable")[:_MOST_SHOWN]
    ]
    reasons.sort(key=lambda reason: -reason.push)
    return [
        describe(
            panel.tube(reason.tube),
            readings[reason.tube],
            reason.population,
            bench.classes[verdict.winner],
            reason.push / total,
        )
        for reason in reasons[:_MOST_SHOWN]
        if reason.push > _SMALLEST_PART_OF_THE_FIRST * reasons[0].push
    ]


def _pushes(
    bench: Bench, readings: Mapping[str, Reading], verdict: Verdict
) -> tuple[dict[str, Floats], dict[str, float]]:
    """By tube: the push of each population, and that of the surplus cells' phenotype."""
    pushes: dict[str, Floats] = {
        tube: np.zeros(len(reading.distinct)) for tube, reading in readings.items()
    }
    on_surplus = dict.fromkeys(bench.surplus_widths, 0.0)
    seats = [(bench.detection, verdict.detection_pushes, min(verdict.winner, 1))]
    if verdict.winner:
        seats.append((bench.subtype, verdict.subtype_pushes, verdict.winner - 1))
        ends = np.cumsum(list(bench.surplus_widths.values()))
        parts = np.split(verdict.surplus_pushes, ends[:-1])
        on_surplus = {
            tube: max(float(part.sum()), 0) for tube, part in zip(on_surplus, parts, strict=True)
        }
    for experts, expert_pushes, outcome in seats:
        for expert, push in zip(experts, expert_pushes, strict=True):
            if push <= 0 or expert.tube not in readings:
                continue
            if expert.question.source == "phenotype":
                on_surplus[expert.tube] += push
            else:
                reasons = expert.reasons(readings[expert.tube], outcome).clip(min=0)
                pushes[expert.tube][expert.columns] += push * reasons / (reasons.sum() or 1)
    return pushes, on_surplus


def _raised(tube: str, reading: Reading, pushes: Floats, on_surplus: float) -> list[_Reason]:
    """The populations that are fuller than in controls. Those of the same cells count as one.

    The one that holds the most cells which controls do not account for stands for the others, and
    for the phenotype that was read from those cells.
    """
    shares, usual_most = reading.against_controls()
    raised: Integers = np.flatnonzero((pushes > 0) & (shares > usual_most).any(axis=0))
    accounted_for = (usual_most / np.maximum(shares, 1e-9))[[OF_GATE, OF_EVENTS]].min(axis=0)
    beyond = shares[OF_EVENTS] * (1 - _TIMES_THE_CONTROLS * accounted_for)
    # Where the controls' range covers everything, the strongest push decides.
    raised = raised[np.lexsort((-pushes[raised], -beyond[raised].clip(min=0)))]

    cells, weights = reading.members(raised), reading.censuses[-1].events.weights
    sizes = cells @ weights
    reasons: list[_Reason] = []
    waiting = np.ones(len(raised), bool)
    while waiting.any() and len(reasons) < _MOST_SHOWN:
        first = waiting.argmax()
        shared = cells @ (weights * cells[first])
        same = waiting & (shared >= _SAME_CELLS * np.minimum(sizes, sizes[first]))
        push = pushes[raised[same]].sum() + (0 if reasons else on_surplus)
        reasons.append(_Reason(tube, int(raised[first]), float(push)))
        waiting &= ~same
    return reasons


def describe(
    tube: PanelTube, reading: Reading, population: int, speaks_for: str, weight: float
) -> Population:
    atlas, census, tree, node = reading.locate(population)
    shares = census.shares[:, 0, tree, node]
    low, high = atlas.controls[..., tree, node]
    gate, rule, base = atlas.gate, atlas.trees.box(tree, node), OF_GATE
    if (shares > high).tolist() == [True, False, False]:  # Only its share of its parent is raised.
        parent = atlas.trees.box(tree, PARENTS[node])
        last_split = rule.intervals.items() - parent.intervals.items()
        gate, rule, base = gate.within(parent), Box(intervals=dict(last_split)), OF_PARENT
    return Population(
        tube=tube.name,
        conditions=rule.conditions(tube.markers),
        gate=gate.conditions(tube.markers),
        share=shares[base],
        share_of_events=shares[OF_EVENTS],
        controls_low=low[base],
        controls_high=high[base],
        controls_low_of_events=low[OF_EVENTS],
        controls_high_of_events=high[OF_EVENTS],
        speaks_for=speaks_for,
        weight=weight,
    )

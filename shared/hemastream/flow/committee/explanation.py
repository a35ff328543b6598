"""Step 6: traces a verdict back through the experts to the populations that made it."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.combiner.pooling import Verdict
from hemastream.flow.committee.experts.expert_set import ExpertSet
from hemastream.flow.committee.populations.alpods import PARENTS
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.populations.shares import OF_EVENTS, OF_GATE, OF_PARENT
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.events import Box
from hemastream.flow.preparation.panel import Panel, PanelTube
from hemastream_schemas.diagnoses import Population

_ALL_EVENTS = np.float32(2**30)


@dataclass(frozen=True)
class _Contribution:
    tube: str
    population: int
    effect: float


def explain(
    panel: Panel, experts: ExpertSet, tubes: Mapping[str, TubeFeatures], verdict: Verdict
) -> list[Population]:
    """Cells that are there explain an abnormal verdict, and cells that are not a normal one."""
    effects, on_surplus = _effects(experts, tubes, verdict)
    total = float(sum(effect.sum() for effect in effects.values()) + sum(on_surplus.values()))
    reasons = [
        reason
        for tube in (tubes if verdict.winner else ())
        for reason in _raised(tube, tubes[tube], effects[tube], on_surplus[tube])
    ] or [
        _Contribution(tube, int(population), float(effect[population]))
        for tube, effect in effects.items()
        for population in np.argsort(-effect, kind="stable")[: params.MOST_SHOWN]
    ]
    reasons.sort(key=lambda reason: -reason.effect)
    return [
        describe(
            panel.tube(reason.tube),
            tubes[reason.tube],
            reason.population,
            experts.classes[verdict.winner],
            reason.effect / total,
        )
        for reason in reasons[: params.MOST_SHOWN]
        if reason.effect > params.SMALLEST_SHOWN * reasons[0].effect
    ]


def _effects(
    experts: ExpertSet, tubes: Mapping[str, TubeFeatures], verdict: Verdict
) -> tuple[dict[str, Floats], dict[str, float]]:
    """By tube: the effect of each population, and that of the surplus cells' phenotype."""
    effects: dict[str, Floats] = {
        tube: np.zeros(len(features.distinct)) for tube, features in tubes.items()
    }
    on_surplus = dict.fromkeys(experts.surplus_widths, 0.0)
    groups = [(experts.detection, verdict.detection_effects, min(verdict.winner, 1))]
    if verdict.winner:
        groups.append((experts.subtype, verdict.subtype_effects, verdict.winner - 1))
        ends = np.cumsum(list(experts.surplus_widths.values()))
        parts = np.split(verdict.surplus_effects, ends[:-1])
        on_surplus = {
            tube: max(float(part.sum()), 0) for tube, part in zip(on_surplus, parts, strict=True)
        }
    for group, of_experts, outcome in groups:
        for expert, effect in zip(group, of_experts, strict=True):
            if effect <= 0 or expert.tube not in tubes:
                continue
            if expert.question.source == "phenotype":
                on_surplus[expert.tube] += effect
            else:
                reasons = np.maximum(expert.reasons(tubes[expert.tube], outcome), 0)
                effects[expert.tube][expert.columns] += effect * reasons / (reasons.sum() or 1)
    return effects, on_surplus


def _raised(
    tube: str, features: TubeFeatures, effects: Floats, on_surplus: float
) -> list[_Contribution]:
    """The populations that are fuller than in controls. Those of the same cells count as one.

    The one that holds the most cells which controls do not account for stands for the others, and
    for the phenotype that was read from those cells.
    """
    shares, usual_most = features.against_controls()
    raised: Integers = np.flatnonzero((effects > 0) & (shares > usual_most).any(axis=0))
    accounted_for = (usual_most / np.maximum(shares, 1e-9))[[OF_GATE, OF_EVENTS]].min(axis=0)
    beyond = shares[OF_EVENTS] * (1 - params.EXPLAINED_MARGIN * accounted_for)
    # Where the controls' range covers everything, the strongest effect decides.
    raised = raised[np.lexsort((-effects[raised], -beyond[raised].clip(min=0)))]

    cells, weights = features.members(raised), features.counts[-1].events.weights
    reasons: list[_Contribution] = []
    waiting = np.ones(len(raised), bool)
    sizes = _weigh(cells, weights, waiting)
    while waiting.any() and len(reasons) < params.MOST_SHOWN:
        first = waiting.argmax()
        shared = _weigh(cells, weights * cells[first], waiting)
        same = waiting & (shared >= params.SAME_CELLS * np.minimum(sizes, sizes[first]))
        effect = effects[raised[same]].sum() + (0 if reasons else on_surplus)
        reasons.append(_Contribution(tube, int(raised[first]), float(effect)))
        waiting &= ~same
    return reasons


@kernel
def _weigh(cells: Mask, weights: Floats, wanted: Mask) -> Floats:
    """`cells @ weights` for the wanted rows. In fixed point, so that the sums are vectorised."""
    whole, sums = np.empty(len(weights), np.int32), np.zeros(len(cells))
    for event in range(len(weights)):
        whole[event] = weights[event] * _ALL_EVENTS
    for row in range(len(cells)):
        total = np.int32(0)
        for event in range(len(weights) if wanted[row] else 0):
            total = np.int32(total + (whole[event] & -np.int32(cells[row, event])))
        sums[row] = total / _ALL_EVENTS
    return sums


def describe(
    tube: PanelTube, features: TubeFeatures, population: int, speaks_for: str, weight: float
) -> Population:
    populations, counted, tree, node = features.locate(population)
    shares = counted.shares[:, 0, tree, node]
    low, high = populations.controls[..., tree, node]
    gate, rule, base = populations.gate, populations.trees.box(tree, node), OF_GATE
    if (shares > high).tolist() == [True, False, False]:  # Only its share of its parent is raised.
        parent = populations.trees.box(tree, PARENTS[node])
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

"""Learns the committee. Whatever judges the experts sees only opinions on cases new to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee.combiner.pooling import Combiner, Opinions
from hemastream.flow.committee.committee import Committee
from hemastream.flow.committee.experts.expert_set import Bench
from hemastream.flow.committee.experts.fitting import cohens_d, recruit
from hemastream.flow.committee.gains import vary_gains
from hemastream.flow.committee.labels import HCL
from hemastream.flow.committee.novelty.checks import Novelty, largest_deviation
from hemastream.flow.committee.populations.features import Reading
from hemastream.flow.committee.populations.shares import EVENTS_IN_A_GRAIN, Atlas, class_contrasts
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.preparation.events import Box, Events
from hemastream.flow.preparation.panel import Panel, PanelTube
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.progress import Progress

FOLDS = 4
_SMALLEST_GRAIN = 1e-4


@dataclass(frozen=True)
class _Tube:
    gate: Box
    gated: Events
    everything: Events
    grain: float

    def read(self, classes: Integers) -> Reading:
        scopes = [(self.gate, self.gated, class_contrasts(classes))]
        if self.gate.intervals:
            scopes.append((Box(), self.everything, [np.minimum(classes, 1)]))
        atlases, censuses = zip(
            *(Atlas.learn(*scope, classes, self.grain) for scope in scopes), strict=True
        )
        return Reading(atlases, censuses)


def learn_committee(
    panel: Panel,
    cases: Sequence[CaseSummary],
    classes: Integers,
    names: tuple[str, ...],
    gates: Mapping[str, Box],
    progress: Progress,
) -> tuple[Committee, Floats]:
    """The committee, and each case's out-of-fold probabilities. `classes` indexes `names`."""
    rng = np.random.default_rng(0)
    tubes = {tube.name: _gather(cases, tube, gates[tube.name], rng) for tube in panel.tubes}
    step = "Training the experts"
    progress(step, 0, FOLDS + 1)
    readings = {name: tube.read(classes) for name, tube in tubes.items()}
    hairy_cell_tube = _hairy_cell_tube(readings, classes, names)
    bench = _seat(readings, classes, names, hairy_cell_tube)
    unseen = bench.hear(readings)  # For its shape: each row is replaced in its fold.

    deviations = np.zeros(len(cases))
    folds = _folds(classes)
    for fold in range(FOLDS):
        progress(step, fold + 1, FOLDS + 1)
        held_out = folds == fold
        known = np.where(held_out, -1, classes)
        readings = {name: tube.read(known) for name, tube in tubes.items()}
        _copy(_seat(readings, known, names, hairy_cell_tube).hear(readings), unseen, held_out)
        deviations[held_out] = largest_deviation(readings)[held_out]

    combiner, probabilities = Combiner.learn(unseen, classes)
    committee = Committee(
        bench=bench,
        combiner=combiner,
        trust=TrustRule.learn(probabilities, classes),
        novelty=Novelty.learn(bench, cases, classes, unseen.surplus, deviations),
    )
    progress(step, FOLDS + 1, FOLDS + 1)
    return committee, probabilities


def _gather(
    cases: Sequence[CaseSummary], tube: PanelTube, gate: Box, rng: np.random.Generator
) -> _Tube:
    files = [case.tubes[tube.name] for case in cases]
    events = Events.of(files)
    vary_gains(events, tube.scales, rng)
    usual_count = float(np.median([file.acquisition.events for file in files]))
    grain = max(EVENTS_IN_A_GRAIN / usual_count, _SMALLEST_GRAIN)
    return _Tube(gate, events.within(gate), events, grain)


def _folds(classes: Integers) -> Integers:
    """Each class is dealt round the folds in turn."""
    folds = np.empty(len(classes), int)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % FOLDS
    return folds


def _hairy_cell_tube(
    readings: Mapping[str, Reading], classes: Integers, names: tuple[str, ...]
) -> str | None:
    """The tube whose surplus cells best tell hairy-cell leukaemia from the other diseases."""
    if HCL not in names or len(names) < 3:
        return None
    hairy = classes == names.index(HCL)
    others = (classes > 0) & ~hairy

    def separation(tube: str) -> float:
        surplus = readings[tube].surplus
        return float(np.square(cohens_d(surplus[hairy], surplus[others])).sum())

    return max(readings, key=separation)


def _seat(
    readings: Mapping[str, Reading],
    classes: Integers,
    names: tuple[str, ...],
    hairy_cell_tube: str | None,
) -> Bench:
    experts = [
        expert
        for tube, reading in readings.items()
        for expert in recruit(tube, reading, classes, names, tube == hairy_cell_tube)
    ]
    return Bench(
        classes=names,
        atlases={tube: reading.atlases for tube, reading in readings.items()},
        surplus_widths={tube: reading.surplus.shape[1] for tube, reading in readings.items()},
        detection=tuple(expert for expert in experts if expert.question.level == "L1"),
        subtype=tuple(expert for expert in experts if expert.question.level != "L1"),
    )


def _copy(source: Opinions, target: Opinions, cases: Mask) -> None:
    target.detection[cases] = source.detection[cases]
    target.subtype[cases] = source.subtype[cases]
    target.surplus[cases] = source.surplus[cases]

"""Learns the committee. The combiner, trust and novelty see only out-of-fold opinions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers, Levels, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.combiner.pooling import Combiner
from hemastream.flow.committee.committee import Committee
from hemastream.flow.committee.experts.expert_set import ExpertSet, Opinions
from hemastream.flow.committee.experts.fitting import cohens_d, fit_experts
from hemastream.flow.committee.labels import HCL
from hemastream.flow.committee.novelty.checks import Novelty, largest_deviation
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.populations.shares import PopulationSet, class_contrasts
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.events import TOP, Box, Events
from hemastream.flow.preparation.panel import Panel, PanelTube, Scale
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.progress import Progress


@dataclass(frozen=True)
class _Tube:
    gate: Box
    gated: Events
    everything: Events
    resolution: float

    def learn_populations(self, classes: Integers) -> TubeFeatures:
        scopes = [(self.gate, self.gated, class_contrasts(classes))]
        if self.gate.intervals:
            scopes.append((Box(), self.everything, [np.minimum(classes, 1)]))
        population_sets, counts = zip(
            *(PopulationSet.learn(*scope, classes, self.resolution) for scope in scopes),
            strict=True,
        )
        return TubeFeatures(population_sets, counts)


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
    gathered = {tube.name: _gather(cases, tube, gates[tube.name], rng) for tube in panel.tubes}
    step = "Training the experts"
    progress(step, 0, params.FOLDS + 1)
    tubes = {name: tube.learn_populations(classes) for name, tube in gathered.items()}
    hairy_cell_tube = _hairy_cell_tube(tubes, classes, names)
    experts = _fit_expert_set(tubes, classes, names, hairy_cell_tube)
    unseen = experts.opinions(tubes)  # For its shape: each row is replaced in its fold.

    deviations = np.zeros(len(cases))
    folds = _folds(classes)
    for fold in range(params.FOLDS):
        progress(step, fold + 1, params.FOLDS + 1)
        held_out = folds == fold
        known = np.where(held_out, -1, classes)
        tubes = {name: tube.learn_populations(known) for name, tube in gathered.items()}
        _copy(
            _fit_expert_set(tubes, known, names, hairy_cell_tube).opinions(tubes), unseen, held_out
        )
        deviations[held_out] = largest_deviation(tubes)[held_out]

    combiner, probabilities = Combiner.learn(unseen, classes)
    committee = Committee(
        experts=experts,
        combiner=combiner,
        trust=TrustRule.learn(probabilities, classes),
        novelty=Novelty.learn(experts, cases, classes, unseen.surplus, deviations),
    )
    progress(step, params.FOLDS + 1, params.FOLDS + 1)
    return committee, probabilities


def _gather(
    cases: Sequence[CaseSummary], tube: PanelTube, gate: Box, rng: np.random.Generator
) -> _Tube:
    files = [case.tubes[tube.name] for case in cases]
    events = Events.of(files)
    _vary_gains(events, tube.scales, rng)
    usual_count = float(np.median([file.acquisition.events for file in files]))
    resolution = max(params.RESOLUTION_EVENTS / usual_count, params.FINEST_RESOLUTION)
    return _Tube(gate, events.within(gate), events, resolution)


def _folds(classes: Integers) -> Integers:
    """Each class is spread evenly over the folds."""
    folds = np.empty(len(classes), int)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % params.FOLDS
    return folds


def _hairy_cell_tube(
    tubes: Mapping[str, TubeFeatures], classes: Integers, names: tuple[str, ...]
) -> str | None:
    """The tube whose surplus cells best tell hairy-cell leukaemia from the other diseases."""
    if HCL not in names or len(names) < 3:
        return None
    hairy = classes == names.index(HCL)
    others = (classes > 0) & ~hairy

    def separation(tube: str) -> float:
        surplus = tubes[tube].surplus
        return float(np.square(cohens_d(surplus[hairy], surplus[others])).sum())

    return max(tubes, key=separation)


def _fit_expert_set(
    tubes: Mapping[str, TubeFeatures],
    classes: Integers,
    names: tuple[str, ...],
    hairy_cell_tube: str | None,
) -> ExpertSet:
    fitted = [
        expert
        for tube, features in tubes.items()
        for expert in fit_experts(tube, features, classes, names, tube == hairy_cell_tube)
    ]
    return ExpertSet(
        classes=names,
        population_sets={tube: features.population_sets for tube, features in tubes.items()},
        surplus_widths={tube: features.surplus.shape[1] for tube, features in tubes.items()},
        detection=tuple(expert for expert in fitted if expert.question.level == "L1"),
        subtype=tuple(expert for expert in fitted if expert.question.level != "L1"),
    )


def _copy(source: Opinions, target: Opinions, cases: Mask) -> None:
    target.detection[cases] = source.detection[cases]
    target.subtype[cases] = source.subtype[cases]
    target.surplus[cases] = source.surplus[cases]


def _vary_gains(events: Events, scales: Sequence[Scale], rng: np.random.Generator) -> None:
    """One random gain for each case and marker, in place, so that experts tolerate gain changes."""
    tables = np.empty((events.cases, len(scales), TOP + 1), np.uint8)
    for column, scale in enumerate(scales):
        spread = params.GAIN_SD_ARCSINH if scale.cofactor else params.GAIN_SD_LINEAR
        gains = rng.lognormal(0, spread, (events.cases, 1))
        tables[:, column] = scale.level(scale.value(np.arange(TOP + 1) + 0.5) * gains).clip(0, TOP)
    _translate(events.levels, events.starts, tables)


@kernel
def _translate(levels: Levels, starts: Integers, tables: Levels) -> None:
    for case in range(len(tables)):
        for event in range(starts[case], starts[case + 1]):
            for marker in range(levels.shape[1]):
                levels[event, marker] = tables[case, marker, levels[event, marker]]

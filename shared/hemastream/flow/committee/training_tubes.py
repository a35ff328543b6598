"""One tube's events from all the training cases that have it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Integers, Levels
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.populations.shares import PopulationSet, class_contrasts
from hemastream.flow.kernels import kernel
from hemastream.flow.preparation.events import TOP, Box, Events
from hemastream.flow.preparation.panel import PanelTube, Scale
from hemastream.flow.preparation.summary import CaseSummary, TubeSummary


@dataclass(frozen=True)
class TrainingTube:
    cases: Integers
    """The positions of the cases that have the tube. Any stand-in controls follow them."""
    gate: Box
    gated: Events
    everything: Events
    resolution: float

    @classmethod
    def gather(
        cls,
        cases: Sequence[CaseSummary],
        classes: Integers,
        tube: PanelTube,
        gate: Box,
        rng: np.random.Generator,
    ) -> "TrainingTube":
        having = cases_with(tube.name, cases)
        files = [cases[position].tubes[tube.name] for position in having]
        usual_count = float(np.median([file.acquisition.events for file in files]))
        resolution = max(params.RESOLUTION_EVENTS / usual_count, params.FINEST_RESOLUTION)
        if lacks_controls(having, classes):
            files += _stand_ins(files, gate, rng)
        events = Events.of(files)
        _vary_gains(events, tube.scales, rng)
        return cls(having, gate, events.within(gate), events, resolution)

    @property
    def stand_ins(self) -> int:
        return self.everything.cases - len(self.cases)

    def classes(self, of_all_cases: Integers) -> Integers:
        return np.pad(of_all_cases[self.cases], (0, self.stand_ins))

    def learn_populations(self, of_all_cases: Integers) -> TubeFeatures:
        classes = self.classes(of_all_cases)
        scopes = [(self.gate, self.gated, class_contrasts(classes))]
        if self.gate.intervals:
            scopes.append((Box(), self.everything, [np.minimum(classes, 1)]))
        population_sets, counts = zip(
            *(PopulationSet.learn(*scope, classes, self.resolution) for scope in scopes),
            strict=True,
        )
        return TubeFeatures(population_sets, counts)


def cases_with(tube: str, cases: Sequence[CaseSummary]) -> Integers:
    return np.flatnonzero([tube in case.tubes for case in cases])


def lacks_controls(having: Integers, classes: Integers) -> bool:
    """Whether screening left a tube, which these cases have, too few controls to tell normal."""
    needed = min(params.FEWEST_TUBE_CONTROLS, np.sum(classes == 0))
    return bool(np.sum(classes[having] == 0) < needed)


def _stand_ins(files: list[TubeSummary], gate: Box, rng: np.random.Generator) -> list[TubeSummary]:
    """Blends of the least infiltrated cases. Any one clone stands out against them."""
    in_gate = Events.of(files).within(gate).totals()
    least = np.flatnonzero(in_gate <= np.median(in_gate))
    size, blends = min(params.CASES_IN_STAND_IN, len(least)), []
    for _ in range(params.STAND_INS):
        chosen = Events.of([files[i] for i in rng.choice(least, size, replace=False)])
        blend = chosen.thinned(len(chosen.weights) // size**2 + 1, np.ones(size, bool))
        weights = blend.weights / blend.weights.sum()
        blends.append(TubeSummary(blend.levels, weights, files[0].acquisition))
    return blends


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

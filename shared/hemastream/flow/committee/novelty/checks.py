"""Looks for what the experts were never taught, which their probabilities cannot show."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np

from hemastream.arrays import Floats, Integers
from hemastream.flow.committee.experts.expert_set import Bench
from hemastream.flow.committee.explanation import describe
from hemastream.flow.committee.novelty.phenotypes import KnownPhenotypes
from hemastream.flow.committee.populations.features import Reading
from hemastream.flow.committee.populations.reference_density import KnownGround, Stranger
from hemastream.flow.preparation.events import TOP, Box, Events
from hemastream.flow.preparation.panel import Panel, PanelTube
from hemastream.flow.preparation.summary import CaseSummary, TubeSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Population

UNKNOWN = "unknown"
"""What a population speaks for if it is like no trained class."""

_USUAL_CONTROLS = 0.98
_ALWAYS_USUAL_DEVIATION = 10
_CLEAR_OF_A_GATE, _CLEAR_OF_EVENTS = 0.1, 0.005
_FRINGE_IN_LEVELS = 16


class Novelty(Record):
    of_controls: dict[str, tuple[KnownGround, ...]]
    """By tube: within its parent gate, if it has one, then over all events."""
    of_all_cases: dict[str, KnownGround]
    most_deviation: float
    phenotypes: KnownPhenotypes

    @classmethod
    def learn(
        cls,
        bench: Bench,
        cases: Sequence[CaseSummary],
        classes: Integers,
        surplus: Floats,
        deviations: Floats,
    ) -> "Novelty":
        """`surplus` and each case's `largest_deviation` must be out of fold."""
        of_controls, of_all_cases = {}, {}
        for name, atlases in bench.atlases.items():
            tubes = [case.tubes[name] for case in cases]
            controls = list(compress(tubes, classes == 0))
            of_controls[name] = tuple(KnownGround.of_controls(controls, a.gate) for a in atlases)
            of_all_cases[name] = of_controls[name][-1].including(compress(tubes, classes > 0))
        usual = np.quantile(deviations[classes == 0], _USUAL_CONTROLS)
        return cls(
            of_controls=of_controls,
            of_all_cases=of_all_cases,
            most_deviation=max(usual, _ALWAYS_USUAL_DEVIATION),
            phenotypes=KnownPhenotypes.learn(surplus, classes, bench.surplus_widths),
        )

    def unlike_controls(
        self, panel: Panel, case: CaseSummary, readings: Mapping[str, Reading]
    ) -> Population | None:
        """Cells where no control has any, or else a split more lopsided than in any control."""
        if found := self._largest_stranger(panel, case, self.of_controls):
            return found
        tube = max(readings, key=lambda name: readings[name].deviation.max())
        deviation = readings[tube].deviation[0]
        if deviation.max() <= self.most_deviation:
            return None
        return describe(panel.tube(tube), readings[tube], int(deviation.argmax()), UNKNOWN, 0)

    def clear_clone(
        self, panel: Panel, case: CaseSummary, tubes: Collection[str]
    ) -> Population | None:
        """Many cells where no control has any, inside the parent gate of one of these tubes."""
        found = [
            self._population(panel.tube(name), ground, stranger)
            for name in tubes
            if (ground := self.of_controls[name][0]).gate.intervals
            and (stranger := ground.stranger(case.tubes[name]))
            and stranger.excess >= _CLEAR_OF_A_GATE
            and stranger.share_of_events >= _CLEAR_OF_EVENTS
            and not _spills_in(case.tubes[name], ground.gate, stranger.box)
        ]
        return _largest(found)

    def unlike_any_case(self, panel: Panel, case: CaseSummary) -> Population | None:
        grounds = {name: [ground] for name, ground in self.of_all_cases.items()}
        return self._largest_stranger(panel, case, grounds)

    def _largest_stranger(
        self, panel: Panel, case: CaseSummary, grounds: Mapping[str, Sequence[KnownGround]]
    ) -> Population | None:
        found = [
            self._population(panel.tube(name), ground, stranger)
            for name, tube in case.tubes.items()
            for ground in grounds[name]
            if (stranger := ground.stranger(tube))
        ]
        return _largest(found)

    def _population(self, tube: PanelTube, ground: KnownGround, stranger: Stranger) -> Population:
        controls = self.of_controls[tube.name][0 if ground.gate.intervals else -1]
        return Population(
            tube=tube.name,
            conditions=stranger.box.conditions(tube.markers),
            gate=ground.gate.conditions(tube.markers),
            share=stranger.share,
            share_of_events=stranger.share_of_events,
            controls_low=0,
            controls_high=controls.most[stranger.window],
            controls_high_of_events=controls.most_of_events[stranger.window],
            speaks_for=UNKNOWN,
            weight=0,
        )


def _spills_in(tube: TubeSummary, gate: Box, window: Box) -> bool:
    """Cells that hug a cut of the gate are the fringe of its neighbours, moved in by a gain."""
    medians = Events.of([tube]).within(gate.within(window)).quantiles(np.array([0.5]))[:, 0]
    return any(
        abs(medians[column] - cut) < _FRINGE_IN_LEVELS
        for column, interval in gate.intervals.items()
        for cut in interval
        if 0 < cut < TOP
    )


def _largest(populations: list[Population]) -> Population | None:
    return max(populations, key=lambda population: population.share_of_events, default=None)


def largest_deviation(readings: Mapping[str, Reading]) -> Floats:
    """For each case, over all tubes."""
    largest: Floats = np.max([reading.deviation.max(axis=1) for reading in readings.values()], 0)
    return largest

"""Looks for cells unlike the training cases, which the experts' probabilities cannot show."""

from collections.abc import Collection, Mapping, Sequence
from itertools import compress

import numpy as np

from hemastream.arrays import Floats, Integers
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.experts.expert_set import ExpertSet
from hemastream.flow.committee.explanation import describe
from hemastream.flow.committee.novelty.phenotypes import ClassPhenotypes
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.populations.reference_density import (
    ReferenceDensity,
    UnexpectedPopulation,
)
from hemastream.flow.committee.training_tubes import cases_with
from hemastream.flow.preparation.events import TOP, Box, Events
from hemastream.flow.preparation.panel import Panel, PanelTube
from hemastream.flow.preparation.summary import CaseSummary, TubeSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Population

UNKNOWN = "unknown"
"""What a population speaks for if it is like no trained class."""


class Novelty(Record):
    of_controls: dict[str, tuple[ReferenceDensity, ...]]
    """By tube: within its parent gate, if it has one, then over all events."""
    of_all_cases: dict[str, ReferenceDensity]
    most_deviation: float
    phenotypes: ClassPhenotypes

    @classmethod
    def learn(
        cls,
        experts: ExpertSet,
        cases: Sequence[CaseSummary],
        classes: Integers,
        surplus: Floats,
        deviations: Floats,
    ) -> "Novelty":
        """`surplus` and each case's `largest_deviation` must be out of fold."""
        of_controls, of_all_cases = {}, {}
        for name, population_sets in experts.population_sets.items():
            having = cases_with(name, cases)
            tubes, own = [cases[position].tubes[name] for position in having], classes[having]
            # In a tube without controls, only cells that no case had are unexpected.
            usual_cases = own == 0 if name in experts.detecting_tubes else own >= 0
            controls = list(compress(tubes, usual_cases))
            of_controls[name] = tuple(
                ReferenceDensity.of_controls(controls, a.gate) for a in population_sets
            )
            of_all_cases[name] = of_controls[name][-1].including(compress(tubes, own > 0))
        usual = np.quantile(deviations[classes == 0], params.SPLIT_QUANTILE)
        return cls(
            of_controls=of_controls,
            of_all_cases=of_all_cases,
            most_deviation=max(usual, params.SPLIT_LOWEST_LIMIT),
            phenotypes=ClassPhenotypes.learn(surplus, classes, experts.surplus_widths),
        )

    def unlike_controls(self, panel: Panel, case: CaseSummary) -> Population | None:
        """Cells where no control has any."""
        return self._largest_unexpected(panel, case, self.of_controls)

    def lopsided_split(
        self, panel: Panel, features: Mapping[str, TubeFeatures]
    ) -> Population | None:
        """A node that takes far more of its parent's cells than in the controls."""
        tube = max(features, key=lambda name: features[name].deviation.max())
        deviation = features[tube].deviation[0]
        if deviation.max() <= self.most_deviation:
            return None
        return describe(panel.tube(tube), features[tube], int(deviation.argmax()), UNKNOWN, 0)

    def clear_clone(
        self, panel: Panel, case: CaseSummary, tubes: Collection[str]
    ) -> Population | None:
        """Many cells where no control has any, inside the parent gate of one of these tubes."""
        found = [
            self._population(panel.tube(name), reference, unexpected)
            for name in tubes
            if (reference := self.of_controls[name][0]).gate.intervals
            and (unexpected := reference.unexpected_population(case.tubes[name]))
            and unexpected.excess >= params.CLONE_OF_GATE
            and unexpected.share_of_events >= params.CLONE_OF_EVENTS
            and not _at_edge(case.tubes[name], reference.gate, unexpected.box)
        ]
        return _largest(found)

    def unlike_any_case(self, panel: Panel, case: CaseSummary) -> Population | None:
        """Cells where no training case, normal or not, has any."""
        references = {name: [reference] for name, reference in self.of_all_cases.items()}
        return self._largest_unexpected(panel, case, references)

    def _largest_unexpected(
        self, panel: Panel, case: CaseSummary, references: Mapping[str, Sequence[ReferenceDensity]]
    ) -> Population | None:
        found = [
            self._population(panel.tube(name), reference, unexpected)
            for name, tube in case.tubes.items()
            for reference in references[name]
            if (unexpected := reference.unexpected_population(tube))
        ]
        return _largest(found)

    def _population(
        self, tube: PanelTube, reference: ReferenceDensity, unexpected: UnexpectedPopulation
    ) -> Population:
        controls = self.of_controls[tube.name][0 if reference.gate.intervals else -1]
        return Population(
            tube=tube.name,
            conditions=unexpected.box.conditions(tube.markers),
            gate=reference.gate.conditions(tube.markers),
            share=unexpected.share,
            share_of_events=unexpected.share_of_events,
            controls_low=0,
            controls_high=controls.most[unexpected.window],
            controls_high_of_events=controls.most_of_events[unexpected.window],
            speaks_for=UNKNOWN,
            weight=0,
        )


def _at_edge(tube: TubeSummary, gate: Box, window: Box) -> bool:
    """Cells that hug a cut of the gate are the fringe of its neighbours, moved in by a gain."""
    medians = Events.of([tube]).within(gate.within(window)).quantiles(np.array([0.5]))[:, 0]
    return any(
        abs(medians[column] - cut) < params.CLONE_FROM_EDGE
        for column, interval in gate.intervals.items()
        for cut in interval
        if 0 < cut < TOP
    )


def _largest(populations: list[Population]) -> Population | None:
    return max(populations, key=lambda population: population.share_of_events, default=None)


def largest_deviation(features: Mapping[str, TubeFeatures]) -> Floats:
    """For each case, over all tubes."""
    largest: Floats = np.max([each.deviation.max(axis=1) for each in features.values()], 0)
    return largest

"""The trained classifiers and their population trees."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from hemastream.arrays import Floats, Integers
from hemastream.flow.committee.experts.expert import Expert
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.populations.shares import PopulationSet
from hemastream.flow.preparation.events import Events
from hemastream.flow.preparation.summary import CaseSummary
from hemastream_schemas.base import Record


@dataclass(frozen=True)
class Opinions:
    """Zero where a tube is missing."""

    detection: Floats
    """By case, L1 expert and outcome (normal, abnormal)."""
    subtype: Floats
    """By case, L2 or L3 expert and abnormal class."""
    surplus: Floats
    """By case: each tube's surplus cells, as in `TubeFeatures.surplus`, side by side."""

    def of(self, cases: Integers) -> "Opinions":
        return Opinions(self.detection[cases], self.subtype[cases], self.surplus[cases])

    def blank(self, cases: int) -> "Opinions":
        """No opinion from the same experts, on so many cases."""
        parts = self.detection, self.subtype, self.surplus
        return Opinions(*(np.zeros((cases, *part.shape[1:])) for part in parts))

    def add(self, cases: Integers, other: "Opinions") -> None:
        self.detection[cases] += other.detection
        self.subtype[cases] += other.subtype
        self.surplus[cases] += other.surplus

    def for_forest(self) -> Floats:
        cases = len(self.surplus)
        return np.hstack([self.detection[..., 1], self.subtype.reshape(cases, -1), self.surplus])


class ExpertSet(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    classes: tuple[str, ...]
    """The normal one first."""
    population_sets: Annotated[dict[str, tuple[PopulationSet, ...]], Field(alias="atlases")]
    surplus_widths: dict[str, int]
    detection: tuple[Expert, ...]
    subtype: tuple[Expert, ...]

    @property
    def detecting_tubes(self) -> set[str]:
        """Those that had enough controls to learn what is normal."""
        return {expert.tube for expert in self.detection}

    def measure(self, case: CaseSummary) -> dict[str, TubeFeatures]:
        tubes = {}
        for name, tube in case.tubes.items():
            events, population_sets = Events.of([tube]), self.population_sets[name]
            counts = tuple(
                populations.count(events.within(populations.gate))
                for populations in population_sets
            )
            tubes[name] = TubeFeatures(population_sets, counts, tube.absent)
        return tubes

    def opinions(self, tubes: Mapping[str, TubeFeatures]) -> Opinions:
        cases = len(next(iter(tubes.values())).surplus)
        detection = np.zeros((cases, len(self.detection), 2))
        subtype = np.zeros((cases, len(self.subtype), len(self.classes) - 1))
        for experts, opinions in ((self.detection, detection), (self.subtype, subtype)):
            for index, expert in enumerate(experts):
                if expert.tube in tubes:
                    opinions[:, index] = expert.opinion(tubes[expert.tube])
        surplus = [
            tubes[tube].surplus if tube in tubes else np.zeros((cases, width))
            for tube, width in self.surplus_widths.items()
        ]
        return Opinions(detection, subtype, np.hstack(surplus))

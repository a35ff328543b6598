"""The sitting experts, and the atlases that they read."""

from collections.abc import Mapping

import numpy as np

from hemastream.flow.committee.combiner.pooling import Opinions
from hemastream.flow.committee.experts.expert import Expert
from hemastream.flow.committee.populations.features import Reading
from hemastream.flow.committee.populations.shares import Atlas
from hemastream.flow.preparation.events import Events
from hemastream.flow.preparation.summary import CaseSummary
from hemastream_schemas.base import Record


class Bench(Record):
    classes: tuple[str, ...]
    """The normal one first."""
    atlases: dict[str, tuple[Atlas, ...]]
    surplus_widths: dict[str, int]
    detection: tuple[Expert, ...]
    subtype: tuple[Expert, ...]

    def read(self, case: CaseSummary) -> dict[str, Reading]:
        readings = {}
        for name, tube in case.tubes.items():
            events, atlases = Events.of([tube]), self.atlases[name]
            censuses = tuple(atlas.count(events.within(atlas.gate)) for atlas in atlases)
            readings[name] = Reading(atlases, censuses)
        return readings

    def hear(self, readings: Mapping[str, Reading]) -> Opinions:
        cases = len(next(iter(readings.values())).surplus)
        detection = np.zeros((cases, len(self.detection), 2))
        subtype = np.zeros((cases, len(self.subtype), len(self.classes) - 1))
        for experts, opinions in ((self.detection, detection), (self.subtype, subtype)):
            for seat, expert in enumerate(experts):
                if expert.tube in readings:
                    opinions[:, seat] = expert.opinion(readings[expert.tube])
        surplus = [
            readings[tube].surplus if tube in readings else np.zeros((cases, width))
            for tube, width in self.surplus_widths.items()
        ]
        return Opinions(detection, subtype, np.hstack(surplus))

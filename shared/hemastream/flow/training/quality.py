"""Learns each tube's parent gate and quality control from the cases that have the tube."""

import numpy as np

from hemastream.arrays import Integers
from hemastream.flow.cohort import Cohort
from hemastream.flow.committee.populations.gate import learn_gate
from hemastream.flow.committee.training_tubes import cases_with, lacks_controls
from hemastream.flow.preparation.events import TOP, Box
from hemastream.flow.preparation.panel import PanelTube
from hemastream.flow.quality.control import TubeControl
from hemastream.flow.training.selection import half_abnormal, representatives
from hemastream.progress import Progress

_MOST_CASES = 1000


def learn_quality(cohort: Cohort, classes: Integers, progress: Progress) -> tuple[TubeControl, ...]:
    panel, summaries = cohort.panel, [case.summary for case in cohort.cases]
    having = {name: cases_with(name, summaries) for name in panel.tube_names}
    controls: dict[str, TubeControl] = {}
    # The screening tube comes first, as a tube without controls takes its gate.
    for tube in sorted(panel.tubes, key=lambda tube: -len(having[tube.name])):
        own = having[tube.name]
        chosen = own[representatives(classes[own], np.ones(len(own), bool), _MOST_CASES)]
        files = [summaries[i].tubes[tube.name] for i in chosen]
        if lacks_controls(own, classes):
            gate = _same_gate(next(iter(controls.values())), tube)
        else:
            gate = learn_gate(files, classes[chosen], np.isin(tube.markers, list(panel.backbone)))
        if not gate.intervals:
            files = [files[i] for i in half_abnormal(classes[chosen])]
        controls[tube.name] = TubeControl.learn(tube, gate, files, panel.scale)
        progress("Learning gates and tile mining", len(controls), len(panel.tubes))
    return tuple(controls[name] for name in panel.tube_names)


def _same_gate(source: TubeControl, tube: PanelTube) -> Box:
    """Another tube's cuts at the same values, on the markers that this one has too."""
    gate = Box()
    for column, ends in source.gate.intervals.items():
        scale = source.tube.scales[column]
        if scale.marker in tube.markers:
            own = tube.markers.index(scale.marker)
            moved = tube.scales[own].level(scale.value(ends)).round().clip(0, TOP)
            low, high = np.where(np.isin(ends, (0, TOP)), ends, moved)
            gate = gate.narrowed(own, int(low), int(high))
    return gate

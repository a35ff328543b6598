"""An earlier panel's committee, which an adapted model hears beside its own."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hemastream.arrays import Floats, Stored
from hemastream.flow.committee.combiner.pooling import call
from hemastream.flow.committee.committee import Committee
from hemastream.flow.committee.doubts import Reason
from hemastream.flow.committee.experts.expert import softmax
from hemastream.flow.committee.reading import Reading
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.preparation.events import TOP
from hemastream.flow.preparation.panel import Panel, PanelTube
from hemastream.flow.preparation.summary import CaseSummary, TubeSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Condition, Diagnosis, Population, Quality

_FLOOR = 1e-3  # Judged: added to probabilities, so that neither committee has a veto.


class TubeView(Record):
    """Shows a tube of the new panel as one of the old panel, as far as they share markers."""

    old: PanelTube
    source: str
    """The new tube."""
    columns: tuple[int | None, ...]
    """For each old marker, its column in the new tube."""
    tables: Stored
    """By old marker and new level: the old level. No row ever falls."""

    def show(self, tube: TubeSummary) -> TubeSummary:
        levels, absent = np.zeros((len(tube.levels), len(self.columns)), np.uint8), []
        for place, column in enumerate(self.columns):
            if column is None or column in tube.absent:
                absent.append(place)
            else:
                levels[:, place] = self.tables[place].take(tube.levels[:, column])
        return replace(tube, levels=levels, absent=tuple(absent))

    def restate(self, population: Population, panel: Panel) -> Population:
        """The same cells, in the markers and levels of the new panel."""

        def restated(condition: Condition) -> Condition:
            place = self.old.markers.index(condition.marker)
            low, end = np.searchsorted(self.tables[place], [condition.low, condition.high + 1])
            marker = panel.tube(self.source).markers[self.columns[place] or 0]
            return Condition(marker=marker, low=min(low, TOP), high=max(end - 1, 0))

        fields = {
            "tube": self.source,
            "conditions": tuple(map(restated, population.conditions)),
            "gate": tuple(map(restated, population.gate)),
        }
        return population.model_copy(update=fields)


class Prior(Record):
    model: str
    """The hash of the model that it comes from."""
    panel: Panel
    committee: Committee
    views: tuple[TubeView, ...]

    def read(
        self, panel: Panel, case: CaseSummary, sound: Sequence[str], explained: bool
    ) -> Reading | None:
        """Of a case on the new `panel`. None if it has no tube that the old committee can read."""
        views = {view.old.name: view for view in self.views if view.source in case.tubes}
        if not views:
            return None
        shown = CaseSummary({name: v.show(case.tubes[v.source]) for name, v in views.items()})
        sound = [name for name, view in views.items() if view.source in sound]
        reading = self.committee.read(self.panel, shown, sound, explained)
        sources = {name: view.source for name, view in views.items()}
        # What the new panel lacks is for the committee that was trained on it to make up for.
        novel = [doubt for doubt in reading.novel if doubt.reason is not Reason.BLIND_TUBE]
        return replace(
            reading,
            novel=tuple(replace(d, tube=sources.get(d.tube, "")) for d in novel),
            votes=tuple(v.model_copy(update={"tube": sources[v.tube]}) for v in reading.votes),
            populations=tuple(views[p.tube].restate(p, panel) for p in reading.populations),
        )


class Blend(Record):
    """Weighs the old committee's reading against the new one's."""

    classes: tuple[str, ...]
    """Those of either, the normal one first."""
    weights: tuple[float, float]

    def probabilities(self, old: Reading | None, new: Reading) -> Floats:
        return softmax(np.array(self.weights) @ log_probabilities(self.classes, old, new))

    def reading(self, old: Reading | None, new: Reading) -> Reading:
        """The reasons are those of a committee that agrees. Both must be content with a normal."""
        probabilities = self.probabilities(old, new)
        winner = int(call(probabilities))
        both = [old, new] if old else [new]
        overruled = winner == 0 and any(each.overruled for each in both)
        if overruled:
            winner = 1 + int(probabilities[1:].argmax())
        label = self.classes[winner]
        lead = max(both, key=lambda r: (bool(r.winner) == bool(winner), r.label == label))
        novel = lead.novel if winner else (doubt for each in both for doubt in each.novel)
        agrees = bool(lead.winner) == bool(winner)
        return Reading(
            classes=self.classes,
            probabilities=probabilities,
            winner=winner,
            overruled=overruled,
            novel=tuple(dict.fromkeys(novel)),
            votes=tuple(
                v.model_copy(update={"opinion": self.classes[0]})
                if v.opinion == lead.classes[0]
                else v
                for v in lead.votes
            ),
            populations=tuple(
                p.model_copy(update={"speaks_for": label}) if p.speaks_for == lead.label else p
                for p in (lead.populations if agrees else ())
            ),
        )


class Adaptation(Record):
    prior: Prior
    blend: Blend
    trust: TrustRule

    def diagnose(
        self,
        own: Committee,
        panel: Panel,
        case: CaseSummary,
        quality: Quality,
        model: str,
        explained: bool,
    ) -> Diagnosis:
        old = self.prior.read(panel, case, quality.sound_tubes, explained)
        new = own.read(panel, case, quality.sound_tubes, explained)
        return self.blend.reading(old, new).conclude(self.trust, quality, model)


def log_probabilities(classes: Sequence[str], *readings: Reading | None) -> Floats:
    """By reading and class.

    A committee cannot prefer its likeliest disease to one that it never saw, so they rank alike.
    """
    rows = np.ones((len(readings), len(classes)))
    for row, reading in zip(rows, readings, strict=True):
        if reading:
            normal, *diseases = reading.probabilities
            known = dict(zip(reading.classes[1:], diseases, strict=True))
            row[:] = [normal, *(known.get(name, max(diseases)) for name in classes[1:])]
            row[1:] *= sum(diseases) / (row[1:].sum() or 1)
    return np.log(rows + _FLOOR)

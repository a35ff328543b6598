"""From a case's summary to a diagnosis, its degree of trust and its reasons."""

from collections.abc import Collection, Iterator, Mapping
from math import exp
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from hemastream.arrays import Floats, Mask
from hemastream.flow.committee.combiner.pooling import Combiner
from hemastream.flow.committee.doubts import Doubt, Reason
from hemastream.flow.committee.experts.expert import Expert
from hemastream.flow.committee.experts.expert_set import ExpertSet
from hemastream.flow.committee.explanation import explain
from hemastream.flow.committee.novelty.checks import Novelty
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.reading import Reading
from hemastream.flow.committee.single_tube import SingleTube
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.preparation.panel import Panel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Diagnosis, Population, Quality, Vote

_PLACE_OF_THE_UNKNOWN = 2  # After the two populations that best explain a trained disease.
_COVERAGE_TO_REASSURE = 0.5  # Judged: of a tube's L1 experts, when markers are absent.
_LIGHT_CHAINS = {"Kappa", "Lambda"}


class Committee(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    experts: Annotated[ExpertSet, Field(alias="bench")]
    combiner: Combiner
    trust: TrustRule
    novelty: Novelty
    single_tubes: dict[str, SingleTube] = Field(default_factory=dict)
    """For a case that has just that tube."""

    def diagnose(
        self, panel: Panel, case: CaseSummary, quality: Quality, model: str, explained: bool
    ) -> Diagnosis:
        _, rule = self._judges(case.tubes)
        return self.read(panel, case, quality.sound_tubes, explained).conclude(rule, quality, model)

    def read(
        self, panel: Panel, case: CaseSummary, sound: Collection[str], explained: bool
    ) -> Reading:
        """`sound` names the tubes in which quality control found nothing."""
        tubes = self.experts.measure(case)
        opinions = self.experts.opinions(tubes)
        missing = [name for name in panel.tube_names if name not in case.tubes]
        whole = not (missing or any(tube.absent for tube in tubes.values()))
        combiner, _ = self._judges(tubes)
        verdict = combiner.decide(opinions, complete=whole)
        clone = None
        # Experts know only the clones that they were taught. Any other is still not normal.
        if verdict.winner == 0 and (clone := self.novelty.clear_clone(panel, case, sound)):
            verdict = combiner.decide(opinions, complete=whole, abnormal=True)
        winner, classes = verdict.winner, self.experts.classes

        # Only a tube that had controls can be compared with them.
        detecting = self.experts.detecting_tubes
        compared = {name: own for name, own in tubes.items() if name in detecting} or tubes
        reason, unknown = self._unknown_population(panel, case, compared, winner, clone)
        novel = []
        if unknown:
            markers = tuple(condition.marker for condition in unknown.conditions)
            novel.append(Doubt(reason, unknown.tube, "", markers, unknown.share_of_events))
        if winner and not missing:
            phenotypes, known = (
                self.novelty.phenotypes,
                None if whole else self._known_levels(tubes),
            )
            if unlike := phenotypes.unlike_class(panel, opinions.surplus[0], winner, known):
                novel.append(Doubt(Reason.UNLIKE_CLASS, label=classes[winner], markers=unlike))

        detection = list(_votes(self.experts.detection, combiner.detection.weights, tubes))
        subtype = _votes(self.experts.subtype, combiner.subtype.weights, tubes)
        populations = explain(panel, self.experts, compared, verdict) if explained else []
        if unknown:
            populations.insert(
                0 if reason is Reason.UNLIKE_CONTROLS else _PLACE_OF_THE_UNKNOWN, unknown
            )
        return Reading(
            classes=classes,
            probabilities=verdict.probabilities,
            winner=winner,
            overruled=bool(clone),
            novel=(*novel, *(() if winner else self._blind_spots(panel, compared))),
            votes=(*detection, *(subtype if winner else ())),
            populations=tuple(populations),
        )

    def _judges(self, tubes: Collection[str]) -> tuple[Combiner, TrustRule]:
        first, *others = tubes
        if not others and (single := self.single_tubes.get(first)):
            return single.applied_to(self.combiner), single.trust
        return self.combiner, self.trust

    def _known_levels(self, tubes: Mapping[str, TubeFeatures]) -> Mask:
        """For each marker of each tube: whether the surplus cells' level was measured."""
        return np.concatenate(
            [
                tubes[name].known("phenotype")[: width - 1]
                for name, width in self.experts.surplus_widths.items()
            ]
        )

    def _blind_spots(self, panel: Panel, tubes: Mapping[str, TubeFeatures]) -> Iterator[Doubt]:
        """Tubes that lack a marker which a normal result cannot do without."""
        for name, features in tubes.items():
            if lacking := tuple(panel.tube(name).markers[column] for column in features.absent):
                left = [e.coverage(features) for e in self.experts.detection if e.tube == name]
                antigens = {antigen for marker in lacking for antigen in marker.split("+")}
                if antigens & _LIGHT_CHAINS or np.mean(left) < _COVERAGE_TO_REASSURE:
                    yield Doubt(Reason.BLIND_TUBE, name, markers=lacking)

    def _unknown_population(
        self,
        panel: Panel,
        case: CaseSummary,
        tubes: Mapping[str, TubeFeatures],
        winner: int,
        clone: Population | None,
    ) -> tuple[Reason, Population | None]:
        """Cells that the class called does not account for, if any, and what they are unlike."""
        if winner and not clone:
            return Reason.UNLIKE_ANY_CASE, self.novelty.unlike_any_case(panel, case)
        unknown = clone or self.novelty.unlike_controls(panel, case)
        return Reason.UNLIKE_CONTROLS, unknown or self.novelty.lopsided_split(panel, tubes)


def _votes(
    experts: tuple[Expert, ...], weights: Floats, tubes: Mapping[str, TubeFeatures]
) -> Iterator[Vote]:
    voting = [
        (expert, weight)
        for expert, weight in zip(experts, weights.tolist(), strict=True)
        if expert.tube in tubes and expert.coverage(tubes[expert.tube])
    ]
    total = sum(weight for _, weight in voting)
    for expert, weight in voting:
        scores = expert.scores(tubes[expert.tube])[0].tolist()
        best = max(scores)
        yield Vote(
            expert=expert.question.name,
            level=expert.question.level,
            tube=expert.tube,
            opinion=expert.question.answers[scores.index(best)],
            probability=1 / sum(exp(score - best) for score in scores),
            weight=weight / total if total else 1 / len(voting),
        )

"""From a case's summary to a diagnosis, its degree of trust and its reasons."""

from collections.abc import Iterator, Mapping
from typing import Annotated

from pydantic import ConfigDict, Field

from hemastream.arrays import Floats
from hemastream.flow.committee.combiner.pooling import Combiner
from hemastream.flow.committee.doubts import Doubt, Reason
from hemastream.flow.committee.experts.expert import Expert, softmax
from hemastream.flow.committee.experts.expert_set import ExpertSet
from hemastream.flow.committee.explanation import explain
from hemastream.flow.committee.novelty.checks import Novelty
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.trust import TrustRule, vote_trust
from hemastream.flow.preparation.panel import Panel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Diagnosis, Population, Quality, Vote

_PLACE_OF_THE_UNKNOWN = 2  # After the two populations that best explain a trained disease.


class Committee(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    experts: Annotated[ExpertSet, Field(alias="bench")]
    combiner: Combiner
    trust: TrustRule
    novelty: Novelty

    def diagnose(
        self, panel: Panel, case: CaseSummary, quality: Quality, model: str, explained: bool
    ) -> Diagnosis:
        tubes = self.experts.measure(case)
        opinions = self.experts.opinions(tubes)
        missing = [name for name in panel.tube_names if name not in case.tubes]
        verdict = self.combiner.decide(opinions, complete=not missing)
        clone = None
        if verdict.winner == 0:
            # Experts know only the clones that they were taught. Any other is still not normal.
            sound = [tube.tube for tube in quality.tubes if not tube.findings]
            if clone := self.novelty.clear_clone(panel, case, sound):
                verdict = self.combiner.decide(opinions, complete=not missing, abnormal=True)
        winner, classes = verdict.winner, self.experts.classes

        reason, unknown = self._unknown_population(panel, case, tubes, winner, clone)
        novel = []
        if unknown:
            markers = tuple(condition.marker for condition in unknown.conditions)
            novel.append(Doubt(reason, unknown.tube, "", markers, unknown.share_of_events))
        phenotypes, surplus = self.novelty.phenotypes, opinions.surplus[0]
        if winner and not missing and (unlike := phenotypes.unlike_class(panel, surplus, winner)):
            novel.append(Doubt(Reason.UNLIKE_CLASS, label=classes[winner], markers=unlike))
        flaws = [Doubt(Reason.MISSING_TUBE, name) for name in missing]
        flaws += [Doubt(Reason.ATYPICAL_TUBE, tube.tube) for tube in quality.tubes if tube.findings]

        doubts, trust = novel + flaws, self.trust.degree(verdict.probabilities)
        if clone:
            doubts.append(Doubt(Reason.OVERRULED))
        elif trust != "confident":
            doubts.append(self.trust.doubt(verdict.probabilities, classes))
        # A tube that is missing or spoiled could hide a disease, so it cannot help to reassure.
        if novel or (flaws and winner == 0):
            trust = "challenging"
        elif flaws and trust == "confident":
            trust = "probable"

        detection = list(_votes(self.experts.detection, self.combiner.detection.weights, tubes))
        subtype = _votes(self.experts.subtype, self.combiner.subtype.weights, tubes)
        competence = _abnormal_share(detection, classes[0])
        populations = explain(panel, self.experts, tubes, verdict) if explained else []
        if unknown:
            populations.insert(
                0 if reason is Reason.UNLIKE_CONTROLS else _PLACE_OF_THE_UNKNOWN, unknown
            )
        return Diagnosis(
            label=classes[winner],
            normal=winner == 0,
            trust=trust,
            probabilities=dict(zip(classes, verdict.probabilities.tolist(), strict=True)),
            self_competence=competence,
            vote_trust=vote_trust(competence),
            doubts=tuple(doubt.sentence for doubt in doubts),
            quality_doubts=tuple(d.sentence for d in doubts if d.reason is Reason.ATYPICAL_TUBE),
            votes=(*detection, *(subtype if winner else ())),
            populations=tuple(populations),
            model=model,
        )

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
    voting = [pair for pair in zip(experts, weights, strict=True) if pair[0].tube in tubes]
    total = sum(weight for _, weight in voting)
    for expert, weight in voting:
        probabilities = softmax(expert.scores(tubes[expert.tube])[0])
        yield Vote(
            expert=expert.question.name,
            level=expert.question.level,
            tube=expert.tube,
            opinion=expert.question.answers[probabilities.argmax()],
            probability=probabilities.max(),
            weight=weight / total if total else 1 / len(voting),
        )


def _abnormal_share(votes: list[Vote], normal: str) -> float:
    return min(round(sum(vote.weight for vote in votes if vote.opinion != normal), 9), 1.0)

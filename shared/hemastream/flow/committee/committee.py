"""From a case's summary to a diagnosis, its degree of trust and its reasons."""

from collections.abc import Iterator, Mapping

from hemastream.arrays import Floats
from hemastream.flow.committee import doubts
from hemastream.flow.committee.combiner.pooling import Combiner
from hemastream.flow.committee.experts.expert import Expert, softmax
from hemastream.flow.committee.experts.expert_set import Bench
from hemastream.flow.committee.explanation import explain
from hemastream.flow.committee.novelty.checks import Novelty
from hemastream.flow.committee.populations.features import Reading
from hemastream.flow.committee.trust import TrustRule, vote_trust
from hemastream.flow.preparation.panel import Panel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Diagnosis, Quality, Trust, Vote

_PLACE_OF_THE_UNKNOWN = 2


class Committee(Record):
    bench: Bench
    combiner: Combiner
    trust: TrustRule
    novelty: Novelty

    def diagnose(
        self, panel: Panel, case: CaseSummary, quality: Quality, model: str, explained: bool
    ) -> Diagnosis:
        readings = self.bench.read(case)
        opinions = self.bench.hear(readings)
        missing = [name for name in panel.tube_names if name not in case.tubes]
        verdict = self.combiner.decide(opinions, complete=not missing)
        clone = None
        if verdict.winner == 0:
            # Experts know only the clones that they were taught. Any other is still not normal.
            sound = [tube.tube for tube in quality.tubes if not tube.findings]
            if clone := self.novelty.clear_clone(panel, case, sound):
                verdict = self.combiner.decide(opinions, complete=not missing, abnormal=True)
        winner, classes = verdict.winner, self.bench.classes

        unknown = clone or (
            self.novelty.unlike_any_case(panel, case)
            if winner
            else self.novelty.unlike_controls(panel, case, readings)
        )
        against_controls = bool(clone) or winner == 0
        unfamiliar = [doubts.unknown_population(unknown, against_controls)] if unknown else []
        if winner and not missing:
            misfits = self.novelty.phenotypes.misfits(opinions.surplus[0], winner)
            unfamiliar += doubts.unlike_class(panel, misfits, classes[winner])
        flaws = doubts.flaws(quality, missing)
        trust: Trust = self.trust.degree(verdict.probabilities)
        if clone:
            unsure = [doubts.OVERRULED]
        else:
            unsure = [] if trust == "confident" else [doubts.unsure(verdict, self.trust, classes)]
        # A tube that is missing or spoiled could hide a disease, so it cannot help to reassure.
        if unfamiliar or (flaws and winner == 0):
            trust = "challenging"
        elif flaws and trust == "confident":
            trust = "probable"

        detection = list(_votes(self.bench.detection, self.combiner.detection.weights, readings))
        subtype = _votes(self.bench.subtype, self.combiner.subtype.weights, readings)
        competence = _abnormal_share(detection, classes[0])
        populations = explain(panel, self.bench, readings, verdict) if explained else []
        if unknown:
            populations.insert(0 if against_controls else _PLACE_OF_THE_UNKNOWN, unknown)
        return Diagnosis(
            label=classes[winner],
            normal=winner == 0,
            trust=trust,
            probabilities=dict(zip(classes, verdict.probabilities.tolist(), strict=True)),
            self_competence=competence,
            vote_trust=vote_trust(competence),
            doubts=(*unfamiliar, *flaws, *unsure),
            votes=(*detection, *(subtype if winner else ())),
            populations=tuple(populations),
            model=model,
        )


def _votes(
    experts: tuple[Expert, ...], weights: Floats, readings: Mapping[str, Reading]
) -> Iterator[Vote]:
    sitting = [pair for pair in zip(experts, weights, strict=True) if pair[0].tube in readings]
    total = sum(weight for _, weight in sitting)
    for expert, weight in sitting:
        probabilities = softmax(expert.scores(readings[expert.tube])[0])
        yield Vote(
            expert=expert.question.name,
            level=expert.question.level,
            tube=expert.tube,
            opinion=expert.question.answers[probabilities.argmax()],
            probability=probabilities.max(),
            weight=weight / total if total else 1 / len(sitting),
        )


def _abnormal_share(votes: list[Vote], normal: str) -> float:
    return min(round(sum(vote.weight for vote in votes if vote.opinion != normal), 9), 1.0)

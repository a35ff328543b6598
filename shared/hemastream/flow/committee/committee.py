"""From a case's summary to a diagnosis, its degree of trust and its reasons."""

from collections.abc import Iterator, Mapping

import numpy as np

from hemastream.flow.arrays import Floats
from hemastream.flow.committee.bench import Bench
from hemastream.flow.committee.combiner import Combiner, Opinions, call
from hemastream.flow.committee.experts import Expert, softmax
from hemastream.flow.committee.explanation import explain
from hemastream.flow.committee.novelty import Novelty
from hemastream.flow.committee.readings import Reading
from hemastream.flow.committee.trust import TrustRule, vote_trust
from hemastream.flow.panel import Panel
from hemastream.flow.summary import CaseSummary
from hemastream_schemas.base import Record
from hemastream_schemas.diagnoses import Diagnosis, Population, Quality, Trust, Vote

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
        winner, classes = verdict.winner, self.bench.classes

        unknown = (
            self.novelty.unlike_any_case(panel, case)
            if winner
            else self.novelty.unlike_controls(panel, case, readings)
        )
        unfamiliar = [_unknown_doubt(unknown, winner == 0)] if unknown else []
        if winner and not missing:
            unfamiliar += self._misfit_doubts(panel, opinions, winner)
        flaws = [f"Tube {name} is missing." for name in missing] + [
            f"Tube {tube.tube} is atypical." for tube in quality.tubes if tube.findings
        ]
        trust: Trust = self.trust.degree(verdict.probabilities)
        unsure = [] if trust == "confident" else [self._unsure_doubt(verdict.probabilities)]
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
            populations.insert(_PLACE_OF_THE_UNKNOWN if winner else 0, unknown)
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

    def _misfit_doubts(self, panel: Panel, opinions: Opinions, winner: int) -> list[str]:
        misfits = self.novelty.phenotypes.misfits(opinions.surplus[0], winner)
        markers = [marker for tube in panel.tubes for marker in tube.markers]
        named = ", ".join(dict.fromkeys(markers[misfit] for misfit in misfits))
        label = self.bench.classes[winner]
        doubt = f"The abnormal cells are unlike the trained {label} cases in {named}."
        return [doubt] if named else []

    def _unsure_doubt(self, probabilities: Floats) -> str:
        first = int(call(probabilities))
        second = next(c for c in np.argsort(-probabilities, kind="stable") if c != first)
        classes = self.bench.classes
        if self.trust.confident[first] is None:
            return f"Too few training cases were surely and rightly called {classes[first]}."
        return f"{classes[second]} is not ruled out ({probabilities[second]:.1%})."


def _unknown_doubt(unknown: Population, called_normal: bool) -> str:
    markers = ", ".join(condition.marker for condition in unknown.conditions)
    known = "the controls" if called_normal else "any training case"
    return (
        f"In tube {unknown.tube}, a population set apart by {markers} "
        f"({unknown.share_of_events:.2%} of events) is far fuller than in {known}."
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

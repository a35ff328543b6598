"""What a committee reads in a case, and how that becomes a diagnosis with a degree of trust."""

from dataclasses import dataclass

from hemastream.arrays import Floats
from hemastream.flow.committee.doubts import Doubt, Reason
from hemastream.flow.committee.trust import TrustRule, vote_trust
from hemastream.flow.quality.setup import describe_change
from hemastream_schemas.diagnoses import Diagnosis, Population, Quality, Vote


@dataclass(frozen=True)
class Reading:
    classes: tuple[str, ...]
    probabilities: Floats
    winner: int
    overruled: bool
    """A clear clone made it abnormal, against the probabilities."""
    novel: tuple[Doubt, ...]
    """Doubts that the probabilities cannot show. Any makes the case `challenging`."""
    votes: tuple[Vote, ...]
    populations: tuple[Population, ...]

    @property
    def label(self) -> str:
        return self.classes[self.winner]

    def conclude(self, rule: TrustRule, quality: Quality, model: str) -> Diagnosis:
        flaws = [Doubt(Reason.MISSING_TUBE, name) for name in quality.missing_tubes]
        flaws += [Doubt(Reason.ATYPICAL_TUBE, tube.tube) for tube in quality.tubes if tube.findings]
        changes = _changes(quality)
        doubts, trust = [*self.novel, *flaws, *changes], rule.degree(self.probabilities)
        if self.overruled:
            doubts.append(Doubt(Reason.OVERRULED))
        elif trust != "confident":
            doubts.append(rule.doubt(self.probabilities, self.classes))
        # A tube that is missing or spoiled could hide a disease, so it cannot help to reassure.
        if self.novel or (flaws and self.winner == 0):
            trust = "challenging"
        elif (flaws or changes) and trust == "confident":
            trust = "probable"

        abnormal = (
            v.weight for v in self.votes if v.level == "L1" and v.opinion != self.classes[0]
        )
        competence = min(round(sum(abnormal), 9), 1.0)
        return Diagnosis(
            label=self.label,
            normal=self.winner == 0,
            trust=trust,
            probabilities=dict(zip(self.classes, self.probabilities.tolist(), strict=True)),
            self_competence=competence,
            vote_trust=vote_trust(competence),
            doubts=tuple(doubt.sentence for doubt in doubts),
            quality_doubts=tuple(d.sentence for d in doubts if d.reason is Reason.ATYPICAL_TUBE),
            votes=self.votes,
            populations=self.populations,
            model=model,
        )


def _changes(quality: Quality) -> list[Doubt]:
    """One doubt for them all, in which a change of several tubes is said once."""
    tubes: dict[str, list[str]] = {}
    for tube in quality.tubes:
        for change in tube.changes:
            tubes.setdefault(describe_change(change), []).append(tube.tube)
    said = "; ".join(f"{change} (tube {', '.join(names)})" for change, names in tubes.items())
    return [Doubt(Reason.CHANGED_SETUP, label=said)] if said else []

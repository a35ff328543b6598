"""Learns the committee. The combiner, trust and novelty see only out-of-fold opinions.

Here a class of -1 marks a case that is judged but not learned from.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.flow.committee import parameters as params
from hemastream.flow.committee.combiner.pooling import Combiner
from hemastream.flow.committee.committee import Committee
from hemastream.flow.committee.experts.expert_set import ExpertSet, Opinions
from hemastream.flow.committee.experts.fitting import cohens_d, fit_experts
from hemastream.flow.committee.labels import HCL
from hemastream.flow.committee.novelty.checks import Novelty, largest_deviation
from hemastream.flow.committee.populations.features import TubeFeatures
from hemastream.flow.committee.single_tube import SingleTube
from hemastream.flow.committee.suspects import contradicted, excusable
from hemastream.flow.committee.training_tubes import TrainingTube
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.preparation.events import Box
from hemastream.flow.preparation.panel import Panel
from hemastream.flow.preparation.summary import CaseSummary
from hemastream.progress import Progress


@dataclass(frozen=True)
class Learned:
    committee: Committee
    probabilities: Floats
    """Each case's, out of fold and from the tubes that it has."""
    suspect: Mask
    """The cases whose label those probabilities contradict."""
    excused: Mask
    """The suspects that were not learned from and do not count against trust."""


@dataclass(frozen=True)
class _Unseen:
    """What experts who had not seen a case made of it."""

    by_tube: dict[str, Opinions]
    deviations: Floats


@dataclass(frozen=True)
class _Weighed:
    combiner: Combiner
    trust: TrustRule
    single_tubes: dict[str, SingleTube]
    surplus: Floats
    probabilities: Floats


def learn_committee(
    panel: Panel,
    cases: Sequence[CaseSummary],
    classes: Integers,
    names: tuple[str, ...],
    gates: Mapping[str, Box],
    progress: Progress,
) -> Learned:
    """`classes` indexes `names`. A case has every tube, or only one that all cases have."""
    rng = np.random.default_rng(0)
    tubes = {
        tube.name: TrainingTube.gather(cases, classes, tube, gates[tube.name], rng)
        for tube in panel.tubes
    }
    teacher = _Teacher(tubes, names, _hairy_cell_tube(tubes, classes, names))
    unseen = teacher.cross_validate(classes, classes, progress, "Training the experts")
    weighed = _weigh(tubes, unseen, classes)

    # Wrong labels blur every opinion, so the doubtful ones are set aside for a second look.
    doubtful = contradicted(weighed.probabilities, classes, params.DOUBTFUL_BELOW)
    doubtful = excusable(doubtful, weighed.probabilities, classes)
    if doubtful.mean() > params.SECOND_LOOK_FROM:
        known = np.where(doubtful, -1, classes)
        unseen = teacher.cross_validate(classes, known, progress, "Checking the labels")
        weighed = _weigh(tubes, unseen, known)
    probabilities = weighed.probabilities
    suspect = contradicted(probabilities, classes)
    excused = excusable(suspect, probabilities, classes)
    known = np.where(excused, -1, classes)
    if doubtful.any() or excused.any():
        weighed = _weigh(tubes, unseen, known)

    experts, _ = teacher.teach(known)
    committee = Committee(
        experts=experts,
        combiner=weighed.combiner,
        trust=weighed.trust,
        novelty=Novelty.learn(experts, cases, known, weighed.surplus, unseen.deviations),
        single_tubes=weighed.single_tubes,
    )
    return Learned(committee, weighed.probabilities, suspect, excused)


@dataclass(frozen=True)
class _Teacher:
    tubes: Mapping[str, TrainingTube]
    names: tuple[str, ...]
    hairy_cell_tube: str | None

    def teach(self, classes: Integers) -> tuple[ExpertSet, dict[str, TubeFeatures]]:
        """A tube with stand-ins for controls helps to name a disease, but not to detect one."""
        features = {name: tube.learn_populations(classes) for name, tube in self.tubes.items()}
        fitted = [
            expert
            for name, tube in self.tubes.items()
            for expert in fit_experts(
                name,
                features[name],
                tube.classes(classes),
                self.names,
                name == self.hairy_cell_tube,
            )
            if expert.question.level != "L1" or not tube.stand_ins
        ]
        experts = ExpertSet(
            classes=self.names,
            population_sets={name: own.population_sets for name, own in features.items()},
            surplus_widths={name: own.surplus.shape[1] for name, own in features.items()},
            detection=tuple(expert for expert in fitted if expert.question.level == "L1"),
            subtype=tuple(expert for expert in fitted if expert.question.level != "L1"),
        )
        return experts, features

    def cross_validate(
        self, classes: Integers, known: Integers, progress: Progress, step: str
    ) -> _Unseen:
        by_tube: dict[str, Opinions] = {}
        deviations, folds = np.zeros(len(classes)), _folds(classes)
        for fold in range(params.FOLDS):
            progress(step, fold, params.FOLDS)
            experts, features = self.teach(np.where(folds == fold, -1, known))
            for name, tube in self.tubes.items():
                rows = np.flatnonzero(folds[tube.cases] == fold)
                held_out, own = tube.cases[rows], {name: features[name]}
                opinions = experts.opinions(own)
                by_tube.setdefault(name, opinions.blank(len(classes)))
                by_tube[name].add(held_out, opinions.of(rows))
                if not tube.stand_ins:
                    largest = largest_deviation(own)[rows]
                    deviations[held_out] = np.maximum(deviations[held_out], largest)
        progress(step, params.FOLDS, params.FOLDS)
        return _Unseen(by_tube, deviations)


def _weigh(tubes: Mapping[str, TrainingTube], unseen: _Unseen, classes: Integers) -> _Weighed:
    everyone = np.arange(len(classes))
    alone = {
        name: SingleTube.learn(unseen.by_tube[name], classes)
        for name, tube in tubes.items()
        if len(tubes) > 1 and len(tube.cases) == len(classes)
    }
    opinions = next(iter(unseen.by_tube.values())).blank(len(classes))
    for name, tube in tubes.items():
        opinions.add(everyone, unseen.by_tube[name].of(_lenders(tube, classes)))
    combiner, probabilities = Combiner.learn(opinions, classes)
    trust = TrustRule.learn(probabilities, classes)

    screened = np.setdiff1d(everyone, min((tube.cases for tube in tubes.values()), key=len))
    for _, from_one_tube in alone.values():
        probabilities[screened] = from_one_tube[screened]
    single_tubes = {name: single for name, (single, _) in alone.items()}
    return _Weighed(combiner, trust, single_tubes, opinions.surplus, probabilities)


def _lenders(tube: TrainingTube, classes: Integers) -> Integers:
    """For each case, whose opinions on this tube it is given: its own, if it has the tube.

    The combiner then sees every tube in every case, so a tube's presence tells it nothing. A
    lender is of the same class if there is one, and else of any, which says nothing of the class.
    """
    rng = np.random.default_rng(0)
    lenders = np.arange(len(classes))
    for case in np.setdiff1d(lenders, tube.cases):
        alike = tube.cases[classes[tube.cases] == classes[case]]
        usable = len(alike) and (classes[case] or not tube.stand_ins)
        lenders[case] = rng.choice(alike if usable else tube.cases)
    return lenders


def _folds(classes: Integers) -> Integers:
    """Each class is spread evenly over the folds."""
    folds = np.empty(len(classes), int)
    folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % params.FOLDS
    return folds


def _hairy_cell_tube(
    tubes: Mapping[str, TrainingTube], classes: Integers, names: tuple[str, ...]
) -> str | None:
    """The tube whose surplus cells best tell hairy-cell leukaemia from the other diseases."""
    if HCL not in names or len(names) < 3:
        return None

    def separation(name: str) -> float:
        own = tubes[name].classes(classes)
        hairy = own == names.index(HCL)
        others = (own > 0) & ~hairy
        if not (hairy.any() and others.any()):
            return 0
        surplus = tubes[name].learn_populations(classes).surplus
        return float(np.square(cohens_d(surplus[hairy], surplus[others])).sum())

    return max(tubes, key=separation)

"""Carries a model to a changed or new panel, with a few dozen labelled cases of that panel.

The old committee reads the shared markers through aligned scales (`alignment`), a new committee
learns from the new cases alone, and cross-validation weighs one against the other.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from hemastream.arrays import Floats, Integers
from hemastream.errors import InputError
from hemastream.flow.adapting.alignment import align
from hemastream.flow.cohort import Cohort
from hemastream.flow.committee.experts.expert import softmax
from hemastream.flow.committee.labels import assign_classes
from hemastream.flow.committee.prior import Adaptation, Blend, Prior, log_probabilities
from hemastream.flow.committee.reading import Reading
from hemastream.flow.committee.trust import TrustRule
from hemastream.flow.model import FlowModel
from hemastream.flow.training import fit
from hemastream.progress import Progress, silent

# By judgement, not measured.
FEWEST_OF_EACH = 6  # Normal cases, and abnormal ones.
FOLDS = 4
_USUAL_WEIGHTS = np.array([0.8, 0.3])  # Of the old committee and the new, before any case is seen.
_WEIGHT_SD = 0.25


@dataclass(frozen=True)
class Adapted:
    """The labels are those of the cohort's cases, each called without having been learned from."""

    model: FlowModel
    truth: tuple[str, ...]
    called: tuple[str, ...]
    called_by_new: tuple[str, ...]
    """By a model that was trained on the new cases alone."""


def adapt(
    old: FlowModel, cohort: Cohort, *, normal: str | None = None, progress: Progress = silent
) -> Adapted:
    _refuse_unfit(old, cohort)
    truth = _labels(old, cohort, normal)
    names = (old.classes[0], *sorted({*old.classes[1:], *truth} - {old.classes[0]}))
    classes = np.array([names.index(label) for label in truth])
    controls = truth.count(names[0])
    if min(controls, len(classes) - controls) < FEWEST_OF_EACH:
        raise InputError(
            f"Adapting needs at least {FEWEST_OF_EACH} normal and {FEWEST_OF_EACH} abnormal cases "
            f"that can be used, but has {controls} and {len(classes) - controls}."
        )
    cases = [replace(case, diagnosis=each) for case, each in zip(cohort.cases, truth, strict=True)]
    cohort = replace(cohort, cases=cases)
    with threadpool_limits(1):
        prior = _prior(old, cohort, names[0])
        folds = np.empty(len(classes), int)
        folds[np.argsort(classes, kind="stable")] = np.arange(len(classes)) % FOLDS
        pairs = _read_out_of_fold(old, cohort, folds, names[0], progress)
        opinions = np.array([log_probabilities(names, *pair) for pair in pairs])
        blends = [
            _learn_blend(names, opinions[folds != fold], classes[folds != fold])
            for fold in range(FOLDS)
        ]
        blended = [blends[fold].reading(*pair) for fold, pair in zip(folds, pairs, strict=True)]
        adaptation = Adaptation(
            prior=prior,
            blend=_learn_blend(names, opinions, classes),
            trust=TrustRule.learn(np.array([each.probabilities for each in blended]), classes),
        )
    new = fit(cohort, normal=names[0], progress=progress)
    record = new.knowledge.record.model_copy(update={"simulated": old.simulated or new.simulated})
    knowledge = new.knowledge.model_copy(update={"adaptation": adaptation, "record": record})
    return Adapted(
        FlowModel(knowledge, new.left_out, new.suspects),
        truth,
        tuple(each.label for each in blended),
        tuple(each.label if each.winner else names[0] for _, each in pairs),
    )


def _refuse_unfit(old: FlowModel, cohort: Cohort) -> None:
    if earlier := old.knowledge.adaptation:
        raise InputError(
            f"This model was itself adapted, from model {earlier.prior.model}. Adapt that one."
        )
    tubes = [tube for case in cohort.cases for tube in case.summary.tubes.values()]
    if old.simulated and not all(tube.acquisition.simulated for tube in tubes):
        raise InputError("A model trained on simulated cases cannot be adapted to measured ones.")


def _labels(old: FlowModel, cohort: Cohort, normal: str | None) -> tuple[str, ...]:
    """The cases' classes, spelled as the old model spells them."""
    diagnoses = [case.diagnosis for case in cohort.cases]
    spellings = {name.casefold(): name for name in old.classes}
    if normal is None and old.classes[0] in diagnoses and old.classes[0] != "NC":
        normal = old.classes[0]
    labels = assign_classes(diagnoses, normal)
    spellings[labels.normal.casefold()] = old.classes[0]
    return tuple(spellings.get(label.casefold(), label) for label in labels.of_cases)


def _prior(old: FlowModel, cohort: Cohort, normal: str) -> Prior:
    controls = [case.summary for case in cohort.cases if case.diagnosis == normal]
    known = old.knowledge.committee.experts.population_sets
    views = [align(tube, known[tube.name], cohort.panel, controls) for tube in old.panel.tubes]
    if not any(views):
        gates = sorted({marker for tube in old.panel.tubes for marker in tube.gated_on})
        raise InputError(
            "No new tube shares enough markers with the model's: it needs a stain besides those "
            f"of the gate ({', '.join(gates) or 'none'}). Train a new model with `flow train`."
        )
    return Prior(
        model=old.hash,
        panel=old.panel,
        committee=old.knowledge.committee,
        views=tuple(filter(None, views)),
    )


def _read_out_of_fold(
    old: FlowModel, cohort: Cohort, folds: Integers, normal: str, progress: Progress
) -> list[tuple[Reading | None, Reading]]:
    readings = {}
    for fold in range(FOLDS):
        progress("Cross-validating", fold, FOLDS)
        others = cohort.subset(np.flatnonzero(folds != fold))
        model, prior = fit(others, normal=normal), _prior(old, others, normal)
        for position in np.flatnonzero(folds == fold):
            case = cohort.cases[position].summary
            sound = model.check(case).sound_tubes
            readings[position] = (
                prior.read(cohort.panel, case, sound, explained=False),
                model.knowledge.committee.read(cohort.panel, case, sound, explained=False),
            )
    progress("Cross-validating", FOLDS, FOLDS)
    return [readings[position] for position in sorted(readings)]


def _learn_blend(names: Sequence[str], opinions: Floats, classes: Integers) -> Blend:
    def loss(weights: Floats) -> float:
        right = softmax(weights @ opinions)[np.arange(len(classes)), classes]
        return float(
            np.square((weights - _USUAL_WEIGHTS) / _WEIGHT_SD).sum() / 2 - np.log(right).sum()
        )

    best = minimize(loss, _USUAL_WEIGHTS, method="L-BFGS-B", bounds=[(0, None)] * 2).x
    return Blend(classes=tuple(names), weights=tuple(best))

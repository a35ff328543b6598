"""The whole recipe, and its cross-validation."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from hemastream.arrays import Floats, Integers, Mask
from hemastream.errors import InputError
from hemastream.labs.classifiers.screen import Screen, Signals, signals
from hemastream.labs.classifiers.subtypes import APL, SUBTYPES
from hemastream.labs.model import QUANTILE_LEVELS, LabModel, Parts
from hemastream.labs.rules.decisions import Labels, without_a_model
from hemastream.labs.training.archive import centre_names
from hemastream.labs.training.cohort import TrainingCohort
from hemastream.labs.training.gate import fit_gate, with_limits
from hemastream.labs.training.screen import fit_forest, with_thresholds
from hemastream.labs.training.subtypes import choose_cutoffs, fit_adult, fit_paediatric
from hemastream.labs.values import COLUMNS, INDEX
from hemastream.progress import Progress, silent

FEWEST_PATIENTS = 60
FEWEST_OF_A_SUBTYPE = 5
FEWEST_APL_FOR_A_SCREEN = 20
FEWEST_CONTROLS = 1000
_FEWEST_FOR_QUANTILES = 20
_NEEDED_BY_THE_SCREEN = ("WBC_G_L", "Platelets_G_L", "ANC_G_L", "Fibrinogen_g_L", "PT_percent")


@dataclass(frozen=True)
class Recipe:
    """What to learn. All else is kept from `base`."""

    controls: Floats | None = None
    """Inpatients without leukaemia, as `scores.prepare` leaves them. They retrain the screen."""
    paediatric: bool = False
    """Learn only the paediatric model."""
    base: LabModel | None = None
    """By default the bundled model. With controls, only its paediatric part is kept."""

    @property
    def kept(self) -> LabModel:
        return self.base or LabModel.bundled()


def train(cohort: TrainingCohort, recipe: Recipe, progress: Progress = silent) -> LabModel:
    """A model without a card. Every cutoff comes from patients that were left out."""
    _check(cohort, recipe)
    # What is kept from another model has learnt from that model's centres.
    inherited = recipe.kept.centres if recipe.controls is None else ()
    centres = centre_names([*cohort.centres.tolist(), *inherited])
    return replace(_train(cohort, recipe, progress), centres=centres)


class HeldOut(NamedTuple):
    """As in `Scores`, but from several models."""

    probabilities: Floats
    paediatric: Floats
    outlier: Mask
    alert_score: Floats
    apl: Labels
    action: Labels


class Fold(NamedTuple):
    model: LabModel
    patients: Mask
    """Those that the model has not seen, not even to choose a threshold."""
    controls: Mask


@dataclass(frozen=True)
class CrossValidation:
    """Scores each patient or control, or a variant of them, by the model that has not seen them."""

    folds: list[Fold]
    by_centre: bool

    def score_patients(self, values: Floats) -> HeldOut:
        return _gathered([(fold.model, fold.patients) for fold in self.folds], values)

    def score_controls(self, values: Floats) -> HeldOut:
        return _gathered([(fold.model, fold.controls) for fold in self.folds], values)


def cross_validate(
    cohort: TrainingCohort, recipe: Recipe, progress: Progress = silent
) -> CrossValidation:
    """Run the whole recipe once for each centre without it, or on five folds if need be."""
    _check(cohort, recipe)
    folds = []
    learners = cohort.is_child == recipe.paediatric
    step = "Testing on held-out patients"
    for patients, controls in _splits(cohort.folds(learners), recipe, step, progress):
        rest = None if recipe.controls is None else recipe.controls[~controls]
        model = _train(cohort.select(~patients), Recipe(rest, recipe.paediatric, recipe.base))
        folds.append(Fold(model, patients, controls))
    return CrossValidation(folds, by_centre=cohort.folds_by_centre(learners) is not None)


def _gathered(folds: list[tuple[LabModel, Mask]], values: Floats) -> HeldOut:
    scores = [model.score(values[rows]) for model, rows in folds]
    order = np.concatenate([np.flatnonzero(rows) for _, rows in folds]).argsort()
    return HeldOut._make(
        np.concatenate([getattr(each, name) for each in scores])[order] for name in HeldOut._fields
    )


def _splits(
    folds: Integers, recipe: Recipe, step: str, progress: Progress
) -> Iterator[tuple[Mask, Mask]]:
    """The patients and the controls to leave out, in turn."""
    count = int(folds.max()) + 1
    controls = np.arange(0 if recipe.controls is None else len(recipe.controls)) % count
    for fold in range(count):
        progress(step, fold, count)
        yield folds == fold, controls == fold
    progress(step, count, count)


def _train(cohort: TrainingCohort, recipe: Recipe, progress: Progress = silent) -> LabModel:
    if recipe.paediatric:
        paediatric = fit_paediatric(cohort.select(cohort.is_child))
        return LabModel.of(recipe.kept.parts.model_copy(update={"paediatric": paediatric}))
    is_adult = ~cohort.is_child
    probabilities, gate_scores = np.empty((len(cohort), len(SUBTYPES))), np.empty((len(cohort), 2))
    step = "Learning subtypes and outliers"
    for left_out, _ in _splits(cohort.folds(is_adult), recipe, step, progress):
        rest, values = cohort.select(~left_out & is_adult), cohort.values[left_out]
        probabilities[left_out] = fit_adult(rest).probabilities(values)
        gate_scores[left_out] = fit_gate(rest).scores(values, probabilities[left_out].argmax(1))
    adults = cohort.select(is_adult)
    parts = Parts(
        adult=fit_adult(adults),
        cutoffs=choose_cutoffs(adults.subtypes, probabilities[is_adult]),
        gate=with_limits(fit_gate(adults), gate_scores[is_adult], probabilities[is_adult]),
        screen=_screen(cohort, recipe, progress),
        paediatric=recipe.base.parts.paediatric if recipe.base else None,
        quantiles=_quantiles(adults),
    )
    return LabModel.of(parts)


def _screen(cohort: TrainingCohort, recipe: Recipe, progress: Progress) -> Screen:
    if recipe.controls is None:
        return recipe.kept.parts.screen
    groups = (cohort.values, recipe.controls)
    held_out = [np.empty((len(Signals._fields), len(group))) for group in groups]
    # The thresholds must suit the final forest, which has seen all these centres. One that lacks
    # a centre knows fewer kinds of leukaemia, and scores the controls too low.
    folds = cohort.mixed_folds(~cohort.is_child)
    for split in _splits(folds, recipe, "Learning the screen", progress):
        rest = cohort.select(~split[0])
        model = fit_adult(rest.select(~rest.is_child))
        forest = fit_forest(rest, recipe.controls[~split[1]])
        for scores, group, rows in zip(held_out, groups, split, strict=True):
            scores[:, rows] = signals(forest, group[rows], model.probabilities(group[rows])[:, APL])
    patients, controls = map(Signals._make, held_out)
    # What the rules flag on their own comes out of the same allowance.
    for scored, group in zip((patients, controls), groups, strict=True):
        alert, leukaemic = without_a_model(group)
        scored.alert[alert], scored.leukaemia[leukaemic] = 1, 1
    forest = fit_forest(cohort, recipe.controls)
    return with_thresholds(forest, cohort.subtypes == APL, patients, controls)


def _quantiles(cohort: TrainingCohort) -> dict[str, dict[str, list[float]]]:
    groups = {"all": cohort.values}
    groups |= {name: cohort.values[cohort.subtypes == code] for code, name in enumerate(SUBTYPES)}
    return {
        group: {
            name: np.nanquantile(column, QUANTILE_LEVELS).round(2).tolist()
            for name, column in zip(COLUMNS, values.T, strict=True)
            if np.isfinite(column).sum() >= _FEWEST_FOR_QUANTILES
        }
        for group, values in groups.items()
    }


def _check(cohort: TrainingCohort, recipe: Recipe) -> None:
    learners = cohort.select(cohort.is_child == recipe.paediatric)
    # APL is rare in children, and its alerts come from the adult model anyway.
    who, needed = ("children", SUBTYPES[:APL]) if recipe.paediatric else ("adults", SUBTYPES)
    if len(learners) < FEWEST_PATIENTS or min(learners.counts[: len(needed)]) < FEWEST_OF_A_SUBTYPE:
        children = 0 if recipe.paediatric else cohort.is_child.sum()
        aside = f" The {children} children train only the paediatric model." if children else ""
        raise InputError(
            f"Training needs {FEWEST_PATIENTS} {who}, with {FEWEST_OF_A_SUBTYPE} each of "
            f"{', '.join(needed)}. There are {len(learners)}: {learners.describe()}.{aside}"
        )
    if recipe.controls is not None:
        if recipe.paediatric:
            raise InputError("Controls train the screen, which paediatric training leaves alone.")
        _check_for_screen(cohort, recipe.controls)


def _check_for_screen(cohort: TrainingCohort, controls: Floats) -> None:
    advice = "Leave the controls out to keep the screen that is in use."
    if len(controls) < FEWEST_CONTROLS or cohort.counts[APL] < FEWEST_APL_FOR_A_SCREEN:
        raise InputError(
            f"A screen needs {FEWEST_CONTROLS:,} controls and {FEWEST_APL_FOR_A_SCREEN} APL. "
            f"There are {len(controls):,} and {cohort.counts[APL]}. {advice}"
        )
    # Otherwise the mere presence of a test would tell the groups apart.
    for who, values in (("patients", cohort.values), ("controls", controls)):
        for name in _NEEDED_BY_THE_SCREEN:
            if (share := np.isfinite(values[:, INDEX[name]]).mean()) < 0.5:
                raise InputError(
                    f"A screen needs {name} in half of the {who}; {share:.0%} have it. {advice}"
                )

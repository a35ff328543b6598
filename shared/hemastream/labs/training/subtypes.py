"""AIPAL's two published recipes, and the cutoffs that go with a model."""

from typing import Any

import numpy as np
import orjson
import xgboost
from sklearn.metrics import precision_recall_curve, roc_curve

from hemastream.arrays import Floats, Integers, Mask
from hemastream.labs.classifiers.parameters import Aipal
from hemastream.labs.classifiers.subtypes import (
    ADULT_FEATURES,
    PAEDIATRIC_FEATURES,
    SUBTYPES,
    Cutoffs,
    SubtypeModel,
)
from hemastream.labs.training.cohort import TrainingCohort
from hemastream.labs.training.tree_conversion import Tree, forest_of, xgboost_trees
from hemastream.labs.values import INDEX

# One thread, so that a model does not depend on the machine that trained it.
REPRODUCIBLE = {"base_score": 0.5, "nthread": 1, "seed": 0}
_MULTICLASS = REPRODUCIBLE | {"objective": "multi:softprob", "num_class": len(SUBTYPES)}
_ADULT_RECIPE = _MULTICLASS | Aipal.ADULT_TREES
_PAEDIATRIC_RECIPE = _MULTICLASS | Aipal.PAEDIATRIC_TREES


def fit_adult(cohort: TrainingCohort) -> SubtypeModel:
    booster = xgboost.train(_ADULT_RECIPE, _matrix(cohort, ADULT_FEATURES), Aipal.ADULT_ROUNDS)
    return subtype_model(trees_of(booster), ADULT_FEATURES)


def fit_paediatric(cohort: TrainingCohort) -> SubtypeModel:
    """Stops early as the study did, but on folds of the training patients."""
    matrix, folds = _matrix(cohort, PAEDIATRIC_FEATURES), cohort.folds(cohort.is_child)
    splits: Any = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in set(folds)]
    history = xgboost.cv(
        _PAEDIATRIC_RECIPE,
        matrix,
        Aipal.MOST_PAEDIATRIC_ROUNDS,
        nfold=len(splits),
        folds=splits,
        early_stopping_rounds=Aipal.EARLY_STOPPING_ROUNDS,
    )
    booster = xgboost.train(_PAEDIATRIC_RECIPE, matrix, len(history))
    return subtype_model(trees_of(booster), PAEDIATRIC_FEATURES)


def trees_of(booster: xgboost.Booster) -> list[Tree]:
    return xgboost_trees(orjson.loads(booster.save_raw("json")))


def subtype_model(trees: list[Tree], features: tuple[str, ...]) -> SubtypeModel:
    """A base score shared by all subtypes cancels out, so it is left at zero."""
    forest = forest_of(trees, len(features), [0] * len(SUBTYPES))
    return SubtypeModel(features=features, forest=forest)


def _matrix(cohort: TrainingCohort, features: tuple[str, ...]) -> xgboost.DMatrix:
    columns = [INDEX[name] for name in features]
    return xgboost.DMatrix(cohort.values[:, columns], cohort.subtypes, nthread=1)


def choose_cutoffs(subtypes: Integers, held_out: Floats) -> Cutoffs:
    """From probabilities of patients that were left out of training."""
    each = [_cutoffs(subtypes == code, held_out[:, code]) for code in range(len(SUBTYPES))]
    confident, overall, confidently_not = zip(*each, strict=True)
    return Cutoffs(confident=confident, overall=overall, confidently_not=confidently_not)


def _cutoffs(has_it: Mask, probability: Floats) -> tuple[float, float, float]:
    false, true, thresholds = roc_curve(has_it, probability)
    overall = min(thresholds[np.argmax(true - false)], 1)
    precision, _, thresholds = precision_recall_curve(has_it, probability)
    confident = thresholds[precision[:-1] >= Aipal.CONFIDENT_PRECISION].min(initial=1)
    missed = np.quantile(probability[has_it], Aipal.MISSED_WHEN_CONFIDENTLY_NOT, method="lower")
    confidently_not = min(float(missed), overall, Aipal.HIGHEST_CONFIDENTLY_NOT)
    return max(confident, overall), overall, confidently_not
